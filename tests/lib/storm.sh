# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# Verifying I/O for a storm. With `scripts/vm --iops`, every disk has requests in
# flight at all times, and the guest still has CPU time for the storm.

# start_storm_load DISK...: one fio, in which the Nth disk has its Nth MiB.
start_storm_load() {
	local disk offset=0 jobs=()
	for disk; do
		((offset == 0)) || jobs+=(--name=verify --filename="$disk")
		jobs+=(--offset=$((offset++))M --size=1M --rw=write --bsrange=4k-16k --iodepth=3
			--verify_backlog=8 --time_based --runtime=1d --thread)
	done
	rm -f /tmp/stop-storm
	verify "$1" "${jobs[@]}" --trigger-file=/tmp/stop-storm &
	STORM_LOAD=$!
	for disk; do
		wait_for has_done "$disk" 8
	done
}

# stop_storm_load DISK...: each must still be at work, and none may have seen an error.
stop_storm_load() {
	local disk
	for disk; do
		wait_for has_done "$disk" "$(requests_done "$disk")"
	done
	: >/tmp/stop-storm
	wait "$STORM_LOAD"
}
