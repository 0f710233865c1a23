#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# scripts/vm passes on a script's output and status, and fails with the log when
# the kernel warns, or the guest dies or hangs. The tests' runner starts although a
# process ends as it is listed, and a test cannot clear a warning away.
# vm: none

set -euo pipefail
dir="$(mktemp -d)/a folder, oddly named"
mkdir "$dir"

# check STATUS PATTERN SCRIPT [OPTION...]
check() {
	local output status=0
	echo "$3" >"$dir/job.sh"
	output=$(scripts/vm "${@:4}" "$dir/job.sh" 2>&1) || status=$?
	[[ $status == "$1" && $output =~ $2 ]] || {
		echo "'$3' gave status $status, expected $1 and '$2': $output"
		exit 1
	}
}

scripts/make/modules test >/dev/null
echo beside >"$dir/file"
# shellcheck disable=SC2016 # The guest expands this.
check 7 '^beside.lo$' 'sleep 600 & cat "$(dirname "$0")/file"; ls /sys/class/net >&2; exit 7'
# The dangling link stands for a process that has just ended.
# The console leaves out a message of level 7, so only clear_log can see the first warning.
check 1 '^started.*WARNING: hidden.*job.sh: the kernel reported.*WARNING: planted.*vm: the kernel reported' '
	sleep 600 & mkdir ended && ln -s none ended/status && mount --bind ended /proc/$! &&
		/src/tests/lib/run && echo started && echo "<7>WARNING: hidden" >/dev/kmsg
	(. /src/tests/lib/test.sh; clear_log)
	echo "<4>WARNING: planted" >/dev/kmsg'
check 1 'died before' 'busybox poweroff -f'
check 1 'still running' 'sleep 600' --timeout 5
check 1 'no kernel' true --kernel vintage
check 1 'multi or single' true --threads 2
