#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# A device that refuses integrity MRs serves PI I/O by software, at both ends.

# shellcheck source=tests/lib/test.sh
. "$(dirname "$0")/../lib/test.sh"

modprobe rxe_pi refuse_integrity=Y
modprobe nvme_rdma_pi 'pi_rules=*=require'
TARGET_PI=1 serve 2
ctrl=$(connect)
disk=$(disk "$ctrl" 2)
verify "$disk" "$(all_sizes "$disk")" --size=2M
expect_good_tuples 2
expect_pi "$ctrl" state=active integrity_mrs=0 starved=0
expect "the integrity MRs" "$(rxe_counter integrity_mrs)" 0

# It is not a shortage, and the log does not call it one.
expect "the warnings" "$(log_lines "nvme_rdma_pi: $ctrl: the device failed to make an MR .*software takes over")" 1
expect "the other troubles" "$(log_lines 'gives no more|I/O [Ee]rror|error recovery')" 0

set_param rxe_pi refuse_integrity N
wait_for is_offloaded "$disk"
disconnect "$ctrl"

# Only eager pools make the connect fail.
set_param rxe_pi refuse_integrity Y
set_param nvme_rdma_pi mr_pools eager
refuses 'could not add' connect
