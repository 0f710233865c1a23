#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# A connect takes idle MRs back from a controller that has used the device up.

# shellcheck source=tests/lib/test.sh
. "$(dirname "$0")/../lib/test.sh"

serve 1
add_subsystem other
publish other
greedy=$(connect)
disk=$(disk "$greedy" 1)
limit=$(($(count_mrs) + 40))
set_param rxe_pi mr_limit $limit
burst "$disk"
expect_mrs $limit

other=$(SUBSYSTEM=other connect)
expect_pi "$other" plain_mrs=2
expect_mrs $limit
disconnect "$other"

# The same while the neighbour is busy.
PASS=4M start_load "$disk" --iodepth=128
wait_for has_mrs $limit
other=$(SUBSYSTEM=other connect)
stop_load
expect_pi "$other" plain_mrs=2

# A pool that the device has refused asks once more for what its load wanted, up to MAX_BACKOFF_MS later.
# That must be over, or the pool would grow into the room that the next connect leaves.
sleep 2

# No controller loses its own reserve.
set_param nvme_rdma_pi mr_reserve 30
SUBSYSTEM=other refuses 'could not add' connect --duplicate-connect
expect_pi "$greedy" plain_mrs=2
expect_pi "$other" plain_mrs=2
