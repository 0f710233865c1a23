#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# A SCSI drive's own guard error is counted at both ends, and DIX alone is not called the medium.
# vm: --kernel debian

# shellcheck source=tests/lib/test.sh
. "$(dirname "$0")/../lib/test.sh"

reach() { nvme-rdma-pi status --json | jq -r '[.controllers[].namespaces[].reach, .target.subsystems[].namespaces[].coverage] | join(" ")'; }

# offer PARAMETER...: exports a SCSI disk, and connects to it.
offer() {
	TARGET_PI=1 serve
	add_namespace lab 1 "$(scsi_disk "$@")"
	ctrl=$(connect --nr-io-queues 1 --queue-size 16)
	disk=$(disk "$ctrl" 1)
	round_trip "$disk"
}

offer
expect "the reach with DIF" "$(reach)" 'medium medium'
# The drive answers each read with ABORTED COMMAND, LOGICAL BLOCK GUARD CHECK FAILED.
errors=$(echo /sys/kernel/debug/scsi_debug/*:0/error)
echo '2 -1000 0x28 0x0 0x0 0x2 0xb 0x10 0x1' >"$errors"
refuses 'error reading' dd if="$disk" of=/dev/null bs=4k skip=3 count=1 iflag=direct
expect_target_error '^nsid=1 block=24 check=guard blocks=1 command=read '
expect_above "$ctrl" guard_errors 0
refuses 'block 24 of NSID 1' nvme-rdma-pi doctor
remove_target
unload scsi_debug

offer dif=0
expect "the reach with DIX alone" "$(reach)" 'target target'
remove_target
unload scsi_debug
