#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# The target goes from the stock driver to ours and back, with and without offload, under a stock host
# and under ours. Meanwhile ext4 is at work on a common drive and on a wide one, and loses nothing.
# vm: --kernel debian

# shellcheck source=tests/lib/test.sh
. "$(dirname "$0")/../lib/test.sh"

modprobe -a ext4 rxe_pi
busybox head -c 1048576 /dev/urandom >/tmp/data

# work FOLDER: writes and syncs files until it is told to stop.
work() {
	for ((count = 0; ; count++)); do
		dd if=/tmp/data of="$1/$((count % 4))" bs=1M oflag=direct conv=fsync status=none
		echo $count >"$1.count"
		[[ ! -e /tmp/stop ]] || break
	done
}
has_worked() { [[ -s /tmp/fs4.count && -s /tmp/fs5.count ]]; }

for case in stock:Y stock:N ours:Y ours:N; do
	use_host "${case%:*}"
	use_target stock
	set_param rxe_pi handover "${case#*:}"
	TARGET_PI=1 serve 4 5
	ctrl=$(connect --nr-io-queues 1 --queue-size 16 --reconnect-delay 1)
	workers=()
	rm -f /tmp/stop /tmp/fs?.count
	for nsid in 4 5; do
		mke2fs -qFt ext4 -b 4096 -E nodiscard "$(disk "$ctrl" $nsid)" 16M >/dev/null
		mount --mkdir -o errors=remount-ro "$(disk "$ctrl" $nsid)" /tmp/fs$nsid
		work /tmp/fs$nsid &
		workers+=($!)
	done
	for target in ours stock; do
		wait_for has_worked
		swap_target $target
		rm /tmp/fs?.count
		wait_state "$ctrl" live
		wait_for has_worked
		rm /tmp/fs?.count
		[[ $case != ours:* || $target == stock ]] || wait_pi "$ctrl" reach '4-5 medium'
	done
	wait_for has_worked
	touch /tmp/stop
	for worker in "${workers[@]}"; do wait "$worker"; done
	for nsid in 4 5; do
		umount /tmp/fs$nsid
		e2fsck -fn "$(backing_disk $nsid)" >/dev/null 2>&1
		debugfs -R 'cat 0' "$(backing_disk $nsid)" 2>/dev/null | cmp - /tmp/data
	done
	disconnect "$ctrl"
	remove_target
	remove_links
done
expect "the file systems' errors" "$(log_lines 'EXT4-fs.*error|I/O error')" 0
