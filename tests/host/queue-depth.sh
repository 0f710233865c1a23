#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# Only offload limits a controller to a depth of 128.

# shellcheck source=tests/lib/test.sh
. "$(dirname "$0")/../lib/test.sh"

serve 1

for case in 1:offload:127 1:software:255 0:offload:255; do
	IFS=: read -r enable engine sqsize <<<"$case"
	modprobe nvme-rdma "pi_enable=$enable"
	set_param nvme_rdma_pi pi_engine "$engine"
	ctrl=$(connect --queue-size 256)
	expect_file "/sys/class/nvme/$ctrl/sqsize" "$sqsize"
	disk=$(disk "$ctrl" 1)
	verify "$disk" --iodepth=256 --bsrange=8k-8k
	segments=$(cat /sys/class/nvme/"$ctrl"/nvme*n*/queue/max_integrity_segments)
	expect max_integrity_segments "$segments" $((256 * enable))
	disconnect "$ctrl"
	unload nvme_rdma
done
