#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# Blocks of a size that mlx5 gets wrong go by software at both ends, though integrity MRs are free.

# shellcheck source=tests/lib/test.sh
. "$(dirname "$0")/../lib/test.sh"

unload scsi_debug
backing=$(scsi_disk sector_size=2048)
modprobe nvme_rdma_pi mr_pools=eager
modprobe nvmet_rdma_pi mr_pools=eager
TARGET_PI=1 serve
add_namespace lab 1 "$backing"
ctrl=$(connect --nr-io-queues 1 --queue-size 16)
disk=$(disk "$ctrl" 1)
expect_protected "$ctrl" 1
expect_file "/sys/block/${disk##*/}/queue/logical_block_size" 2048

verify "$disk" "$(all_sizes "$disk")" --size=2M
# The block layer checks the tuples of the target's disk.
cmp <(dd if="$disk" iflag=direct bs=1M count=2 status=none) <(dd if="$backing" iflag=direct bs=1M count=2 status=none)
expect_above "$ctrl" software_requests 20
expect "the target's software requests" "$(target_counter software_requests)" "$(pi "$ctrl" software_requests)"
remove_target
unload scsi_debug
