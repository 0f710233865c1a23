#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# Once a teardown returns, the key of a cancelled request reaches no memory.
# soak

# shellcheck source=tests/lib/test.sh
. "$(dirname "$0")/../lib/test.sh"

backing=$(scsi_disk)
set_delay() { echo "$1" 2>/dev/null >/sys/bus/pseudo/drivers/scsi_debug/delay; }

export TARGET_PI=1
serve
add_namespace lab 1 "$backing"
add_subsystem other
publish other
# A second controller keeps the PD, which all controllers of a device share.
SUBSYSTEM=other connect --nr-io-queues 1 --queue-size 16 >/dev/null
modprobe rxe_pi_test
set_param nvme_rdma_pi mr_idle_ms 1

# The MR of the one read of 12 KiB, which has its tuples too with an engine, and whole pages
# with software.
find_mr() { rdma -j res show mr | jq -e 'first(.[] | select(.comm == "nvme_rdma" and (.mrlen | IN(12288, 12480, 16384)))).mrn' >/tmp/mr; }

for case in offload:reset_controller software:reset_controller off:reset_controller offload:delete_controller; do
	set_param nvme_rdma_pi pi_rules "*=$([[ $case == off:* ]] && echo off || echo auto)"
	[[ $case == off:* ]] || set_param nvme_rdma_pi pi_engine "${case%:*}"
	ctrl=$(connect --nr-io-queues 1 --queue-size 16)
	disk=$(disk "$ctrl" 1)
	[[ $case != offload:* ]] || wait_for pi_above "$ctrl" integrity_mrs 0
	wait_for set_delay $((250 * $(size 5 15)))
	dd if="$disk" of=/dev/null iflag=direct bs=12k count=1 status=none 2>/dev/null &
	wait_for find_mr

	set_param rxe_pi_test mr "$(</tmp/mr)"
	set_param rxe_pi_test torn_down 0
	kunit_suite rxe_pi_stale_key &
	wait_for logged "the key of MR $(</tmp/mr) reaches memory"
	echo 1 >"/sys/class/nvme/$ctrl/${case#*:}"
	set_param rxe_pi_test torn_down 1
	wait $!

	wait
	wait_for set_delay 0
	[[ $case != *delete* ]] || continue
	verify "$disk" --size=256k
	disconnect "$ctrl"
done
remove_target
unload scsi_debug
