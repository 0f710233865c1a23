#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# I/O, a reset and error recovery do not wait for a worker that is stuck making
# an MR. A disconnect does, and leaves nothing.
# soak

# shellcheck source=tests/lib/test.sh
. "$(dirname "$0")/../lib/test.sh"

serve 1
set_param rxe_pi cmd_slots 64

# The device has admitted an MR whose command has not ended. That lasts ten seconds, and
# fio or `rdma` would use them up on the debug kernel, so only light programs run meanwhile.
is_stuck() {
	local counters=/sys/kernel/debug/rxe_pi/rxe0
	(($(<$counters/plain_mrs) > $(<$counters/create_cmds) - $(<$counters/destroy_cmds)))
}
get_stuck() {
	ctrl=$(connect --nr-io-queues 1)
	disk=$(disk "$ctrl" 1)
	# One read then becomes 16 requests, which is more than the reserve.
	echo 16 >"/sys/block/${disk##*/}/queue/max_sectors_kb"
	if is_stuck; then die "a worker is stuck before any load"; fi
	set_param rxe_pi cmd_delay_us 10000000
	busybox dd if="$disk" of=/dev/null bs=256k count=1 iflag=direct status=none
	set_param rxe_pi cmd_delay_us 0
	is_stuck
}
reset() { echo 1 >"/sys/class/nvme/$ctrl/reset_controller"; }
recover() { withdraw lab && wait_state "$ctrl" connecting && publish lab; }

for teardown in reset recover; do
	get_stuck
	$teardown
	wait_state "$ctrl" live
	is_stuck || die "'$teardown' waited for the worker"
	disconnect "$ctrl"
	wait_for holds /sys/kernel/debug/rxe_pi/rxe0/plain_mrs 0
done

ctrl=$(connect --nr-io-queues 1)
verify "$(disk "$ctrl" 1)" --size=1M
