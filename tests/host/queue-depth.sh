#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# With the switch off a controller gets the depth of a device without PI.

# shellcheck source=tests/lib/test.sh
. "$(dirname "$0")/../lib/test.sh"

serve 1

for case in 1:127 0:255; do
	modprobe nvme-rdma "pi_enable=${case%:*}"
	ctrl=$(connect --queue-size 256)
	expect_file "/sys/class/nvme/$ctrl/sqsize" "${case#*:}"
	disk=$(disk "$ctrl" 1)
	verify "$disk" --iodepth=256 --bsrange=8k-8k
	segments=$(cat /sys/class/nvme/"$ctrl"/nvme*n*/queue/max_integrity_segments)
	expect max_integrity_segments "$segments" $((256 * ${case%:*}))
	disconnect "$ctrl"
	unload nvme_rdma
done
