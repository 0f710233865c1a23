#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# A reconnect fails on one I/O queue while the other already carries reads. Those reads
# end well in a later attempt, and none of their MRs is lost.
# vm: --append nvme_core.multipath=N

# shellcheck source=tests/lib/test.sh
. "$(dirname "$0")/../lib/test.sh"

# A read of this disk is nearly always in flight. A target without PI takes no MR.
modprobe null_blk nr_devices=1 gb=1 irqmode=2 completion_nsec=200000000
serve
add_namespace lab 1 /dev/nullb0
modprobe nvme_rdma_pi mr_pools=eager
ctrl=$(connect --nr-io-queues 2 --queue-size 16 --reconnect-delay 1 --ctrl-loss-tmo -1)
disk=$(disk "$ctrl" 1)
needed=$(count_mrs)

withdraw lab
wait_state "$ctrl" connecting
readers=()
for cpu in 0 1; do
	taskset -c $cpu dd if="$disk" of=/dev/null bs=64k count=20 iflag=direct status=none &
	readers+=($!)
done

# One queue is refused its last MR. The other goes live while the first slowly destroys the rest.
set_param rxe_pi mr_limit $((needed - 1))
set_param rxe_pi cmd_delay_us 20000
publish lab
wait_for pi_above "$ctrl" alloc_failures 1
set_param rxe_pi cmd_delay_us 0
set_param rxe_pi mr_limit 0

wait "${readers[0]}"
wait "${readers[1]}"
wait_state "$ctrl" live
disconnect "$ctrl"
wait_for has_mrs 0
remove_target
unload null_blk
