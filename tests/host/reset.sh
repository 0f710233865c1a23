#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# A reset under I/O builds the same pools again, and loses no data.

# shellcheck source=tests/lib/test.sh
. "$(dirname "$0")/../lib/test.sh"

serve 1
modprobe nvme_rdma_pi mr_pools=eager

for case in 1:544 0:288; do
	modprobe nvme-rdma "pi_enable=${case%:*}"
	ctrl=$(connect)
	disk=$(disk "$ctrl" 1)
	start_load "$disk"
	nvme reset "/dev/$ctrl"
	stop_load
	expect_mrs "${case#*:}"
	disconnect "$ctrl"
	expect_mrs 0
	unload nvme_rdma
done
