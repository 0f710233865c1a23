#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# A path that cannot read a format again sends nothing in the old one, and leaks nothing meanwhile.

# shellcheck source=tests/lib/test.sh
. "$(dirname "$0")/../lib/test.sh"

two_paths
disk=$(disk "$BAD" 2)
write_letters "$disk"
large_objects() { awk '$1 ~ /^kmalloc.*-4k$/ { n += $2 } END { print n }' /proc/slabinfo; }

# Identify Namespace gets an NSID that cannot exist, and then an error that is not final.
alter_commands 6 2 6 1
alter_status 0x600b 0x6
reset_controller "$BAD"
wait_state "$BAD" live
read_letters "$disk"
expect "the requests that $GOOD has served" $(($(path_requests "$GOOD") >= 8)) 1

# Each time that a discard is offered, the core allocates 4 KiB for its ranges.
disconnect "$GOOD"
mend_packets 1
reset_controller "$BAD"
read_letters "$disk"
alter_commands 6 2 6 1
before=$(large_objects)
reset_controller "$BAD"
refuses 'Link has been severed' blkdiscard --force --offset 1M --length 1M "$disk"
expect_log "$BAD: .* refused: the target has not said what the namespace's format is now"
expect "whether the discard has leaked" $(($(large_objects) - before > 60)) 0

mend_packets 1
echo 1 >"/sys/class/nvme/$BAD/rescan_controller"
wait_for read_letters "$disk" 2>/dev/null
