#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# A controller keeps its clean MRs for its next connection, and leaks none when that has
# fewer queues, or when the device goes.
# vm: --kernel debian

# shellcheck source=tests/lib/test.sh
. "$(dirname "$0")/../lib/test.sh"

add_cable
add_link 1
TARGET_PI=1 serve 2
ctrl=$(connect --host-traddr "$(link_address 1)")
disk=$(disk "$ctrl" 2)

commands() { echo $(($(rxe_counter create_cmds 1) + $(rxe_counter destroy_cmds 1))); }
is_warm() { burst "$disk" && (($(pi "$ctrl" integrity_mrs) == 256)); }
is_at_rest() { before=$(commands) && sleep 0.5 && (($(commands) == before)); }
lose_target() {
	withdraw lab
	wait_state "$ctrl" connecting
}
wait_for is_warm
wait_for is_at_rest

# A command that is in flight when the target goes costs its MR. So the scan that follows the reset
# must have ended, which it does by reading the ANA log.
work_ends=$TRACING/events/workqueue/workqueue_execute_end/enable
: >$TRACING/trace
echo 1 >$work_ends
reset_controller "$ctrl"
wait_for grep -q nvme_ana_work $TRACING/trace
echo 0 >$work_ends
lose_target
publish lab
wait_state "$ctrl" live
verify "$disk" --size=1M
expect "the host's commands for MRs" "$(commands)" "$before"

# The target now allows one I/O queue.
lose_target
echo 1 >"$NVMET/subsystems/$NQN_PREFIX:lab/attr_qid_max"
publish lab
wait_state "$ctrl" live
expect_pi "$ctrl" integrity_mrs=128
wait_for holds /sys/kernel/debug/rxe_pi/rxe1/integrity_mrs 128

# The removal does not wait for the reconnect, and the controller outlasts it. Without
# its address it makes no attempt that the removal could catch.
lose_target
ip address flush dev lab1
wait_for holds /sys/kernel/debug/rxe_pi/rxe1/qp_destroy_cmds "$(sleep 2; rxe_counter qp_create_cmds 1)"
set_param rxe_pi cmd_delay_us 5000
rdma link delete rxe1 &
# The controllers' files can be read while the MRs are being destroyed.
is_removing() { (($(rxe_counter integrity_mrs 1) < 128)); }
wait_for is_removing
expect_pi "$ctrl" state=active
(($(rxe_counter integrity_mrs 1) > 0))
set_param rxe_pi cmd_delay_us 0
wait $!
expect_pi "$ctrl" plain_mrs=0 integrity_mrs=0
remove_links
HANDOVER=N offer_two_links
add_link 0
publish lab
wait_state "$ctrl" live
verify "$disk" --size=1M
expect_pi "$ctrl" engine=software integrity_mrs=0
disconnect "$ctrl"
wait_for has_mrs 0
expect "the PDs of the host" "$(rdma -j res show pd | jq '[.[] | select(.comm == "nvme_rdma")] | length')" 0
