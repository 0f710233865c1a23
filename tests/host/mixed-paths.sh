#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# XFS works on a PI namespace of whose two paths only one has offload, whichever comes first.
# vm: --kernel debian

# shellcheck source=tests/lib/test.sh
. "$(dirname "$0")/../lib/test.sh"

HANDOVER=N offer_two_links
TARGET_PI=1 serve 4
mkdir -p /tmp/fs
head -c 2M /dev/urandom >/tmp/data

# round_trip NAME
round_trip() {
	dd if=/tmp/data of="/tmp/fs/$1" bs=256k conv=fsync status=none
	echo 3 >/proc/sys/vm/drop_caches
	cmp /tmp/data "/tmp/fs/$1"
}

for order in '1 0' '0 1'; do
	for link in $order; do
		ctrls[link]=$(connect --host-traddr "$(link_address "$link")")
		disk=$(disk "${ctrls[link]}" 4)
	done
	round_robin
	make_xfs "$disk"
	mount "$disk" /tmp/fs
	round_trip both
	disconnect "${ctrls[0]}"
	round_trip one
	cmp /tmp/data /tmp/fs/both
	expect_above "${ctrls[1]}" software_requests 16
	umount /tmp/fs
	# The block layer checks every tuple that either path stored.
	dd if="$(backing_disk 4)" of=/dev/null iflag=direct bs=1M count=128 status=none
	disconnect "${ctrls[1]}"
done
