#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# If the target reports a damaged block as an internal error, as SPDK does, the host still names it.

# shellcheck source=tests/lib/test.sh
. "$(dirname "$0")/../lib/test.sh"

modprobe nvme_rdma_pi pi_engine=software
two_paths
disconnect "$GOOD"
disk=$(disk "$BAD" 2)
write_letters "$disk"
damage_block 2 11

# This turns the status of a failed guard check into 0x6. The change to the unused result of the same
# completion keeps RoCE's checksum right.
tc qdisc add dev lab0 clsact
tc filter add dev lab0 egress protocol ip u32 match u16 64 0xffff at 2 match u16 0x0405 0xffff at 58 action pedit \
	munge offset 44 u32 invert retain 0x4b97099b munge offset 56 u32 invert retain 0x00000805
refuses 'Internal Error' nvme read "$disk" --start-block=11 --data-size=512 --prinfo=12

refuses 'Invalid or incomplete' dd if="$disk" of=/dev/null bs=8k count=1 iflag=direct
[[ $(pi "$BAD" last_error) == *' block=11 check=guard '*' found_by=host where=medium '* ]]
read_block "$disk" 12
expect "what scrub finds" "$({ nvme-rdma-pi scrub "$disk" --length 64K --json || (($? == 1)); } | jq -c '.damaged | map([.block, .where])')" '[[11,"medium"]]'
