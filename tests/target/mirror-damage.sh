#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# An exported mirror mends a block that rots on one leg. A block that is bad on both is located. Blocks
# with the stock drivers' reference tags stay readable, and cost md no leg.
# vm: --kernel debian

# shellcheck source=tests/lib/test.sh
. "$(dirname "$0")/../lib/test.sh"

modprobe -a raid1 dm-mod rxe_pi
format_drive 512+8 1
legs=("$(backing_disk 1)" "$(backing_disk 2)")

# Each case is the host's pi_engine, whether the target has offload, and what is exported. The host has
# none, or it would not accept the stock drivers' tags.
for case in auto:Y:/dev/md7 auto:Y:/dev/mapper/volume any:N:/dev/md7 auto:N:/dev/mapper/volume; do
	IFS=: read -r engine handover device <<<"$case"
	use_host ours
	set_param nvme_rdma_pi pi_engine "$engine"
	HANDOVER=N offer_two_links
	set_param rxe_pi handover "$handover"
	mdadm --quiet --create /dev/md7 --level=1 --raid-devices=2 --size=8M --assume-clean --run --bitmap=none \
		--metadata=1.0 "${legs[0]}" --write-mostly "${legs[1]}"
	map_disk volume '0 8192 linear /dev/md7 0'
	TARGET_PI=1 serve
	add_namespace lab 1 "$device"
	ctrl=$(connect --host-traddr "$(link_address 1)" --nr-io-queues 1 --queue-size 16)
	disk=$(disk "$ctrl" 1)
	round_trip "$disk"

	damage_stored "${legs[0]}" 1000
	expect_data "$disk"
	expect_data "${legs[0]}"

	if [[ $handover == Y ]] && can_clear_checks; then
		# Block 9 gets the reference tag of block 8, as from one write of the stock drivers'.
		for leg in "${legs[@]}"; do
			stored read "$leg" 9 /tmp/block
			flip /tmp/block.pi 7
			stored write "$leg" 9 /tmp/block
		done
		expect_data "$disk"
		expect_above "$ctrl" stock_tags 0
		expect "the bad blocks" "$(cat /sys/block/md7/md/rd?/bad_blocks)" ''
		round_trip "$disk"
	fi
	expect_file /sys/block/md7/md/degraded 0

	for leg in "${legs[@]}"; do damage_stored "$leg" 77; done
	refuses 'error reading' dd if="$disk" of=/dev/null bs=64k count=1 iflag=direct
	# Where the drives refuse the block, md turns their error into EIO.
	! can_clear_checks || expect_target_error '^nsid=1 block=77 check=guard '

	disconnect "$ctrl"
	remove_target
	remove_links
	unmap_disk volume
	mdadm --quiet --stop /dev/md7
done
