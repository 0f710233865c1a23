#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# The manual's incident page works, command by command: for XFS, for ext4 and under RAID5.
# vm: --kernel debian

# shellcheck source=tests/lib/test.sh
. "$(dirname "$0")/../lib/test.sh"

# follow TITLE: runs the commands of that section, and leaves their output in /tmp/said and their
# exit statuses in `statuses`.
follow() {
	local command
	statuses=''
	: >/tmp/said
	while read -r command; do
		if eval "$command" >>/tmp/said 2>&1 </dev/null; then statuses+='0'; else statuses+="$?"; fi
	done < <(awk -v title="$1" '/^(===|---)/ && last != "" { is_in = last == title } is_in && sub(/^  \$ /, ""); { last = $0 }' /src/Documentation/incident.rst)
}
expect_said() { [[ $(</tmp/said) =~ $1 ]] || die "the commands gave $statuses, and did not say '$1': $(</tmp/said)"; }
close() {
	follow 'Close it'
	[[ $statuses == 000 ]] || die "closing gave $statuses: $(</tmp/said)"
	expect_said 'bad blocks: 0.*note: PI has caught'
}

modprobe -a xfs ext4 raid456 loop
cd /tmp
mount=/tmp/srv copy=/tmp/data
mkdir -p $mount
# QEMU fails a block that was never written if it shares a page with one that was, so this disk is
# small, and is written all over.
map_disk small "0 49152 linear $(backing_disk 4) 0"
dd if=/dev/zero of=/dev/mapper/small bs=1M count=24 oflag=direct status=none
TARGET_PI=1 serve
add_namespace lab 1 /dev/mapper/small
ctrl=$(connect)
disk=$(disk "$ctrl" 1)
head -c 256k /dev/urandom >$copy

for type in XFS ext4; do
	if [[ $type == XFS ]]; then make_xfs "$disk"; else mkfs.ext4 -qF -E nodiscard "$disk"; fi
	mount "$disk" $mount
	cp $copy $mount/other
	cp $copy $mount/ledger
	sync
	block=$(($(filefrag -b4096 -v $mount/ledger | awk '$1 == "0:" { print $4 + 0 }') + 9))
	damage_block 4 $block
	refuses 'Invalid or incomplete' dd if=$mount/ledger of=/dev/null bs=64k iflag=direct

	follow 'Find where it happened'
	expect_said "problem: .*block $block of ${disk##*/}.* damaged on the medium"
	follow 'List the bad blocks'
	expect_said 'at byte ([0-9]+): .*bad blocks: 1$'
	# shellcheck disable=SC2034 # The page's commands use it.
	byte=${BASH_REMATCH[1]} file=''
	follow $type
	expect "the file that $type names in $(</tmp/said)" "$file" $mount/ledger
	follow 'Repair it'
	close
	umount $mount
done

# The array's other members are plain. A read of a bad block is served, and the block is mended.
array=md5
truncate -s 24M member{1,2}
members=("$disk" "$(losetup --find --show member1)" "$(losetup --find --show member2)")
mdadm --quiet --create /dev/$array --level=5 --raid-devices=3 --chunk=64 --size=4M --data-offset=1M --assume-clean --run --bitmap=none "${members[@]}"
round_trip /dev/$array
# RAID5 would serve the retry from its stripe cache, and so never learn that the block is bad.
mdadm --quiet --stop /dev/$array
mdadm --quiet --assemble /dev/$array "${members[@]}"
# Debian starts an array read-only until its first write, and md mends nothing meanwhile.
expect_file /sys/block/$array/md/array_state read-auto
mdadm --readwrite /dev/$array
damage_block 4 259
expect_data /dev/$array
wait_for logged 'read error corrected'
read_block "$(backing_disk 4)" 259
damage_block 4 300
follow 'Under md'
close
expect_data /dev/$array
mdadm --quiet --stop /dev/$array
losetup -D
rm member?

# The evidence outlives the controller, and new damage opens a closed incident again.
damage_block 4 9
refuses 'error reading' read_block "$disk" 9
disconnect "$ctrl"
# shellcheck disable=SC2154 # The page's commands set it.
refuses "problem: PI caught damaged data on $ctrl, before .*block 9 of ${disk##*/}.*pi-errors" nvme-rdma-pi doctor --since "$closed"
sleep 1
nvme-rdma-pi doctor --since now >/dev/null
refuses 'must be a time' nvme-rdma-pi doctor --since "\$(reboot)"
refuses 'in the future' nvme-rdma-pi doctor --since tomorrow
remove_target
unmap_disk small
