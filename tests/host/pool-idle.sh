#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# mr_idle_ms gives the surplus back, the pool grows again, and tracepoints tell.

# shellcheck source=tests/lib/test.sh
. "$(dirname "$0")/../lib/test.sh"

traced() { grep -qE "nvme_rdma_pi_$1: $ctrl: $2" $TRACING/trace; }

serve 1
modprobe nvme_rdma_pi mr_idle_ms=500 mr_reserve=3
trace_events
ctrl=$(connect)
disk=$(disk "$ctrl" 1)
traced decision 'state=ready reason=default'

for _ in 1 2; do
	: >$TRACING/trace
	verify "$disk" --iodepth=64 --size=2M
	traced grow 'qid=[12] pool=plain mrs=12 '
	wait_pi "$ctrl" plain_mrs 6
	wait_for has_mrs $((2 + 6))
	wait_for traced shrink 'qid=[12] pool=plain mrs=3 '
done
expect_quiet_log

set_param rxe_pi mr_limit 1
verify "$disk" --iodepth=16 --size=512k
traced wait 'qid=[12] pool=plain mrs=3 '
traced alloc_failure 'qid=[12] pool=plain mrs=3 error=-12'
echo 0 >$TRACING/events/nvme_rdma_pi/enable
