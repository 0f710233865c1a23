#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# A controller holds only its reserves, and integrity MRs only once it has seen PI.

# shellcheck source=tests/lib/test.sh
. "$(dirname "$0")/../lib/test.sh"

TARGET_PI=1 serve 1
ctrl=$(connect)
plain=$(disk "$ctrl" 1)
expect_pi "$ctrl" state=ready reason=default plain_mrs=4 integrity_mrs=0
expect "the host's MR count" "$(host_mrs)" 36

# A PI namespace that is added under load arms every queue, used or not.
start_load "$plain"
add_namespace lab 2
protected=$(disk "$ctrl" 2)
wait_pi "$ctrl" integrity_mrs 4
expect_pi "$ctrl" state=active
verify "$protected" --size=1M
stop_load
pi_above "$ctrl" plain_mrs 4
pi_above "$ctrl" integrity_mrs 4
wait_for mrs_agree "$ctrl"
expect_quiet_log

# A reset starts from the reserves again, and they are there when it returns.
# The parameters were read once.
set_param nvme_rdma_pi mr_reserve 4
set_param nvme_rdma_pi mr_pools eager
nvme reset "/dev/$ctrl"
expect_pi "$ctrl" state=active plain_mrs=4 integrity_mrs=4
expect_damage_caught "$ctrl"
