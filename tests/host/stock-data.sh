#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# What the stock drivers wrote without offload, with wrong reference tags, is read by default and
# under no rule that asks for PI. A misplaced write is still caught.

# shellcheck source=tests/lib/test.sh
. "$(dirname "$0")/../lib/test.sh"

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

# move FROM TO: copies 8 blocks with their tuples, and reads them in their new place.
move() {
	blocks read "$(backing_disk 2)" "$1" 8 /tmp/moved >/dev/null
	blocks write "$(backing_disk 2)" "$2" 8 /tmp/moved >/dev/null
	dd if="$disk" of=/dev/null bs=4k skip=$(($2 / 8)) count=1 iflag=direct
}
disk=$(disk "$ctrl" 2)
dd if=/dev/urandom of="$disk" bs=4k seek=512 count=1 oflag=direct status=none
for to in 4088 4104 5000; do
	refuses 'error reading' move 4096 $to
done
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
remove_target
unload nvmet_rdma
