#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# Protected I/O on every PI namespace: passed, inserted and stripped, and damaged.

# shellcheck source=tests/lib/test.sh
. "$(dirname "$0")/../lib/test.sh"

TARGET_PI=1 serve 2 3 4
ctrl=$(connect)
verify_pi_namespaces "$ctrl"

set_checks "$ctrl" 0
verify_pi_namespaces "$ctrl"
for nsid in 2 3 4; do
	expect_good_tuples $nsid
done
expect "the number of signature errors" "$(rxe_counter sig_errors)" 0

set_checks "$ctrl" 1
expect_damage_caught "$ctrl"
# The block layer retries its own read five times.
expect_pi "$ctrl" guard_errors=8 reftag_errors=1 apptag_errors=1
