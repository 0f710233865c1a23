#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# dm-multipath fails a path that keeps damaging data, and loses no request. It keeps its last path, and
# all of them for damage on the medium. A standby path that cannot serve does not count.
# vm: --append nvme_core.multipath=N

# shellcheck source=tests/lib/test.sh
. "$(dirname "$0")/../lib/test.sh"

modprobe -a dm-multipath dm-round-robin
two_paths
bad=$(disk "$BAD" 2) good=$(disk "$GOOD" 2) map=/dev/mapper/both
map_disk both "0 $(blockdev --getsz "$bad") multipath 0 0 1 1 round-robin 0 2 1 $bad 1 $good 1"
states() { dmsetup status both | grep -oE ' [AF] [0-9]+( |$)' | tail -n 2 | cut -c2 | xargs; }
write_letters $map

damage_block 2 5
refuses 'error reading' dd if=$map of=/dev/null bs=8k count=1 iflag=direct
expect "the paths after damage on the medium" "$(states)" 'A A'

damage_packets 1
write_letters $map
expect "the paths after damaged writes" "$(states)" 'F A'
mend_packets 1
wait_pi "$BAD" suspended 0
dmsetup message both 0 reinstate_path "$bad"
damage_packets 0
has_failed() { { read_letters $map || die "a read failed"; } && [[ $(states) == 'F A' ]]; }
wait_for has_failed

dmsetup message both 0 reinstate_path "$bad"
dmsetup message both 0 fail_path "$good"
disconnect "$GOOD"
refuses 'error reading' dd if=$map of=/dev/null bs=8k count=1 iflag=direct
expect "the last path" "$(states)" 'A F'
mend_packets 0
expect_healed $map
unmap_disk both

# The core knows no ANA state here, and calls the standby path optimized.
TARGET_PI=1 publish lab 1
echo inaccessible >"$NVMET/ports/2/ana_groups/1/ana_state"
standby=$(disk "$(LINK=1 connect --nr-io-queues 1 --queue-size 16)" 2)
map_disk both "0 $(blockdev --getsz "$bad") multipath 0 0 2 1 round-robin 0 1 1 $bad 1 round-robin 0 1 1 $standby 1"
damage_packets 1
refuses 'Invalid or incomplete' write_letters $map
mend_packets 1
expect "the paths that have failed" "$(dmsetup status both | grep -c ' F ' || true)" 0
write_letters $map
unmap_disk both
