#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# A controller that loses its target comes back as it was. With eager pools it holds no
# MR meanwhile.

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
	withdraw lab
	wait_state "$ctrl" connecting
	[[ -z $mrs ]] || wait_for has_mrs 0
	publish lab
	wait_state "$ctrl" live
	stop_load
	[[ -z $mrs ]] || expect_mrs "$mrs"
	expect_pi "$ctrl" "reason=$( ((enable)) && echo default || echo pi_enable)"
	disconnect "$ctrl"
	wait_for has_mrs 0
	unload nvme_rdma
done
