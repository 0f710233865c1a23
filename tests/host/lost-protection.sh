#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# A target that comes back without PI is logged and sent to udev, and under a strict rule
# its namespace gets no I/O until PI is back.

# shellcheck source=tests/lib/test.sh
. "$(dirname "$0")/../lib/test.sh"

TARGET_PI=1 serve 2
modprobe nvme-rdma
udevadm monitor --kernel --property --subsystem-match=nvme >/tmp/uevents &
monitor=$!
wait_for grep -q KERNEL /tmp/uevents

for mode in require strict; do
	clear_log
	set_param nvme_rdma_pi pi_rules "*=$mode"
	ctrl=$(connect)
	disk=$(disk "$ctrl" 2)
	expect_pi "$ctrl" "mode=$mode" lost_nsids= blocked_nsids=
	verify "$disk" --size=256k

	set_target_pi 0
	wait_for logged "$ctrl: ${disk##*/} has lost its protection, because .* 512\+0 without PI"
	expect_pi "$ctrl" lost_nsids=2
	if [[ $mode == strict ]]; then
		expect_pi "$ctrl" blocked_nsids=2
		refuses 'error reading' read_block "$disk"
		refuses 'error writing' dd if=/dev/zero of="$disk" oflag=direct bs=4k count=1
		expect_log "$ctrl: ${disk##*/}: command 0x02 refused: .*strict"
	else
		verify "$disk" --size=256k
	fi

	set_target_pi 1
	wait_for logged "$ctrl: ${disk##*/} has PI now, and is protected"
	expect_pi "$ctrl" lost_nsids= blocked_nsids=
	verify "$disk" --size=256k
	expect "the losses logged" "$(log_lines 'has lost its protection')" 1
	disconnect "$ctrl"
done
kill $monitor
expect "the uevents" "$(sed -n 's/^NVME_PI_EVENT=//p' /tmp/uevents | xargs)" 'lost protected lost protected'
grep -qx "NVME_PI_DISK=${disk##*/}" /tmp/uevents
