#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# doctor names each md array that the saved options would break, and md agrees with it.
# vm: --kernel debian

# shellcheck source=tests/lib/test.sh
. "$(dirname "$0")/../lib/test.sh"

needs_profiles
modprobe raid1
export MDADM_NO_UDEV=1
options=/etc/modprobe.d/arrays.conf
trap 'rm -f $options' EXIT
foreseen() { { nvme-rdma-pi doctor --json "$@" || (($? == 1)); } | jq -r '.problems[] | select(.id == "array-would-break") | "\(.summary): \(.cause); \(.fix)"'; }

# Both arrays have a map over the fabric disk. The other member is local, with PI or without.
attach() {
	ctrl=$(connect --nr-io-queues 1 --queue-size 16)
	map_disk leg "0 32768 linear $(disk "$ctrl" 2) 0"
}
create() { mdadm --create --quiet --run --assume-clean --bitmap none --level 1 --raid-devices 2 --size 8M /dev/md0 /dev/mapper/leg "$1"; }
# reboot_with ENGINE MEMBER: prints how many members the array then has.
reboot_with() {
	mdadm --stop --quiet /dev/md0 2>/dev/null || true
	unmap_disk leg
	disconnect "$(echo /sys/class/nvme/*/address | xargs grep -l traddr | cut -d/ -f5)"
	use_host ours
	set_param nvme_rdma_pi pi_engine "$1"
	attach
	if mdadm --assemble /dev/md0 /dev/mapper/leg "$2" &>/dev/null; then echo $((2 - $(</sys/block/md0/md/degraded))); else echo 0; fi
}

format_drive 512+8 1
local=$(backing_disk 1)
TARGET_PI=1 serve 2
use_host stock
attach
create "$local"
map_disk volume "0 8192 linear /dev/md0 0"
finding=$(foreseen --before-reboot)
[[ $finding == "the array md0 would not"*"holds the map volume: "*"none on the map leg"*"T10-DIF-TYPE1-CRC on ${local##*/}"*"'options nvme_rdma_pi pi_engine=any'"* ]] ||
	die "doctor says: $finding"
expect "what all of doctor finds" "$(foreseen)" "$finding"
[[ $(DPKG_MAINTSCRIPT_PACKAGE=modules sh -e /src/packaging/before-reboot.sh configure 2>&1) == 'modules: do not reboot yet'*'the array md0'*pi_engine=any* ]]
echo 'options nvme_rdma_pi pi_engine=any' >$options
expect "what the package says" "$(sh -e /src/packaging/before-reboot.sh configure 2>&1)" ''
echo 'options nvme_rdma_pi pi_engine=any pi_rules=*:lab=off' >$options
[[ $(foreseen --before-reboot) == *'; remove pi_enable=0 and any rule'* ]]
rm $options
unmap_disk volume
expect "the members by default" "$(reboot_with auto "$local")" 0
expect "the members with a profile" "$(reboot_with any "$local")" 2

# The other way round: a profile would break an array with a plain disk.
reboot_with auto "$local" >/dev/null
mdadm --stop --quiet /dev/md0 2>/dev/null || true
format_drive 512+0 0
create "$local"
expect "what doctor finds" "$(foreseen --before-reboot)" ''
echo 'options nvme_rdma_pi pi_engine=any' >$options
[[ $(foreseen --before-reboot) == *"T10-DIF-TYPE1-CRC on the map leg"*"'options nvme_rdma_pi pi_engine=auto'"* ]]
expect "the members with a profile" "$(reboot_with any "$local")" 0
mdadm --stop --quiet /dev/md0 2>/dev/null || true
unmap_disk leg
