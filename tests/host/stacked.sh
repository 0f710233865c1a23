#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# md RAID1, LVM's thin volumes and mirrors, ext4 and XFS work on the defaults, with offload and
# without, while memory changes under their writes.
# vm: --threads multi
# soak only

# shellcheck source=tests/lib/test.sh
. "$(dirname "$0")/../lib/test.sh"

modprobe -a raid1 dm-thin-pool dm-mirror ext4 xfs
export DM_DISABLE_UDEV=1 MDADM_NO_UDEV=1 LVM_SYSTEM_DIR=/tmp/lvm LVM_SUPPRESS_FD_WARNINGS=1
mkdir -p /tmp/{fs,lvm}
head -c 256k /dev/urandom >/tmp/data

# exercise DEVICE MKFS...
exercise() {
	"${@:2}" "$1" >/dev/null
	mount "$1" /tmp/fs
	cp /tmp/data /tmp/fs/still
	cp /tmp/data /tmp/fs/changing
	scribble mapped /tmp/fs/changing 5
	scribble direct /tmp/fs/changing 5
	sync -f /tmp/fs
	echo 3 >/proc/sys/vm/drop_caches
	cmp /tmp/data /tmp/fs/still
	cmp -i 64k /tmp/data /tmp/fs/changing
	umount /tmp/fs
}
make_ext4() { mke2fs -qFt ext4 -b 4096 -O ^has_journal -N 64 "$1" 4M; }

modprobe rdma_rxe
for handover in Y N; do
	set_param rxe_pi handover $handover
	TARGET_PI=1 serve 2 3
	ctrl=$(connect)
	disks=("$(disk "$ctrl" 2)" "$(disk "$ctrl" 3)")
	echo "devices { filter = [\"a|^${disks[0]}$|\", \"a|^${disks[1]}$|\", \"r|.|\"] }
		backup { backup = 0 archive = 0 } activation { monitoring = 0 }" >/tmp/lvm/lvm.conf

	vgcreate -qq --physicalextentsize 1M lab "${disks[@]}"
	lvcreate -qq --type thin --name thin --size 40M --virtualsize 40M --thinpool pool --poolmetadataspare n lab 2>/dev/null
	exercise /dev/lab/thin make_xfs
	lvcreate -qq --type mirror --mirrors 1 --mirrorlog core --nosync --name mirror --size 4M lab 2>/dev/null
	exercise /dev/lab/mirror make_ext4
	expect "the mirror's legs" "$(dmsetup status lab-mirror | grep -o ' AA ')" ' AA '
	vgchange -qq --activate n lab
	remove_target
	blkdiscard --force "$(backing_disk 2)" 2>/dev/null

	# md takes only legs of one PI type.
	TARGET_PI=1 serve
	for leg in 1 2; do
		map_disk leg$leg "0 32768 linear $(backing_disk 2) $((leg * 32768))"
		add_namespace lab $leg /dev/mapper/leg$leg
	done
	ctrl=$(connect)
	mdadm --create --quiet --run --assume-clean --bitmap none --level 1 --raid-devices 2 /dev/md0 "$(disk "$ctrl" 1)" "$(disk "$ctrl" 2)"
	exercise /dev/md0 make_ext4
	expect "the array's bad blocks" "$(cat /sys/block/md0/md/{degraded,dev-*/bad_blocks})" 0
	mdadm --stop --quiet /dev/md0
	expect_pi "$ctrl" guard_errors=0
	remove_target
	unmap_disk leg1 leg2
	check_medium 2 48
	remove_links
	for nsid in 2 3; do
		blkdiscard --force "$(backing_disk $nsid)" 2>/dev/null
	done
done
expect "the errors logged" "$(log_lines 'damaged data|PI error|tag error|I/O error')" 0
