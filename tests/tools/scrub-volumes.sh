#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# scrub names the volumes and the files of a bad block, on the kernel's own maps and file systems.
# vm: --kernel debian

# shellcheck source=tests/lib/test.sh
. "$(dirname "$0")/../lib/test.sh"

# found WHAT FILTER: what jq's FILTER makes of each bad block that a scrub of WHAT lists.
found() { { nvme-rdma-pi scrub "$1" --json || (($? == 1)); } | jq -c "[.damaged[] | $2]"; }
# spoil_copies TEXT: damages each block of the drive that starts with TEXT, and prints their number.
spoil_copies() {
	local places byte
	places=$(dd if="$drive" bs=1M count=24 iflag=direct status=none | grep -abo "$1" | cut -d : -f 1)
	for byte in $places; do damage_block 4 $((byte / 4096)); done
	wc -w <<<"$places"
}
# QEMU fails a block that was never written if it shares a page with one that was.
wipe() { dd if=/dev/zero of="$drive" bs=1M count=24 oflag=direct status=none; }
# fill xfs|ext4 DEVICE: mounts a new file system, in whose $file one block starts with a known text.
fill() {
	if [[ $1 == xfs ]]; then make_xfs "$2"; else mkfs.ext4 -qF -b 4096 -E nodiscard,lazy_itable_init=0 "$2" 2>/dev/null; fi
	mount "$2" fs
	cp filler fs/before
	cat filler - filler <<<needle >"$file"
	cp filler fs/after
	sync
}
# expect_found VOLUMES COPIES: those of the file's block, in a scrub of the mount point.
expect_found() {
	expect "the copies under $1" "$(spoil_copies needle)" "$2"
	expect "what is found under $1" "$(found fs '[.disk, .volumes[-1], .files, .holds]')" \
		"$(jq -nc --arg disk "${disk##*/}" --arg top "$1" --arg file "$PWD/$file" "[range($2) | [\$disk, \$top, [\$file], \"file\"]]")"
}

modprobe -a xfs ext4 dm-crypt raid0 raid1 raid10 raid456
cd /tmp
mkdir -p fs
file=$'fs/a "b"\n$(c)\e[2J' drive=$(backing_disk 4)
head -c 148k /dev/urandom >filler
map_disk small "0 49152 linear $drive 0"
wipe
TARGET_PI=1 serve
add_namespace lab 1 /dev/mapper/small
ctrl=$(connect --nr-io-queues 1)
disk=$(disk "$ctrl" 1)

# XFS on a partition: a file with two names, free space, and the metadata of a folder.
python3 -c 'import struct, sys; sys.stdout.buffer.write(struct.pack("<450xB3xII48xH3584x", 0x83, 256, 5120, 0xaa55))' |
	dd of="$disk" bs=4k oflag=direct status=none
partx --add "$disk"
wait_for test -b "${disk}p1"
fill xfs "${disk}p1"
expect_found "${disk}p1" 1
ln "$file" fs/link
# shellcheck disable=SC2016 # The name has a dollar sign.
refuses 'has in block [0-9]+: in /dev/nvme.*p1; the file "/tmp/fs/a \\"b\\"\\n\$\(c\)\\u\{1b\}\[2J", "/tmp/fs/link"' nvme-rdma-pi scrub "${disk}p1"
damage_block 4 5
damage_block 4 $((256 + 1))
damage_block 4 $((256 + 5119))
expect "what the disk has" "$(found "$disk" .holds)" '["unknown","metadata","file","free space"]'
expect "what the partition has" "$(found "${disk}p1" .holds)" '["metadata","file","free space"]'
umount fs
refuses 'the file is unknown, since no file system that is mounted' nvme-rdma-pi scrub "${disk}p1"
partx --delete "$disk"

# Three small volumes are the legs of all that follows.
for leg in 0 1 2; do map_disk leg$leg "0 10240 linear $disk $((leg * 12288))"; done
legs=(/dev/mapper/leg{0..2})
wipe
map_disk striped "0 30720 striped 3 64 ${legs[0]} 0 ${legs[1]} 0 ${legs[2]} 0"
map_disk secret '0 28672 crypt cipher_null-ecb - 0 /dev/mapper/striped 2048'
fill ext4 /dev/mapper/secret
for block in "$(debugfs -R 'bmap <8> 900' /dev/mapper/secret 2>/dev/null)" 3583; do
	dd of=/dev/mapper/secret bs=4k seek="$block" conv=sync oflag=direct status=none <<<needle
done
expect "the blocks in the file, in the journal and at the end" "$(spoil_copies needle)" 3
expect "what ext4 has" "$(found fs '[.holds, (.files, .volumes | length)]' | jq -c sort)" '[["file",1,3],["free space",0,3],["metadata",0,3]]'
umount fs
unmap_disk secret striped

for case in '1 0' '3 1' '2 10 n2' '2 10 f2' '2 10 o2' '1 5'; do
	read -r copies level layout <<<"$case"
	wipe
	options=(--chunk=32 ${layout:+"--layout=$layout"})
	((level != 1)) || options=()
	mdadm --quiet --create /dev/md7 --run --level="$level" --raid-devices=3 --metadata=1.2 --data-offset=1M --assume-clean --bitmap=none "${options[@]}" "${legs[@]}"
	fill ext4 /dev/md7
	if ((level == 5)); then
		spoil_copies needle >/dev/null
		refuses 'in /dev/md7; the file is unknown, since the map of /dev/md7' nvme-rdma-pi scrub fs
	else
		expect_found /dev/md7 "$copies"
	fi
	umount fs
	mdadm --quiet --stop /dev/md7
done

refuses 'not a block device, nor a mount point' nvme-rdma-pi scrub fs
refuses 'not on one block device' nvme-rdma-pi scrub /proc
unmap_disk leg{0..2}
disconnect "$ctrl"
remove_target
wipe
unmap_disk small
