#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# With a profile, XFS on device-mapper makes its own tuples, and goes on when paths join that have
# the default engine, no engine or no PI, and are then left alone with it.

# shellcheck source=tests/lib/test.sh
. "$(dirname "$0")/../lib/test.sh"

use_profiles
export TARGET_PI=1
serve 4
set_param rxe_pi handover N
add_link 1
publish lab 1
mkdir -p /tmp/fs
head -c 1M /dev/urandom >/tmp/data

# round_trip NAME
round_trip() {
	dd if=/tmp/data of="/tmp/fs/$1" bs=1M conv=fsync status=none
	echo 3 >/proc/sys/vm/drop_caches
	cmp /tmp/data "/tmp/fs/$1"
	cmp /tmp/data /tmp/fs/first
}

ctrl=$(connect)
disk=$(disk "$ctrl" 4)
map_disk volume "0 131072 linear $disk 2048"
make_xfs /dev/mapper/volume
mount /dev/mapper/volume /tmp/fs
round_trip first
set_param nvme_rdma_pi pi_engine auto

for kind in software no-engine no-pi; do
	[[ $kind != no-engine ]] || set_param nvme_rdma_pi pi_rules '*=off'
	link=1
	[[ $kind != no-pi ]] || { set_target_pi 0 0 && link=0; }
	next=$(LINK=$link connect --duplicate-connect)
	disk "$next" 4 >/dev/null
	disconnect "$ctrl"
	ctrl=$next
	expect_profile "$disk" T10-DIF-TYPE1-CRC
	round_trip $kind
done
expect "the protection" "$(protection "$ctrl")" none
umount /tmp/fs
unmap_disk volume
check_medium 4 66
