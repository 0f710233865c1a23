#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# dm-multipath keeps its paths when the subsystem gains a PI namespace, and on a PI namespace it
# serves memory that changes. A request that is older than its disk's limit goes in pieces, and
# so does a map's whose disk gains PI.
# vm: --append nvme_core.multipath=N

# shellcheck source=tests/lib/test.sh
. "$(dirname "$0")/../lib/test.sh"

modprobe -a dm-multipath dm-round-robin
multipath() { map_disk "$1" "0 $(blockdev --getsz "$2") multipath 0 0 1 1 round-robin 0 1 1 $2 1"; }
head -c 1M /dev/urandom >/tmp/data

TARGET_PI=1 serve 1
ctrl=$(connect)
multipath plain "$(disk "$ctrl" 1)"
add_namespace lab 2
disk=$(disk "$ctrl" 2)
multipath protected "$disk"
reset_controller "$ctrl"
for name in plain protected; do
	write_and_compare /dev/mapper/$name
done
wait_for is_offloaded "$disk"
read_overlapping /dev/mapper/protected
until pi_above "$ctrl" changed_in_flight 1; do
	scribble direct /dev/mapper/protected
done
expect "the paths that have failed" "$(dmsetup status | grep -c ' F ' || true)" 0
unmap_disk plain protected
check_medium 2 1

# Without PI the target takes 1 MiB. Such a write waits, and finds the port with PI on.
disconnect "$ctrl"
set_target_pi 0
ctrl=$(connect)
disk=$(disk "$ctrl" 2)
head -c 1M /dev/urandom >/tmp/data
exec 5<"$disk"
withdraw lab
wait_state "$ctrl" connecting
write_and_compare "$disk" &
sleep 1
echo 1 >"$NVMET/ports/1/param_pi_enable"
publish lab
wait $!
exec 5<&-
dd if="$(backing_disk 2)" bs=1M count=1 iflag=direct status=none | cmp - /tmp/data
wait_for holds "/sys/block/${disk##*/}/queue/max_sectors_kb" 1012

# The map has its own copy of the limit, so that of its path must not fall.
set_target_pi 0
has_no_limit() { (($(<"/sys/block/${disk##*/}/queue/max_sectors_kb") > 1012)); }
wait_for has_no_limit
multipath gaining "$disk"
set_target_pi 1
wait_pi "$ctrl" formats $'1-1 512+0 none\n2-2 512+8 host'
sleep 1
write_and_compare /dev/mapper/gaining
unmap_disk gaining
