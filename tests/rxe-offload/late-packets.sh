#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# A connection survives an old ACK in the middle of a READ response, and a READ request that comes
# again after its key has been invalidated.
# vm: --kernel debian

# shellcheck source=tests/lib/test.sh
. "$(dirname "$0")/../lib/test.sh"

MTU=1500 add_cable
add_link 1
serve 1
ctrl=$(connect --host-traddr "$(link_address 1)" --nr-io-queues 1)
disk=$(disk "$ctrl" 1)

# The target fetches a write's data with a READ. The host's responses leave at a steady
# rate, and overtake its ACKs, which are held back. The opcode, 0x11 for an ACK, is the
# first byte after the IP and UDP headers.
tc qdisc add dev lab1 root handle 1: prio
tc qdisc add dev lab1 parent 1:1 handle 10: netem delay 100ms 50ms
tc qdisc add dev lab1 parent 1:2 netem rate 20mbit
tc filter add dev lab1 parent 1: protocol ip pref 1 u32 match u8 0x11 0xff at 28 flowid 1:1
tc filter add dev lab1 parent 1: protocol ip pref 2 u32 match u8 0 0 flowid 1:2

verify "$disk" --iodepth=1 --bsrange=64k-64k --size=2M
(($(tc -s -j qdisc show dev lab1 | jq '.[] | select(.handle == "10:").packets') > 0)) || die "no ACK was held back"
tc qdisc del dev lab1 root

# Each READ request, whose opcode is 0x0c, leaves at once and again long after its write has ended.
tc qdisc add dev lab0 root handle 1: prio
tc qdisc add dev lab0 parent 1:1 netem duplicate 100% delay 1s reorder 100% gap 2
tc filter add dev lab0 parent 1: protocol ip pref 1 u32 match u8 0x0c 0xff at 28 flowid 1:1
tc filter add dev lab0 parent 1: protocol ip pref 2 u32 match u8 0 0 flowid 1:2
duplicates=/sys/class/infiniband/rxe1/ports/1/hw_counters/duplicate_request
before=$(<$duplicates)
dd if=/dev/zero of="$disk" bs=64k count=1 oflag=direct status=none
has_duplicate() { (($(<$duplicates) > before)); }
wait_for has_duplicate
read_block "$disk"
expect "the number of resets" "$(log_lines 'starting error recovery')" 0
