#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# With offload and the defaults, XFS survives what crashes a disk that has a profile: a snapshot under
# load, and a TCP path that joins. It also leaves both legs of a mirror sound, at any offsets.
# soak only

# shellcheck source=tests/lib/test.sh
. "$(dirname "$0")/../lib/test.sh"

modprobe -a dm-snapshot raid1 xfs
export MDADM_NO_UDEV=1
mkdir -p /tmp/fs
head -c 1M /dev/urandom >/tmp/data
read_file() { dd if=/tmp/fs/file bs=256k iflag=direct status=none | cmp - /tmp/data; }
is_reader_stuck() { grep -qs '(dd) D' /proc/[0-9]*/stat; }

# fill DEVICE
fill() {
	make_xfs "$1"
	mount "$1" /tmp/fs
	dd if=/tmp/data of=/tmp/fs/file bs=256k conv=fsync status=none
}

TARGET_PI=1 serve 4
publish_tcp lab
ctrl=$(connect --nr-io-queues 1 --queue-size 16)
disk=$(disk "$ctrl" 4)

map_disk near "0 65536 linear $disk 0"
map_disk far "0 65536 linear $disk 131072"
mdadm --create --quiet --run --assume-clean --bitmap none --level 1 --raid-devices 2 --size 24M --metadata 1.0 \
	--data-offset variable /dev/md0 /dev/mapper/near:2M /dev/mapper/far:3M
fill /dev/md0
mdadm --quiet /dev/md0 --fail /dev/mapper/near 2>/dev/null
read_file
umount /tmp/fs
mdadm --stop --quiet /dev/md0
check_medium 4 128

# The volume changes its table as LVM does for a snapshot, while reads wait.
map_disk volume "0 65536 linear /dev/mapper/near 0"
fill /dev/mapper/volume
for table in 'snapshot-origin /dev/mapper/near' 'linear /dev/mapper/near 0'; do
	dmsetup reload volume --table "0 65536 $table"
	dmsetup suspend --nolockfs --noudevsync volume
	read_file &
	wait_for is_reader_stuck
	dmsetup resume --noudevsync volume
	wait $!
done

tcp=$(connect_tcp --nr-io-queues 1)
disk "$tcp" 4 >/dev/null
read_file
expect_pi "$ctrl" guard_errors=0 reftag_errors=0
disconnect "$ctrl"
read_file
umount /tmp/fs
unmap_disk volume near far
