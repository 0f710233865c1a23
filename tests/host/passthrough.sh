#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# Odd passthrough commands to a PI namespace get an answer, and harm nothing.

# shellcheck source=tests/lib/test.sh
. "$(dirname "$0")/../lib/test.sh"

use_profiles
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

# Type 3 has no reference tags to check. The log takes only ten refusals at a time, so this is first.
add_namespace lab 3
refuses 'Invalid argument' blocks read "$(disk "$ctrl" 3)" 0 2 /tmp/type3 5
expect_log 'it asks for a check of reference tags, and Type 3 has none'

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

expect_log "$ctrl: ${disk##*/}: command 0x01 refused: it needs either PRACT or one tuple"

# Compare goes by software, to a target that lacks it. No other command can have metadata.
before=$(pi "$ctrl" software_requests)
refuses 'Invalid Command Opcode' send 5 1024 16 0
expect_pi "$ctrl" software_requests=$((before + 1))
refuses 'Invalid argument' send 5 1024 0 0
refuses 'not supported' send 13 1024 16 0

# Through io_uring, on the namespace's character device.
uring=(fio --name=uring --filename="/dev/ng${disk#/dev/nvme}" --ioengine=io_uring_cmd --cmd_type=nvme --size=64k --iodepth=8)
"${uring[@]}" --rw=write --bs=4k --pi_act=1 --verify=crc32c --verify_state_save=0 >/dev/null

# A program's own tuples, inside extended blocks. The block layer then checks what it wrote.
own=("${uring[@]}" --bs=4160 --size=260k --pi_act=0 '--pi_chk=GUARD,REFTAG,APPTAG' --apptag=0 --apptag_mask=0xffff)
"${own[@]}" --rw=write >/dev/null
"${own[@]}" --rw=read >/dev/null
dd if="$disk" of=/dev/null bs=4k count=64 iflag=direct status=none
expect_good_tuples 2
refuses 'Guard Check' send 1 1040 0 4

verify "$disk" --size=1M
expect "the number of resets" "$(log_lines 'error recovery')" 0
disconnect "$ctrl"

# Without an engine it is the target that refuses too short a write.
set_param nvme_rdma_pi pi_rules '*=off'
ctrl=$(connect --nr-io-queues 1)
disk=$(disk "$ctrl" 2)
refuses 'NVMe status' send 1 1024 0 0
verify "$disk" --size=1M
expect "the number of resets" "$(log_lines 'error recovery')" 0
