#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# dm-multipath goes on with its long requests when the target goes back to the stock driver, whose
# commands are shorter, and which has no PI for a wide drive.
# vm: --kernel debian --append nvme_core.multipath=N

# shellcheck source=tests/lib/test.sh
. "$(dirname "$0")/../lib/test.sh"

modprobe -a dm-multipath dm-round-robin
TARGET_PI=1 serve 1 2 5
ctrl=$(connect --nr-io-queues 1 --queue-size 16)
for nsid in 1 2 5; do
	disk=$(disk "$ctrl" $nsid)
	map_disk map$nsid "0 16384 multipath 1 queue_if_no_path 0 1 1 round-robin 0 1 1 $disk 1"
	round_trip /dev/mapper/map$nsid
done
swap_target stock
wait_pi "$ctrl" lost_nsids 5
sleep 2

echo 1 >$TRACING/events/nvmet/nvmet_req_init/enable
for nsid in 1 2 5; do
	round_trip /dev/mapper/map$nsid
	expect_data "$(backing_disk $nsid)"
done
longest=$(grep -oP 'nsid=1, .*nvme_cmd_write, .* len=\K[0-9]+' $TRACING/trace | sort -n | tail -n 1)
expect "the blocks of the longest plain write" $((longest + 1)) 256
expect "the requests that dm gave up" "$(log_lines 'over max size limit|Failing path')" 0
unmap_disk map1 map2 map5
