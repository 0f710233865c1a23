#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# On a device that needs a plain MR for every transfer, a queue starts with its reserve,
# and commands wait for it while no more can be made.
# vm: --append ib_core.force_mr=1

# shellcheck source=tests/lib/test.sh
. "$(dirname "$0")/../lib/test.sh"

TARGET_PI=1 serve
modprobe nvme_rdma_pi mr_pools=eager
ctrl=$(connect --queue-size 32)
set_param rxe_pi mr_limit 1
# An I/O queue needs two for the longest command. The admin queue grows a little if the scan's commands overlap.
held=$(mrs_of nvmet_rdma)
((held >= 1 + 2 * 2 && held <= 1 + 2 * 2 + 6))

for nsid in 1 2; do
	add_namespace lab $nsid
	disk=$(disk "$ctrl" $nsid)
	verify "$disk" "$(all_sizes "$disk")" --size=2M
done
expect "the target's MRs" "$(mrs_of nvmet_rdma)" "$held"
(($(target_counter waits) > 0))
expect_good_tuples 2

set_param rxe_pi mr_limit 0
has_grown() { burst "$(disk "$ctrl" 1)" && (($(mrs_of nvmet_rdma) > 16)); }
wait_for has_grown
expect "the resets" "$(log_lines 'error recovery')" 0
