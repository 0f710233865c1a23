#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# Bursts on cold pools that fill slowly: from two namespaces at once, and polled.

# shellcheck source=tests/lib/test.sh
. "$(dirname "$0")/../lib/test.sh"

trace_events grow
TARGET_PI=1 serve 2 3
ctrl=$(connect --nr-io-queues 1 --nr-poll-queues 1)
first=$(disk "$ctrl" 2) second=$(disk "$ctrl" 3)
set_param rxe_pi cmd_delay_us 2000

# The whole depth goes in at once, since an emulated fio can be slower than the pools.
verify "$first" --iodepth=128 --iodepth_batch=128 --bsrange=4k-8k --size=2M &
verify "$second" --iodepth=128 --iodepth_batch=128 --bsrange=4k-8k --size=2M
wait $!
expect_above "$ctrl" waits 0
wait_for pi_above "$ctrl" integrity_mrs 32

# The poll queue has pools of its own.
verify "$first" --ioengine=io_uring --hipri --iodepth=64 --iodepth_batch=64 --bsrange=8k-8k --size=2M
wait_for grep -q "$ctrl: qid=2 pool=plain mrs=16 " $TRACING/trace

set_param rxe_pi cmd_delay_us 0
wait_for mrs_agree "$ctrl"
expect_pi "$ctrl" alloc_failures=0
expect_quiet_log
