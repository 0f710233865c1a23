#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# A reset that fails because a CPU is offline says so, and the controller recovers.

# shellcheck source=tests/lib/test.sh
. "$(dirname "$0")/../lib/test.sh"

[[ $(uname -r) != 6.12.* ]] || skip 'on this kernel, a reset succeeds while a CPU is offline'
serve 1
ctrl=$(connect)
disk=$(disk "$ctrl" 1)
trap 'echo 1 >/sys/devices/system/cpu/cpu1/online' EXIT
echo 0 >/sys/devices/system/cpu/cpu1/online
refuses 'write error' reset_controller "$ctrl"
expect_log "$ctrl: every CPU of queue [12] is offline; bring one online"
echo 1 >/sys/devices/system/cpu/cpu1/online
wait_state "$ctrl" live
verify "$disk" --size=1M
