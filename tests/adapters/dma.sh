#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# With every mapping bounced, into slots that are fragmented, both ends move the right data by
# offload and by software, and use the DMA API as it asks.
# vm: --p2p --append swiotlb=16384,1,force
# soak

# shellcheck source=tests/lib/test.sh
. "$(dirname "$0")/../lib/test.sh"

DMA_API=/sys/kernel/debug/dma-api

# As mlx5, the target moves short transfers without a plain MR and long writes with one.
modprobe rxe_pi dma=real
add_adapter mlx5
(($(</sys/kernel/debug/swiotlb/io_tlb_used) >= 1024)) || die "the link's DMA is not bounced"
modprobe -a nvme_rdma_pi nvmet_rdma_pi
for engine in auto software; do
	write_all $engine /sys/module/nvme{,t}_rdma_pi/parameters/pi_engine
	clear_log
	main_job
	shortage_job '12|11'
	[[ -z ${SOAK:-} ]] || selftest_job
done

# On a port without PI, a short write carries its data in the command. A contiguous buffer can be
# longer than swiotlb maps at once.
serve 1
ctrl=$(connect --queue-size 32)
disk=$(disk "$ctrl" 1)
verify "$disk" --bsrange=512-4k --size=256k
# Bouncing leaves a gap wherever a plain request begins or ends in the middle of a page.
verify "$disk" $ODD_SIZES --size=1M --iomem_align=512
expect_above "$ctrl" software_requests 0
(($(<"/sys/block/${disk##*/}/queue/max_hw_sectors_kb") <= 256)) || die "requests are too long to be bounced"
expect_no_retries "$ctrl"
remove_target

remove_links
[[ -d $DMA_API ]] || skip 'the rest needs the checks of the DMA API, which this kernel lacks'
expect_file $DMA_API/disabled N
expect_file $DMA_API/error_count 0
expect "the mappings that are left" "$(awk '/rxe_pi/ { n++ } END { print n + 0 }' $DMA_API/dump)" 0
