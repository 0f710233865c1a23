#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# A controller that loses its target frees its MRs, and comes back as it was.

# shellcheck source=tests/lib/test.sh
. "$(dirname "$0")/../lib/test.sh"

serve 1
modprobe nvme_rdma_pi mr_pools=eager

for case in 1:544 0:288; do
	modprobe nvme-rdma "pi_enable=${case%:*}"
	ctrl=$(connect)
	disk=$(disk "$ctrl" 1)
	start_load "$disk"
	withdraw lab
	wait_state "$ctrl" connecting
	wait_for has_mrs 0
	publish lab
	wait_state "$ctrl" live
	stop_load
	expect_mrs "${case#*:}"
	disconnect "$ctrl"
	unload nvme_rdma
done
