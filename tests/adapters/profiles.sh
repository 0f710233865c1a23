#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# A link reports and enforces the limits of each adapter, and both ends work within them.
# soak

# shellcheck source=tests/lib/test.sh
. "$(dirname "$0")/../lib/test.sh"

# The name, its errno for a shortage, its engine, and its largest request in KiB.
for case in 'mlx5 12|11 offload 1024' 'bnxt_re 5 software 1024' 'qedr 22 software 1024' \
	'irdma 12 software 1024' 'cxgb4 12 software 508'; do
	read -r adapter error engine longest <<<"$case"
	echo "as $adapter"
	clear_log
	add_adapter "$adapter"
	# Of those that other tests leave, only these differ in ways that matter to the job.
	[[ -z ${SOAK:-} && $adapter != irdma ]] || main_job
	[[ -z ${SOAK:-} && $error == 12* ]] || shortage_job "$error"

	serve 1
	ctrl=$(connect --nr-io-queues 1 --queue-size 32)
	disk=$(disk "$ctrl" 1)
	expect_pi "$ctrl" "engine=$engine"
	expect_file "/sys/block/${disk##*/}/queue/max_hw_sectors_kb" "$longest"
	# Only on mlx5 does a long write make the target want plain MRs.
	verify "$disk" --bs=64k --bsrange=64k-64k --size=1M
	expect "whether the target has MRs" $(($(mrs_of nvmet_rdma) > 0)) "$([[ $adapter == mlx5 ]] && echo 1 || echo 0)"
	remove_target

	[[ -z ${SOAK:-} ]] || selftest_job
	remove_links
done
refuses 'Invalid argument' set_param rxe_pi adapter mlx4
expect_log 'rxe_pi: adapter must be rxe, mlx5, '
