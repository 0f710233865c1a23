#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# Each host works with each target, stock or ours, and both find damage.

# shellcheck source=tests/lib/test.sh
. "$(dirname "$0")/../lib/test.sh"

modprobe -a nvme nvme-fabrics nvmet rdma_cm
for pair in ours:ours ours:stock stock:ours stock:stock; do
	if [[ $pair == ours:* ]]; then use_profiles; else load_stock nvme-rdma; fi
	if [[ $pair == *:ours ]]; then modprobe nvmet-rdma; else load_stock nvmet-rdma; fi
	TARGET_PI=1 serve 1 2
	ctrl=$(connect --nr-io-queues 1 --queue-size 16)
	for nsid in 1 2; do
		disk=$(disk "$ctrl" $nsid)
		verify "$disk" "$(all_sizes "$disk")" --size=1M
	done
	expect_as_backing "$disk" 2
	expect_damage_caught "$ctrl"
	# The stock target has made 8 MRs of each kind for each slot.
	expect "whether the target of $pair has few MRs" $(($(mrs_of nvmet_rdma) <= 16)) "$([[ $pair == *:ours ]] && echo 1 || echo 0)"
	remove_target
	unload nvme_rdma nvme_rdma_pi nvmet_rdma nvmet_rdma_pi
done
