#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# A connection survives a READ response whose first packet cannot be sent. A response that is out of
# sequence fails its READ, so that the target stores nothing and the host writes again.
# vm: --kernel debian

# shellcheck source=tests/lib/test.sh
. "$(dirname "$0")/../lib/test.sh"

MTU=1500 add_cable
add_link 1
serve 1
ctrl=$(connect --host-traddr "$(link_address 1)" --nr-io-queues 1)
disk=$(disk "$ctrl" 1)
tc qdisc add dev lab1 clsact

has_acted() { (($(tc -s -j filter show dev lab1 egress | jq '[.[].options.actions[0]?.stats.packets] | add') > 0)); }

# write_through ACTION...: writes new data, which the target fetches with a READ. Until it has done so once,
# tc applies ACTION to the first packet of each response, which has the opcode 0x0d after its IP and UDP headers.
write_through() {
	head -c 64K /dev/urandom >/tmp/data
	tc filter add dev lab1 egress protocol ip u32 match u8 0x0d 0xff at 28 action "$@"
	dd if=/tmp/data of="$disk" bs=64K oflag=direct status=none &
	wait_for has_acted
	mend_packets 1
	wait $!
	dd if="$(backing_disk 1)" bs=64K count=1 iflag=direct status=none | cmp - /tmp/data
}

write_through drop
expect "the number of resets" "$(log_lines 'starting error recovery')" 0

# The first change gives the packet the opcode of a middle one, and the second makes RoCE's checksum hold again.
write_through pedit munge offset 28 u32 invert retain 0x03000000 munge offset 200 u32 invert retain 0xb5fbdfca
logged 'RDMA READ .* bad response error'
