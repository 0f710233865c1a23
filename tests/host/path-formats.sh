#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# A port that disagrees about PI is left out, whenever it turns up, and I/O goes on.
# A real reformat is still believed.

# shellcheck source=tests/lib/test.sh
. "$(dirname "$0")/../lib/test.sh"

export TARGET_PI=1
add_link
add_link 1
add_subsystem lab
add_namespace lab 2
publish lab 0
TARGET_PI=0 publish lab 1

expect_left_out() {
	wait_pi "$1" left_out_nsids 2
	wait_for logged "$1: left out as a path to ${disk##*/} .*reports the format $2"
	wait_for has_no_path "$1"
}
has_no_path() { ! find_disk "$1" 2 >/dev/null; }

# The port without PI comes first, and keeps the disk.
plain=$(LINK=1 connect)
disk=$(disk "$plain" 2)
PASS=4M start_load "$disk"
good=$(connect)
expect_left_out "$good" '512\+8 with PI type 1'
stop_load
expect_profile "$disk" none

# Once it has gone, the other needs no rescan. Now the order is reversed.
disconnect "$plain"
wait_for find_disk "$good" 2 >/dev/null
disk=$(disk "$good" 2)
round_robin
PASS=4M start_load "$disk"
other=$(LINK=1 connect)
expect_left_out "$other" '512\+0 without PI'

# It is mended and joins, and then comes back broken while it is in use.
set_target_pi 1 1
wait_for find_disk "$other" 2 >/dev/null
expect_pi "$other" left_out_nsids=
set_target_pi 0 1
expect_left_out "$other" '512\+0 without PI'
stop_load
expect_profile "$disk" T10-DIF-TYPE1-CRC
expect_pi "$good" lost_nsids=

set_target_pi 1 1
wait_for find_disk "$other" 2 >/dev/null

# From here on the target announces no change, so the test decides what each scan finds.
for ctrl in "$good" "$other"; do
	nvme set-feature "/dev/$ctrl" --feature-id 0xb --value 0 >/dev/null
done
namespace=$NVMET/subsystems/$NQN_PREFIX:lab/namespaces/2
rescan() { echo 1 >"/sys/class/nvme/$1/rescan_controller"; }
has_blocks_of() { holds "$(echo /sys/class/nvme/"$1"/nvme*n*)/queue/logical_block_size" "$2"; }

# expect_both_paths BLOCK_SIZE
expect_both_paths() {
	for ctrl in "$good" "$other"; do
		wait_for has_blocks_of "$ctrl" "$1"
		expect_pi "$ctrl" left_out_nsids=
	done
	verify "$(disk "$good" 2)" --size=1M
}

# One path finds a reformat, and the other follows by itself. The size stays the same, because
# the NVMe core upsets lockdep when it resizes a disk.
unload scsi_debug
reformatted=$(scsi_disk sector_size=4096 dev_size_mb=128)
expect_file "/sys/block/${reformatted##*/}/size" "$(<"/sys/block/${disk##*/}/size")"
sequence=$(<"/sys/block/${disk##*/}/diskseq")
echo 0 >"$namespace/enable"
echo "$reformatted" >"$namespace/device_path"
echo 1 >"$namespace/enable"
rescan "$good"
expect_both_paths 4096
expect_file "/sys/block/${disk##*/}/diskseq" "$sequence"

# A namespace that has been away may come back in any format.
echo 0 >"$namespace/enable"
for ctrl in "$good" "$other"; do
	rescan "$ctrl"
	wait_for has_no_path "$ctrl"
done
backing_disk 2 >"$namespace/device_path"
echo 1 >"$namespace/enable"
rescan "$good"
rescan "$other"
expect_both_paths 512
remove_target
unload scsi_debug

# A controller older than NVMe 2.0 is scanned in another way.
add_subsystem lab
echo 1.4 >"$NVMET/subsystems/$NQN_PREFIX:lab/attr_version"
add_namespace lab 2
publish lab 0
publish lab 1
disk=$(disk "$(connect)" 2)
other=$(LINK=1 connect)
disk "$other" 2 >/dev/null
set_target_pi 0 1
expect_left_out "$other" '512\+0 without PI'
verify "$disk" --size=1M
