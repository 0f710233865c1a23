#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# Each leg of a mirror stores its own reference tags, wherever its data start and whatever is stacked
# on it. Application tags still pass through a stack.
# vm: --kernel debian

# shellcheck source=tests/lib/test.sh
. "$(dirname "$0")/../lib/test.sh"

modprobe -a raid1 raid10 dm-mod
format_drive 512+8 1
legs=("$(backing_disk 1)" "$(backing_disk 2)")
add_link
TARGET_PI=1 serve

# mirror LEVEL: /dev/md7, whose legs start 2 and 3 MiB into their drives.
mirror() {
	mdadm --quiet --create /dev/md7 --level="$1" --raid-devices=2 --size=8M --assume-clean --run --bitmap=none \
		--metadata=1.0 --data-offset=variable "${legs[0]}:2M" "${legs[1]}:3M"
}

# Each case is the host, the RAID level, the target's engine, and what is exported.
for case in ours:1:auto:/dev/md7 stock:1:software:/dev/mapper/volume ours:10:software:/dev/md7 stock:10:auto:/dev/mapper/volume; do
	IFS=: read -r host level engine device <<<"$case"
	use_host "$host"
	set_param nvmet_rdma_pi pi_engine "$engine"
	set_param nvmet_rdma_pi mr_pools eager
	mirror "$level"
	map_disk volume '0 8192 linear /dev/md7 0'
	add_namespace lab 1 "$device"
	ctrl=$(connect --nr-io-queues 1 --queue-size 16)
	disk=$(disk "$ctrl" 1)
	expect_protected "$ctrl" 1
	round_trip "$disk"
	expect_data "${legs[0]}" 2
	expect_data "${legs[1]}" 3
	mdadm --quiet /dev/md7 --fail "${legs[0]}" 2>/dev/null
	expect_data "$disk"

	rm -f /tmp/own.{data,pi}
	blocks read "$disk" 8 2 /tmp/own >/dev/null
	flip /tmp/own.pi 11
	blocks write "$disk" 8 2 /tmp/own 5 >/dev/null
	blocks read "$disk" 8 2 /tmp/again 0 >/dev/null
	cmp -n 16 /tmp/{own,again}.pi

	disconnect "$ctrl"
	rmdir "$NVMET/subsystems/$NQN_PREFIX:lab/namespaces/1"
	unmap_disk volume
	mdadm --quiet --stop /dev/md7
done
expect "the target's errors" "$(target_errors)" '0 0 0'
