#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# Odd passthrough commands to a PI namespace get an answer, and harm nothing.

# shellcheck source=tests/lib/test.sh
. "$(dirname "$0")/../lib/test.sh"

TARGET_PI=1 serve 2
ctrl=$(connect)
disk=$(disk "$ctrl" 2)
head -c 4096 /dev/urandom >/tmp/data

# send OPCODE DATA_BYTES METADATA_BYTES PRINFO: a command for two blocks.
send() {
	local direction=--write
	(($1 != 2)) || direction=--read
	nvme io-passthru "$disk" $direction --opcode="$1" --namespace-id=2 --data-len="$2" --metadata-len="$3" \
		--cdw12=$(($4 << 26 | 1)) --input-file=/tmp/data --metadata=/tmp/data
}

refuses 'NVMe status' nvme io-passthru "$disk" --opcode=2 --namespace-id=2 --data-len=0
refuses 'NVMe status' nvme io-passthru "$disk" --opcode=1 --namespace-id=2 --data-len=0
for opcode in 1 2; do
	# Metadata missing, short, long and beside PRACT; a partial block; too few blocks.
	refuses 'Invalid argument' send $opcode 1024 0 0
	refuses 'Invalid argument' send $opcode 1024 8 0
	refuses 'Invalid argument' send $opcode 1024 24 0
	refuses 'Invalid argument' send $opcode 1024 16 8
	refuses 'Invalid argument' send $opcode 1000 0 8
	refuses 'Invalid argument' send $opcode 512 8 0
	send $opcode 1024 0 8 >/dev/null 2>&1
done

# Compare, which the driver cannot send with metadata and this target lacks.
refuses 'not supported' send 5 1024 16 0
refuses 'Invalid Command Opcode' send 5 1024 0 0

# Through io_uring, on the namespace's character device.
uring=(fio --name=uring --filename="/dev/ng${disk#/dev/nvme}" --ioengine=io_uring_cmd --cmd_type=nvme --size=64k --iodepth=8)
refuses 'Invalid argument' "${uring[@]}" --rw=write --bs=520 --pi_act=0
"${uring[@]}" --rw=write --bs=4k --pi_act=1 --verify=crc32c --verify_state_save=0 >/dev/null

verify "$disk" --size=1M
expect "the number of resets" "$(log_lines 'error recovery')" 0
disconnect "$ctrl"

# Without offload it is the target that cannot register too short a write.
set_param nvme_rdma_pi pi_rules '*=off'
ctrl=$(connect --nr-io-queues 1)
disk=$(disk "$ctrl" 2)
refuses 'NVMe status' send 1 1024 0 0
verify "$disk" --size=1M
expect "the number of resets" "$(log_lines 'error recovery')" 0
