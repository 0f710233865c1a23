#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# Under a strict rule a path without PI carries nothing, and the disk works while another has PI.

# shellcheck source=tests/lib/test.sh
. "$(dirname "$0")/../lib/test.sh"

export TARGET_PI=1
serve 2
add_link 1
TARGET_PI=0 publish lab 1
modprobe nvme_rdma_pi 'pi_rules=*=strict'

plain=$(LINK=1 connect)
disk=$(disk "$plain" 2)
refuses 'error reading' read_block "$disk"
good=$(connect)
disk "$good" 2 >/dev/null
wait_for read_block "$disk" 2>/dev/null

echo 1 >$TRACING/events/nvmet/nvmet_req_init/enable
for policy in numa round-robin queue-depth; do
	write_all $policy /sys/class/nvme-subsystem/*/iopolicy
	PASS=1M start_load "$disk" --size=1M
	reset_controller "$plain"
	reset_controller "$good"
	stop_load
done
echo 0 >$TRACING/events/nvmet/nvmet_req_init/enable
grep -q 'nvme_cmd_write' $TRACING/trace
expect "the commands that reached the target without checks" "$(grep -cE 'nvme_cmd_(read|write), .*ctrl=0x0,' $TRACING/trace || true)" 0
expect_pi "$plain" blocked_nsids=2

# Without the other path, I/O fails and does not wait.
disconnect "$good"
refuses 'error reading' read_block "$disk"
