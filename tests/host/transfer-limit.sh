#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# No command is longer on the wire than the target allows, tuples included. A controller
# without PI namespaces keeps the whole limit.

# shellcheck source=tests/lib/test.sh
. "$(dirname "$0")/../lib/test.sh"

TARGET_PI=1 serve 1
ctrl=$(connect)
limit=$((4096 << $(nvme id-ctrl "/dev/$ctrl" -o json | jq .mdts)))
expect_file "/sys/block/$(basename "$(disk "$ctrl" 1)")/queue/max_hw_sectors_kb" $((limit / 1024))

add_namespace lab 2
disk=$(disk "$ctrl" 2)
echo 1 >$TRACING/events/nvme/nvme_setup_cmd/enable
for _ in connected reset; do
	: >$TRACING/trace
	dd if=/dev/zero of="$disk" bs=1M count=2 oflag=direct status=none
	dd if="$disk" of=/dev/null bs=1M count=2 iflag=direct status=none
	longest=$(grep -oP " $ctrl: .*nvme_cmd_(read|write) .* len=\K[0-9]+" $TRACING/trace | sort -n | tail -n 1)
	# It is the most whole pages that fit.
	expect "the blocks of the longest command" $((longest + 1)) $((limit / 520 / 8 * 8))
	# Write Zeroes moves no tuples.
	for path in /sys/class/nvme/"$ctrl"/nvme*n* "/sys/block/${disk##*/}"; do
		expect_file "$path/queue/write_zeroes_max_bytes" $limit
	done
	reset_controller "$ctrl"
done
echo 0 >$TRACING/events/nvme/nvme_setup_cmd/enable
