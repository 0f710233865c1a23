#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# A controller can be deleted while a reset is taking its queues down.

# shellcheck source=tests/lib/test.sh
. "$(dirname "$0")/../lib/test.sh"

serve 1
modprobe nvme_rdma_pi mr_pools=eager
ctrl=$(connect --nr-io-queues 1 --queue-size 16)
disk "$ctrl" 1 >/dev/null
set_param rxe_pi cmd_delay_us 20000
{ reset_controller "$ctrl" 2>/dev/null || true; } &
wait_state "$ctrl" resetting
echo 1 >"/sys/class/nvme/$ctrl/delete_controller"
wait $!
wait_for has_mrs 0
expect "the warnings" "$(log_lines WARNING:)" 0
