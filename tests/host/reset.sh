#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# A reset under I/O loses no data, and builds eager pools again.

# shellcheck source=tests/lib/test.sh
. "$(dirname "$0")/../lib/test.sh"

serve 1

for case in on_demand:1: on_demand:0: eager:1:544 eager:0:288; do
	IFS=: read -r pools enable mrs <<<"$case"
	modprobe nvme-rdma "pi_enable=$enable"
	set_param nvme_rdma_pi mr_pools "$pools"
	ctrl=$(connect)
	disk=$(disk "$ctrl" 1)
	PASS=8M start_load "$disk"
	nvme reset "/dev/$ctrl"
	stop_load
	[[ -z $mrs ]] || expect_mrs "$mrs"
	disconnect "$ctrl"
	wait_for has_mrs 0
	unload nvme_rdma
done
