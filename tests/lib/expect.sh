# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# Assertions, for the guest and the host.

set -E
# `set -e` misses a failure in "$(...)" that is another command's argument, which then sees
# an empty value. The guest's runner does not: it fails a test that has left $FAILURES.
trap 'echo "${BASH_SOURCE[0]##*/}:$LINENO: failed: $BASH_COMMAND" | tee -a "${FAILURES:-/dev/null}" >&2' ERR

# expect WHAT ACTUAL EXPECTED
expect() { [[ $2 == "$3" ]] || die "$1 is '$2', expected '$3'"; }

# expect_file FILE EXPECTED
expect_file() { expect "$1" "$(<"$1")" "$2"; }

# refuses PATTERN COMMAND...: COMMAND fails, and its output matches PATTERN.
refuses() {
	local output
	! output=$("${@:2}" 2>&1) || die "succeeded, but should have failed: ${*:2}"
	[[ $output =~ $1 ]] || die "'${*:2}' failed without saying '$1': $output"
}
