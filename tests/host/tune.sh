#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# A controller's mr_reserve and mr_idle_ms take effect at once, and only there.

# shellcheck source=tests/lib/test.sh
. "$(dirname "$0")/../lib/test.sh"

TARGET_PI=1 serve 2
ctrl=$(connect)
other=$(connect --duplicate-connect)
disk=$(disk "$ctrl" 2)
tune() { echo "$2" >"/sys/class/nvme/$ctrl/pi/$1"; }
for bad in 0 -1 many ''; do
	refuses 'Invalid argument' tune mr_reserve "$bad"
done
expect_pi "$ctrl" mr_reserve=1 mr_idle_ms=0

tune mr_reserve 20
wait_pi "$ctrl" plain_mrs 40
wait_pi "$ctrl" integrity_mrs 40
expect_pi "$other" mr_reserve=1 plain_mrs=2
disconnect "$other"
reset_controller "$ctrl"
expect_pi "$ctrl" mr_reserve=20 plain_mrs=40

tune mr_reserve 3
wait_pi "$ctrl" plain_mrs 6
wait_pi "$ctrl" integrity_mrs 6

burst "$disk"
wait_for pi_above "$ctrl" integrity_mrs 6
tune mr_idle_ms 200
wait_pi "$ctrl" plain_mrs 6
wait_pi "$ctrl" integrity_mrs 6
wait_for holds /sys/kernel/debug/rxe_pi/rxe0/plain_mrs $((6 + 2))
