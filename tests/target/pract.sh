#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# With PRACT the target takes a write's reference tag from its LBA, and refuses to read a damaged or a
# misplaced block, by either engine. Without PRACT it checks only what it is asked to.
# vm: --kernel debian

# shellcheck source=tests/lib/test.sh
. "$(dirname "$0")/../lib/test.sh"

# pract read|write: moves blocks 8 to 15, with no check and a reference tag of 0.
pract() {
	local how=(--read --opcode=2 --raw-binary)
	[[ $1 == read ]] || how=(--write --opcode=1 --input-file=/tmp/data)
	nvme io-passthru "$disk" "${how[@]}" --namespace-id=2 --cdw10=8 --cdw12=$((8 << 26 | 7)) --data-len=4096 >/tmp/got 2>/tmp/said ||
		! cat /tmp/said >&2
}

drive=$(backing_disk 2)
modprobe -a nvmet-rdma nvme-rdma
set_param nvme_rdma_pi pi_rules '*=off'
set_param nvmet_rdma_pi mr_pools eager
TARGET_PI=1 serve 2
for engine in auto software; do
	set_param nvmet_rdma_pi pi_engine $engine
	ctrl=$(connect --nr-io-queues 1 --queue-size 16)
	disk=$(disk "$ctrl" 2)
	busybox head -c 4096 /dev/urandom >/tmp/data
	pract write
	dd if="$drive" bs=4k skip=1 count=1 iflag=direct status=none | cmp - /tmp/data

	if can_clear_checks; then
		# Block 9 gets the reference tag of block 8, as the stock drivers could have stored it.
		stored read "$drive" 9 /tmp/block
		flip /tmp/block.pi 7
		stored write "$drive" 9 /tmp/block
		pract read
		cmp /tmp/{got,data}
		printf '\x70\x69' | dd of=/tmp/block.pi bs=1 seek=2 conv=notrunc status=none
		stored write "$drive" 9 /tmp/block
		refuses 'Reference Tag Check' pract read
		expect_target_error '^nsid=2 block=9 check=reftag '
	fi

	pract write
	damage_stored "$drive" 12
	refuses 'Guard Check' pract read
	expect_target_error '^nsid=2 block=12 check=guard '
	! can_clear_checks || blocks read "$disk" 8 8 /tmp/raw 0 >/dev/null
	disconnect "$ctrl"
done

# A host with offload makes the tuples of such a write itself.
for host in ours stock; do
	use_host $host
	ctrl=$(connect --nr-io-queues 1 --queue-size 16)
	disk=$(disk "$ctrl" 2)
	busybox head -c 4096 /dev/urandom >/tmp/data
	pract write
	dd if="$drive" bs=4k skip=1 count=1 iflag=direct status=none | cmp - /tmp/data
	disconnect "$ctrl"
done
