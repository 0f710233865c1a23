#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# No command is longer on the wire than the target allows, with its tuples if those count. Only the
# disk that has tuples pays for them.

# shellcheck source=tests/lib/test.sh
. "$(dirname "$0")/../lib/test.sh"

# queue DISK FILE
queue() { cat "/sys/block/${1##*/}/queue/$2"; }

# longest COMMAND...: the most blocks in a command that reaches the target meanwhile.
longest() {
	: >$TRACING/trace
	echo 1 >$TRACING/events/nvmet/nvmet_req_init/enable
	"$@"
	echo 0 >$TRACING/events/nvmet/nvmet_req_init/enable
	echo $(($(grep -oP 'nvme_cmd_(read|write), .* len=\K[0-9]+' $TRACING/trace | sort -n | tail -n 1) + 1))
}

head -c 1M /dev/urandom >/tmp/data
unload nvmet_rdma
modprobe -a nvme nvmet rdma_cm
load_stock nvmet-rdma
TARGET_PI=1 serve 2
ctrl=$(connect --nr-io-queues 1 --queue-size 16)
limit=$((4096 << $(nvme id-ctrl "/dev/$ctrl" -o json | jq .mdts)))
disk=$(disk "$ctrl" 2)
add_namespace lab 1
plain=$(disk "$ctrl" 1)
for _ in connected reset; do
	# It is the most whole pages that fit.
	expect "the blocks of the longest command" "$(longest write_and_compare "$disk")" $((limit / 520 / 8 * 8))
	expect "the same without PI" "$(longest write_and_compare "$plain")" $((limit / 512))
	expect "the plain disk's limits" "$(queue "$plain" max_sectors_kb) $(queue "$plain" max_hw_sectors_kb)" "$((limit / 1024)) $((limit / 1024))"
	# Write Zeroes moves no tuples.
	expect "the limit of Write Zeroes" "$(queue "$disk" write_zeroes_max_bytes)" $limit
	reset_controller "$ctrl"
done
remove_target
unload nvmet_rdma

# Our target takes 1 MiB, and says that tuples do not count. Only the host's MRs then limit a command.
TARGET_PI=1 serve 2
disk=$(disk "$(connect)" 2)
expect "the blocks of the longest command" "$(longest write_and_compare "$disk")" $((257 * 4096 / 520 / 8 * 8))
remove_target
