#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# With a profile, protected I/O on every PI namespace: with the block layer's tuples, with the
# driver's, and damaged.

# shellcheck source=tests/lib/test.sh
. "$(dirname "$0")/../lib/test.sh"

use_profiles
TARGET_PI=1 serve 2 3 4
ctrl=$(connect)
verify_pi_namespaces "$ctrl"

set_checks "$ctrl" 0
verify_pi_namespaces "$ctrl"
for nsid in 2 3 4; do
	expect_good_tuples $nsid
	expect "the app tags" "$(app_tags $nsid)" 0000
done
expect "the number of signature errors" "$(rxe_counter sig_errors)" 0

set_checks "$ctrl" 1
expect_damage_caught "$ctrl"
# The block layer retries its own read five times.
expect_pi "$ctrl" guard_errors=8 reftag_errors=1 apptag_errors=1
