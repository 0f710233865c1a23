#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# With nothing configured and no offload at either end, damage on the wire and on the medium is
# caught, and the disk looks as it does with the stock driver.

# shellcheck source=tests/lib/test.sh
. "$(dirname "$0")/../lib/test.sh"

modprobe -a ib_uverbs udp_tunnel
# The test kernel has no IPv6, and so no such module.
modprobe -q ip6_udp_tunnel || true
load_stock rdma_rxe
add_cable
add_link 1
TARGET_PI=1 serve 2 3 4
ctrl=$(connect --host-traddr "$(link_address 1)" --nr-io-queues 1)
head -c 16k /dev/zero | tr '\0' A >/tmp/letters

for nsid in 2 3 4; do
	disk=$(disk "$ctrl" $nsid)
	expect_profile "$disk" none
	expect_file "/sys/block/${disk##*/}/metadata_bytes" 8
	verify "$disk" "$(all_sizes "$disk")" --size=1M
	expect_good_tuples $nsid
done
expect_file "$NVMET/ports/1/param_pi_enable" 1
expect "the protection" "$(protection "$ctrl")" host
expect "the verdict" "$(nvme-rdma-pi doctor)" 'No problems found.'

write_letters() { dd if=/tmp/letters of="$disk" bs=16k oflag=direct status=none; }
write_letters
damage_packets 0
refuses 'error reading' read_block "$disk"
[[ $(pi "$ctrl" last_error) == *found_by=host* ]]
mend_packets 0
damage_packets 1
refuses 'error writing' write_letters
mend_packets 1
read_block "$disk"

damage_block 4 2
refuses 'error reading' read_block "$disk" 2
read_block "$disk" 3
expect_pi "$ctrl" changed_in_flight=0 stock_tags=0
remove_target
remove_links
unload rdma_rxe
