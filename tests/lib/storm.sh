# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# What the storms share: random choices, a record of their operations, and verifying I/O. With
# `scripts/vm --iops`, every disk has requests in flight at all times, and the guest still has CPU time for the storm.

# pick WORD...: leaves one of the words in $picked. A subshell would have its own random numbers.
pick() { shift $((RANDOM % $#)); picked=$1; }

# Leaves the name of any fabrics controller in $picked, and the folders of all in $ctrls.
pick_controller() { ctrls=(/sys/class/nvme/nvme[1-9]*); pick "${ctrls[@]##*/}"; }

# delete_any_but CONTROLLER
delete_any_but() {
	pick_controller
	[[ $picked == "$1" ]] || echo 1 >"/sys/class/nvme/$picked/delete_controller"
}

OPERATIONS=()

# run_operation NUMBER NAME: calls the test's function op_NAME, and says so in the kernel's log.
run_operation() {
	echo "<4>operation $1: $2" >/dev/kmsg
	OPERATIONS+=("$2")
	"op_$2"
}

# Prints how often each operation has run.
count_operations() { printf '%s\n' "${OPERATIONS[@]}" | sort | uniq -c | xargs; }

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
