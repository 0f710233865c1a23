#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# Swap and a dirty file system make progress on the reserves alone, with no integrity MR
# and no free page, also after a failover to a path that has carried nothing.
# soak

# shellcheck source=tests/lib/test.sh
. "$(dirname "$0")/../lib/test.sh"

export TARGET_PI=1
modprobe rxe_pi refuse_integrity=Y
serve 1 2
add_link 1
publish lab 1
modprobe -a nvme-rdma xfs
mkdir -p /tmp/fs
head -c "$(size 1 8)M" /dev/urandom >/tmp/data

# Pages out that many MiB, and checks them as they come back.
swap_round_trip() {
	python3 -S - "$1" <<-'END'
		import mmap, os, sys
		data = os.urandom(int(sys.argv[1]) << 20)
		memory = mmap.mmap(-1, len(data), mmap.MAP_PRIVATE)
		memory[:] = data
		MADV_PAGEOUT = 21
		# The second pass frees the pages that the first has written.
		for _ in range(2):
		    memory.madvise(MADV_PAGEOUT)
		    os.sync()
		sys.exit(memory[:] != data)
	END
}
swapped() { awk '{ print $7 / 8 }' "/sys/block/${swap##*/}/stat"; }

# Both allocators fail for nvme_rdma_pi, or every command of the device takes ten seconds.
fails() {
	failslab interval=1 times=-1 probability=$((100 * $1))
	fail_pages $((100 * $1))
}
stalls() { set_param rxe_pi cmd_delay_us $((10000000 * $1)); }
set_param rxe_pi cmd_slots 64
aim_faults nvme_rdma_pi
trap 'fails 0' EXIT
aim_page_faults nvme_rdma_pi

for case in $(size '1:2:fails 2:1:fails' '1:2:fails 2:1:fails 1:2:stalls 2:1:stalls'); do
	IFS=: read -r swap_nsid fs_nsid allocator <<<"$case"
	mkswap --quiet "$(backing_disk "$swap_nsid")" 2>/dev/null
	make_xfs "$(backing_disk "$fs_nsid")"
	first=$(connect --queue-size 32)
	swap=$(disk "$first" "$swap_nsid") fs=$(disk "$first" "$fs_nsid")
	standby=$(LINK=1 connect --queue-size 32)
	disk "$standby" 1 >/dev/null
	disk "$standby" 2 >/dev/null
	expect "the I/O of the standby path" "$(cat /sys/class/nvme/"$standby"/nvme*n*/stat | awk '{ n += $1 + $5 } END { print n }')" 0

	$allocator 1
	if [[ $allocator == fails ]]; then
		# A lower reserve gives back any MR that the partition scans have added.
		for reserve in 2 1; do
			echo $reserve >"/sys/class/nvme/$first/pi/mr_reserve"
		done
		wait_pi "$first" plain_mrs 2
	fi
	swapon "$swap"
	mount "$fs" /tmp/fs
	for ctrl in "$first" "$standby"; do
		before=$(swapped)
		cp /tmp/data "/tmp/fs/$ctrl"
		swap_round_trip "$(size 1 8)"
		(($(swapped) > before + 100)) || die "nothing was swapped out"
		expect_above "$ctrl" waits 0
		[[ $allocator == stalls ]] || expect_pi "$ctrl" plain_mrs=2 integrity_mrs=0
		expect_above "$ctrl" software_requests 0
		[[ $ctrl == "$first" ]] || break
		# The path goes while there are dirty pages.
		cp /tmp/data /tmp/fs/dirty
		stalls 0
		disconnect "$first"
		$allocator 1
	done
	swapoff "$swap"
	umount /tmp/fs
	$allocator 0

	mount -o ro "$fs" /tmp/fs
	for file in /tmp/fs/{"$first",dirty,"$standby"}; do
		cmp "$file" /tmp/data
	done
	umount /tmp/fs
	verify "$swap" --size=1M
	disconnect "$standby"
done
