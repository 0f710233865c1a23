#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# A link that goes down and up under load costs a reconnect and no data.
# soak

# shellcheck source=tests/lib/test.sh
. "$(dirname "$0")/../lib/test.sh"

TARGET_PI=1 serve 2
ctrl=$(connect --ctrl-loss-tmo -1)
PASS=2M start_load "$(disk "$ctrl" 2)"
for ((flap = 0; flap < $(size 2 20); flap++)); do
	ip link set lab0 down
	((flap % 2)) || wait_state "$ctrl" connecting
	ip link set lab0 up
	PATIENCE=30 wait_state "$ctrl" live
	expect_in_use "$ctrl"
done
stop_load
expect_pi "$ctrl" guard_errors=0 reftag_errors=0
