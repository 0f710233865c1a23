#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# A port with PI off is a path like any other, whenever it turns up, and the others stay protected.
# A reformat that one path finds reaches them all, even one that is down.

# shellcheck source=tests/lib/test.sh
. "$(dirname "$0")/../lib/test.sh"

use_profiles
export TARGET_PI=1
add_link
add_link 1
add_subsystem lab
add_namespace lab 2
publish lab 0
TARGET_PI=0 publish lab 1
has_no_path() { ! find_disk "$1" 2 >/dev/null; }

# The port without PI comes first, and its going does not disturb the load.
other=$(LINK=1 connect)
disk=$(disk "$other" 2)
round_robin
PASS=2M start_load "$disk"
good=$(connect)
disk "$good" 2 >/dev/null
expect_in_use "$good" "$other"
expect "the protection" "$(protection "$good") $(protection "$other")" 'host none'
expect_profile "$disk" none
refuses "paths to ${disk##*/} .* disagree.*none on $other" nvme-rdma-pi doctor
disconnect "$other"
wait_for has_profile "$disk" T10-DIF-TYPE1-CRC

# Now it comes second, is mended, and comes back broken.
other=$(LINK=1 connect)
disk "$other" 2 >/dev/null
for case in 0:none:none 1:host:T10-DIF-TYPE1-CRC 0:none:none 1:host:T10-DIF-TYPE1-CRC; do
	IFS=: read -r switch protection profile <<<"$case"
	holds "$NVMET/ports/2/param_pi_enable" "$switch" || set_target_pi "$switch" 1
	wait_pi "$other" formats "2-2 512+$((8 * switch)) $protection"
	wait_for has_profile "$disk" "$profile"
	wait_for holds "$(path_of "$good")/integrity/format" "$profile"
	expect_in_use "$good" "$other"
done
stop_load
blkdiscard --zeroout --force --length 1M "$disk" 2>/dev/null
check_medium 2 4
expect_pi "$good" lost_nsids= guard_errors=0 reftag_errors=0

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

# A path that is down has no say, and learns of the change before it carries anything.
withdraw lab 1
wait_state "$other" connecting
echo 0 >"$namespace/enable"
echo "$reformatted" >"$namespace/device_path"
echo 1 >"$namespace/enable"
rescan "$good"
wait_for has_blocks_of "$good" 4096
verify "$(disk "$good" 2)" --size=1M
publish lab 1
expect_both_paths 4096
remove_target
unload scsi_debug

# A controller older than NVMe 2.0 is scanned in another way.
add_subsystem lab
echo 1.4 >"$NVMET/subsystems/$NQN_PREFIX:lab/attr_version"
add_namespace lab 2
publish lab 0
publish lab 1
set_target_pi 0 1
good=$(connect)
disk=$(disk "$good" 2)
disk "$(LINK=1 connect)" 2 >/dev/null
round_robin
verify "$disk" --size=1M
expect_pi "$good" 'formats=2-2 512+8 host'
