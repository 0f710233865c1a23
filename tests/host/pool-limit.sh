#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# When the device runs out of MRs, I/O goes on at less depth, and says so once.

# shellcheck source=tests/lib/test.sh
. "$(dirname "$0")/../lib/test.sh"

serve 1
ctrl=$(connect --nr-io-queues 1 --nr-poll-queues 1)
disk=$(disk "$ctrl" 1)

limit=$(($(count_mrs) + 5))
set_param rxe_pi mr_limit $limit
verify "$disk" --iodepth=64 --size=2M
expect_mrs $limit
expect_above "$ctrl" alloc_failures 1

# The poll queue gets by on its reserve.
verify "$disk" --ioengine=io_uring --hipri --iodepth=16 --bsrange=8k-8k --size=512k
expect_pi "$ctrl" starved=1
expect "the warnings" "$(log_lines "nvme_rdma_pi: $ctrl: .*gives no more .*mr_idle_ms")" 1
expect "the other troubles" "$(log_lines 'I/O [Ee]rror|Failed to map|error recovery')" 0

set_param rxe_pi mr_limit 0
start_load "$disk" --iodepth=64
wait_for pi_above "$ctrl" plain_mrs 16
stop_load
wait_pi "$ctrl" starved 0
disconnect "$ctrl"

# A connect that runs out partway leaves nothing, wherever that is.
set_param nvme_rdma_pi mr_pools eager
for limit in 20 100 300 543; do
	set_param rxe_pi mr_limit $limit
	refuses 'could not add' connect
	expect_mrs 0
done
set_param rxe_pi mr_limit 544
connect >/dev/null
