#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# A path that can get no integrity MR takes its share by software, and offloads once it can.
# vm: --kernel debian

# shellcheck source=tests/lib/test.sh
. "$(dirname "$0")/../lib/test.sh"

offer_two_links
TARGET_PI=1 serve
starved=$(connect --host-traddr "$(link_address 1)")

# The good path fills its pools before the device starts to refuse.
set_param nvme_rdma_pi mr_pools eager
good=$(connect --host-traddr "$(link_address 0)")
set_param rxe_pi refuse_integrity Y
round_robin
add_namespace lab 2
disk "$starved" 2 >/dev/null
disk=$(disk "$good" 2)

verify "$disk"
expect_pi "$starved" integrity_mrs=0
expect_above "$starved" software_requests 50
expect_pi "$good" software_requests=0
! has_diag "$good" || expect "the failovers" "$(cat /sys/class/nvme/{"$starved","$good"}/nvme*n*/diag/multipath_failover_count | xargs)" '0 0'

set_param rxe_pi refuse_integrity N
start_load "$disk"
wait_for pi_above "$starved" integrity_mrs 8
stop_load
