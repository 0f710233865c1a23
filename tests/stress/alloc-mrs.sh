#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# With the device refusing each MR in turn, a connect leaves nothing behind, and
# a controller with parked I/O comes back once the device gives MRs again.
# vm: --append nvme_core.multipath=N
# soak

# shellcheck source=tests/lib/test.sh
. "$(dirname "$0")/../lib/test.sh"

# A target without PI takes no MR, so the limit counts the host's alone.
serve 1
modprobe nvme-rdma
options=nr_io_queues=2,queue_size=16,reconnect_delay=1,ctrl_loss_tmo=-1
head -c 64k /dev/urandom >/tmp/data
refusals=0 pools=4
[[ ${ENGINE:-} != software ]] || pools=2

set_param nvme_rdma_pi mr_pools eager
for ((limit = 1; limit < 32 + pools * 16; limit += $(size 23 1))); do
	set_param rxe_pi mr_limit $limit
	! connect_directly $options 2>/dev/null || die "a connect succeeded with $limit MRs"
	expect_mrs 0
	refusals=$((refusals + 1))
done
set_param nvme_rdma_pi mr_pools on_demand
for limit in 1 2 3; do
	set_param rxe_pi mr_limit $limit
	! connect_directly $options 2>/dev/null || die "a connect succeeded with $limit MRs"
	expect_mrs 0
done
set_param rxe_pi mr_limit 0

# Eager pools are made anew at each reconnect. The limit bites in the admin queue, in the
# first I/O queue, or in the second.
set_param nvme_rdma_pi mr_pools eager
connect_directly $options
disk=$(disk "$CTRL" 1)
for ((limit = $(size 31 1); limit < 32 + 2 * 16; limit += $(size 15 1))); do
	failures=$(pi "$CTRL" alloc_failures)
	set_param rxe_pi mr_limit $limit
	if ((limit % 4 < 2)); then
		withdraw lab
		publish lab
	else
		! echo 1 2>/dev/null >"/sys/class/nvme/$CTRL/reset_controller" || die "a reset succeeded with $limit MRs"
	fi
	wait_state "$CTRL" connecting
	writers=()
	for cpu in 0 1; do
		taskset -c $cpu dd if=/tmp/data of="$disk" bs=64k seek=$cpu oflag=direct status=none &
		writers+=($!)
	done
	wait_for pi_above "$CTRL" alloc_failures $((failures + 1))
	set_param rxe_pi mr_limit 0
	wait "${writers[0]}"
	wait "${writers[1]}"
	wait_state "$CTRL" live
	refusals=$((refusals + $(pi "$CTRL" alloc_failures) - failures))
done
verify "$disk" --size=1M
disconnect "$CTRL"

echo "$refusals MRs refused"
