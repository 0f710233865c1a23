# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash

# report RESULT NAME SECONDS OUTPUT FILE: prints a test's result, and notes it in FILE.
report() {
	local text
	printf -v text '%-4s %s (%d s)%s' "$1" "$2" "$3" "${4:+$'\n'$(uniq <<<"$4")}"
	# In one piece, because another guest may be printing too.
	echo "${text//$'\n'/$'\n'     }"
	echo "$1 $2" >>"$5"
}

# first_fault [OPTION...]: prints how the first fault in a guest's `dmesg` begins, and fails if there is none.
first_fault() { grep -m 1 -A 20 -Ef /src/scripts/config/kernel-faults <<<"$(dmesg "$@")"; }

# verdict STATUS
verdict() {
	case $1 in
	0) echo ok ;;
	77) echo skip ;;
	*) echo FAIL ;;
	esac
}

# summarise FILE: fails if a test has.
summarise() {
	echo
	awk '{ n[$1]++ } /^FAIL / { print } /^skip / { print "SKIPPED " $2 ", which has checked nothing" }
		END { print n["ok"] + 0 " passed, " n["FAIL"] + 0 " failed" (n["skip"] ? ", " n["skip"] " skipped" : ""); exit n["FAIL"] > 0 }' "$1"
}
