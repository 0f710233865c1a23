# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# Runs KUnit suites through debugfs and judges their KTAP.

# kunit_suite NAME: fails unless it exists, has cases, and passes every one.
kunit_suite() {
	local dir=/sys/kernel/debug/kunit/$1 ktap planned passed
	[[ -d $dir ]] || die "the KUnit suite $1 is missing"
	echo run >"$dir/run"
	ktap=$(<"$dir/results")
	planned=$(sed -n 's/^    1\.\.//p' <<<"$ktap")
	passed=$(grep -cE '^    ok [0-9]+ [^#]*$' <<<"$ktap" || true)
	((planned > 0 && passed == planned)) || die "$1 passed $passed of ${planned:-0} cases:"$'\n'"$ktap"
	echo "$1: $passed cases passed"
}

# kunit_module MODULE [EXCEPT]: runs every suite that the module's source declares.
kunit_module() {
	local suite suites
	suites=$(grep -rhoP '#\[kunit_tests\(\K\w+' "/src/rust/modules/$1" | sort) || die "$1 declares no KUnit suite"
	[[ -d /sys/kernel/debug/kunit ]] || skip 'this kernel has no KUnit'
	modprobe "$1"
	for suite in $suites; do
		[[ $suite =~ ^(${2:-})$ ]] || kunit_suite "$suite"
	done
}
