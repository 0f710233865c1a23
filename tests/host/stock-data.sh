#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# What the stock drivers wrote without offload, with wrong reference tags, is read by default and
# under no rule that asks for PI. A block of ours that is misplaced is caught, however near.

# shellcheck source=tests/lib/test.sh
. "$(dirname "$0")/../lib/test.sh"

needs_unchecked_bios
unload nvmet_rdma
modprobe -a nvme nvmet nvme-fabrics rdma_cm
load_stock nvmet-rdma
load_stock nvme-rdma
HANDOVER=N offer_two_links
TARGET_PI=1 serve 2 4
attach() { ctrl=$(connect --host-traddr "$(link_address 1)" --nr-io-queues 1 --queue-size 16); }
contents() { dd if="$1" bs="$2" count=1M iflag=direct,count_bytes status=none | sha256sum; }

# Later writes overlap earlier ones.
attach
for nsid in 2 4; do
	disk=$(disk "$ctrl" $nsid)
	dd if=/dev/urandom of="$disk" bs=128k count=8 iflag=fullblock oflag=direct status=none
	fio --name=overlap --filename="$disk" --direct=1 --rw=randwrite --bsrange=4k-32k --size=512k \
		--norandommap --randseed="$RANDOM" >/dev/null
	# Each of these writes starts one block before the last, which leaves a run of equal distances.
	size=$(blockdev --getss "$disk")
	for block in {60..50}; do
		dd if=/dev/urandom of="$disk" bs=$((2 * size)) seek=$((block * size)) count=1 oflag=direct,seek_bytes status=none
	done
	written[nsid]=$(contents "$disk" 1M)
	refuses 'error reading' check_medium $nsid 1
done
disconnect "$ctrl"
unload nvme_rdma

attach
for nsid in 2 4; do
	for size in 4k 1M; do
		expect "the data" "$(contents "$(disk "$ctrl" $nsid)" $size)" "${written[nsid]}"
	done
done
expect_pi "$ctrl" guard_errors=0 reftag_errors=0
expect_above "$ctrl" stock_tags 256
nvme-rdma-pi doctor --json --ignore driver-not-loaded | jq -e '.notes | any(.id == "stock-tags")' >/dev/null

# move FROM TO: copies a block with its tuple, and reads it in its new place.
move() {
	blocks read "$(backing_disk 2)" "$1" 1 /tmp/moved >/dev/null
	blocks write "$(backing_disk 2)" "$2" 1 /tmp/moved >/dev/null
	read_block "$disk" "$2"
}
disk=$(disk "$ctrl" 2)
dd if=/dev/urandom of="$disk" bs=4k seek=512 count=1 oflag=direct status=none
for to in 4088 4097 4224 7000; do
	refuses 'error reading' move 4096 $to
done

# Older stock hosts give every block the tag 0. A block of zeros then looks like one that was wiped.
move 0 8000
truncate -s 0 /tmp/moved.{data,pi}
truncate -s 512 /tmp/moved.data
truncate -s 8 /tmp/moved.pi
blocks write "$(backing_disk 2)" 8001 1 /tmp/moved >/dev/null
refuses 'error reading' read_block "$disk" 8001
nvme-rdma-pi scrub "$disk" --offset 4000K --length 1K --restamp tags &>/dev/null
dd if="$(backing_disk 2)" of=/dev/null bs=1k skip=4000 count=1 iflag=direct status=none
damage_block 2 1500
refuses 'error reading' read_block "$disk" 1500
disconnect "$ctrl"

for mode in require strict; do
	set_param nvme_rdma_pi pi_rules "*=$mode"
	attach
	refuses 'error reading' read_block "$(disk "$ctrl" 2)" 2000
	expect_pi "$ctrl" stock_tags=0
	disconnect "$ctrl"
done
set_param nvme_rdma_pi pi_rules ''

# Our target lets such tags pass only on an adapter where the stock one would offer PI.
remove_target
unload nvmet_rdma
TARGET_PI=1 serve 4
TARGET_PI=1 publish lab 1
attach
expect "the data" "$(contents "$(disk "$ctrl" 4)" 1M)" "${written[4]}"
disconnect "$ctrl"
ctrl=$(LINK=1 connect --nr-io-queues 1 --queue-size 16)
refuses 'error reading' read_block "$(disk "$ctrl" 4)" 255
round_trip "$(disk "$ctrl" 4)"
expect "the app tags" "$(app_tags 4)" "$MARK"
disconnect "$ctrl"

# The stock hosts read marked blocks, with offload and without.
use_host stock
for link in 0 1; do
	ctrl=$(connect --host-traddr "$(link_address $link)" --nr-io-queues 1 --queue-size 16)
	expect_data "$(disk "$ctrl" 4)"
	disconnect "$ctrl"
done

# A target that may be release 0.3 of ours gets no mark.
use_host ours
hide_vendor
attach
round_trip "$(disk "$ctrl" 4)"
expect "the app tags" "$(app_tags 4)" 0000
