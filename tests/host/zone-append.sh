#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# Zone Append works on a zoned drive with PI, although Linux's target takes it only without tuples.
# vm: --kernel debian

# shellcheck source=tests/lib/test.sh
. "$(dirname "$0")/../lib/test.sh"

unload scsi_debug
drive=$(scsi_disk zbc=managed zone_nr_conv=0 zone_size_mb=4 sector_size=4096)
TARGET_PI=1 serve
add_namespace lab 1 "$drive"
ctrl=$(connect --nr-io-queues 1 --queue-size 16)
disk=$(disk "$ctrl" 1)
expect "the protection" "$(protection "$ctrl")" host
head -c 24k /dev/urandom >/tmp/data

# append DISK PART [CONTROL]
append() {
	dd if=/tmp/data of=/tmp/part bs=8k skip="$2" count=1 status=none
	nvme io-passthru "$1" --write --opcode=0x7d --namespace-id=1 --cdw12=$((${3:-0} << 26 | 1)) --data-len=8192 --input-file=/tmp/part &>/dev/null
}

# A second export turns a program's command into a request of the block layer's, as XFS would send.
add_subsystem top
add_namespace top 1 "$disk"
publish_tcp top
top=$(disk "$(SUBSYSTEM=top connect_tcp --nr-io-queues 1)" 1)
append "$top" 0
append "$top" 1
append "$disk" 2 8
dd if="$disk" bs=24k count=1 iflag=direct status=none | cmp - /tmp/data
remove_target
unload scsi_debug
