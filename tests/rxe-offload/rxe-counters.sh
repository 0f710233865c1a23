#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# rxe_pi's counters agree with the RDMA core's, under the stock host driver.
# vm: --kernel debian --stock

# shellcheck source=tests/lib/test.sh
. "$(dirname "$0")/../lib/test.sh"

counters() { for name in {plain,integrity}_mrs {create,destroy}_cmds; do rxe_counter "$name"; done | xargs; }

serve 1
modprobe nvme-rdma
[[ ! -d /sys/module/nvme_rdma_pi ]]

ctrl=$(connect)
expect_mrs 544
expect "the counters" "$(counters)" "288 256 $((288 + 4 * 256)) 0"
expect "the commands that made QPs" "$(rxe_counter qp_create_cmds)" $((5 * $(rdma res show qp type RC | wc -l)))
verify "$(disk "$ctrl" 1)"
disconnect "$ctrl"
# Each end had three.
wait_for holds /sys/kernel/debug/rxe_pi/rxe0/qp_destroy_cmds $((5 * 6))
expect "the counters" "$(counters)" "0 0 $((288 + 4 * 256)) $((288 + 5 * 256))"

# The parameter counts when a link is added, not afterwards.
set_param rxe_pi handover N
connect >/dev/null
expect_mrs 544
