#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# `on` gets a guest's output and status even if the reply's delimiter is lost or late, as when it meets a timeout
# of bash's `read`. A guest that has answered must never count as hung. This shell stands in for the guest.
# vm: none

# shellcheck source=scripts/lib.sh
. scripts/lib.sh
# shellcheck source=tests/lib/expect.sh
. tests/lib/expect.sh
# shellcheck source=scripts/pair.d/machines.sh
. scripts/pair.d/machines.sh

trap 'rm -rf "$PAIR"' EXIT
mkdir "$PAIR/host"
mkfifo "$PAIR/host/replies"
echo $$ >"$PAIR/host/launcher"
exec 3<>"$PAIR/host/replies"

# answer BYTES: prints what `on` makes of that reply.
answer() {
	local status=0
	printf %b "$1" >&3
	PATIENCE=2 on host true || status=$?
	echo "status $status"
}

expect "a whole reply" "$(answer 'one\ntwo\n\x1e7\x1f\x04')" $'one\ntwo\nstatus 7'
expect "a reply without its delimiter" "$(answer 'three\n\x1e0\x1f')" $'three\nstatus 0'
expect "a reply after a late delimiter" "$(answer '\x04\x1e11\x1f\x04')" 'status 11'
expect "half a reply" "$(answer 'four\n\x1e1')" $'four\nstatus '"$HUNG"
