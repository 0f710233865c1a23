#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# A controller's queues are freed side by side.

# shellcheck source=tests/lib/test.sh
. "$(dirname "$0")/../lib/test.sh"

serve 1
modprobe nvme_rdma_pi mr_reserve=8
ctrl=$(connect --nr-write-queues 2)
disk "$ctrl" 1 >/dev/null
expect_mrs $((2 + 4 * 8))

# With commands this slow, every queue is caught in the middle of one.
in_teardown() { (($(grep -ls rxe_dereg_mr /proc/[0-9]*/stack | wc -l || true) >= 4)); }
set_param rxe_pi cmd_slots 31
set_param rxe_pi cmd_delay_us 3000000
echo 1 >"/sys/class/nvme/$ctrl/delete_controller" &
wait_for in_teardown
set_param rxe_pi cmd_delay_us 0
wait $!
expect "the MRs left when the call returned" "$(rxe_counter plain_mrs)" 0
