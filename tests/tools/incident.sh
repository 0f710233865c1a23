#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# The manual's incident page works, command by command: for XFS on a disk, on LVM and on a mirror.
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

# open_incident NSID BLOCK VOLUMES: damages that block, which is in $file, and follows the page up to
# the repair.
open_incident() {
	damage_block "$1" "$2"
	refuses 'Invalid or incomplete' read_block "$disk" "$2"
	# This is the condition of DamageCaught.
	(($(nvme-rdma-pi status --prometheus | awk '/^nvme_rdma_pi_host_last_error_age_seconds/ { print $2 }') < 900))
	follow 'Find where it happened'
	expect_said "problem: .*block $2 of ${disk##*/}.* damaged on the medium"
	follow 'List the damaged files'
	expect_said "in block $2: ${3}the file \"$file\".*bad blocks: 1$"
}
# fill DEVICE: gives it an XFS with $file, and prints the 4 KiB block of DEVICE that has the file's tenth.
fill() {
	make_xfs "$1"
	mount "$1" $what
	cp $copy $what/other
	cp $copy "$file"
	sync
	echo $(($(filefrag -b4096 -v "$file" | awk '$1 == "0:" { print $4 + 0 }') + 9))
}
finish() {
	close
	dd if="$file" iflag=direct bs=64k status=none | cmp - $copy
	umount $what
}

modprobe -a xfs raid1 loop
cd /tmp
what=/tmp/srv file='/tmp/srv/the ledger' copy=/tmp/data
mkdir -p $what lvm
# QEMU fails a block that was never written if it shares a page with one that was, so this disk is
# small, and is written all over.
map_disk small "0 49152 linear $(backing_disk 4) 0"
dd if=/dev/zero of=/dev/mapper/small bs=1M count=24 oflag=direct status=none
TARGET_PI=1 serve
add_namespace lab 1 /dev/mapper/small
ctrl=$(connect)
disk=$(disk "$ctrl" 1)
head -c 256k /dev/urandom >$copy

open_incident 4 "$(fill "$disk")" ''
follow 'Repair a file'
finish

lvm() { DM_DISABLE_UDEV=1 LVM_SUPPRESS_FD_WARNINGS=1 LVM_SYSTEM_DIR=/tmp/lvm command lvm "$1" --quiet --yes --devices "$disk" "${@:2}" >/dev/null; }
lvm vgcreate --physicalextentsize 1M vg "$disk"
lvm lvcreate --size 2M --name first vg
lvm lvcreate --size 20M --name data vg
open_incident 4 $((3 * 256 + $(fill /dev/mapper/vg-data))) 'in /dev/mapper/vg-data; '
follow 'Repair a file'
finish
lvm vgremove vg

# The mirror's other member is plain, and is not read while the first answers.
array=md5
truncate -s 24M member
mdadm --quiet --create /dev/$array --level=1 --raid-devices=2 --metadata=1.2 --data-offset=1M --assume-clean --run --bitmap=none \
	"$disk" --write-mostly "$(losetup --find --show member)"
open_incident 4 $((256 + $(fill /dev/$array))) "in /dev/$array; "
follow 'Repair an array'
finish
mdadm --quiet --stop /dev/$array
losetup -D
rm member

# The evidence outlives the controller, and new damage opens a closed incident again.
damage_block 4 9
refuses 'error reading' read_block "$disk" 9
disconnect "$ctrl"
# shellcheck disable=SC2154 # The page's commands set it.
refuses "problem: PI caught damaged data on $ctrl, before .*block 9 of ${disk##*/}.*pi-errors" nvme-rdma-pi doctor --since "$closed"
nvme-rdma-pi status --prometheus | grep -qE '^nvme_rdma_pi_host_last_error_age_seconds [0-9]{1,2}$'
sleep 1
nvme-rdma-pi doctor --since now >/dev/null
refuses 'must be a time' nvme-rdma-pi doctor --since "\$(reboot)"
refuses 'in the future' nvme-rdma-pi doctor --since tomorrow
remove_target
unmap_disk small
