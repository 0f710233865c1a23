#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# The target makes no MR at connect, grows with the load and shrinks after it. With
# eager pools it makes them all.

# shellcheck source=tests/lib/test.sh
. "$(dirname "$0")/../lib/test.sh"

modprobe nvmet_rdma_pi mr_idle_ms=500
TARGET_PI=1 serve 1
ctrl=$(connect)
verify "$(disk "$ctrl" 1)" --size=1M
expect "the target's MRs" "$(mrs_of nvmet_rdma)" 0

holds_mrs() { [[ $(mrs_of nvmet_rdma) == "$1" ]]; }
has_grown() { burst "$disk" && (($(mrs_of nvmet_rdma) > 16)); }
add_namespace lab 2
disk=$(disk "$ctrl" 2)
wait_for has_grown
(($(target_counter software_requests) > 0))
expect "the commands that waited" "$(target_counter waits)" 0
wait_for holds_mrs 2
disconnect "$ctrl"
wait_for holds_mrs 0

set_param nvmet_rdma_pi mr_pools eager
ctrl=$(connect --nr-io-queues 1 --queue-size 16)
expect "the target's MRs" "$(mrs_of nvmet_rdma)" $((8 * 16))
disconnect "$ctrl"
wait_for holds_mrs 0

# With the software engine it has no integrity MR, and serves a host that asks for PRACT.
set_param nvmet_rdma_pi pi_engine software
set_param nvme_rdma_pi pi_rules '*=off'
ctrl=$(connect)
verify "$(disk "$ctrl" 2)" --size=1M
expect_good_tuples 2
expect "the target's MRs" "$(mrs_of nvmet_rdma)" 0
