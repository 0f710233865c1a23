#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# A reset, a disconnect or a link removal while pools are growing leaves no MR.

# shellcheck source=tests/lib/test.sh
. "$(dirname "$0")/../lib/test.sh"

trace_events grow
serve 1

# Leaves a load running that the pools have not caught up with.
start_growing() {
	set_param rxe_pi cmd_delay_us 0
	ctrl=$(connect)
	disk=$(disk "$ctrl" 1)
	set_param rxe_pi cmd_delay_us 100000
	start_load "$disk" --iodepth=128
	wait_for pi_above "$ctrl" plain_mrs 4
	! pi_above "$ctrl" plain_mrs 127 || die "the pools grew too fast for this test"
}

start_growing
echo 1 >"/sys/class/nvme/$ctrl/reset_controller"
set_param rxe_pi cmd_delay_us 0
stop_load
wait_for mrs_agree "$ctrl"
disconnect "$ctrl"

start_growing
echo 1 >"/sys/class/nvme/$ctrl/delete_controller"
wait_for holds /sys/kernel/debug/rxe_pi/rxe0/plain_mrs 0
abandon_load

start_growing
rdma link delete rxe0
abandon_load
