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

# The device has admitted an MR that no pool has yet.
is_stuck() { (($(rxe_counter plain_mrs) > $(host_mrs))); }
get_stuck() {
	ctrl=$(connect --nr-io-queues 1)
	disk=$(disk "$ctrl" 1)
	set_param rxe_pi cmd_delay_us 10000000
	fio --name=burst --filename="$disk" --direct=1 --ioengine=libaio --iodepth=16 --iodepth_batch=16 --size=256k >/dev/null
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
	expect "the MRs left" "$(rxe_counter plain_mrs)" 0
done

ctrl=$(connect --nr-io-queues 1)
verify "$(disk "$ctrl" 1)" --size=1M
