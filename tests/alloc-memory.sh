#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# With each allocation of memory failing in turn, a connect fails cleanly or
# works, and a controller under I/O comes back from a reset or a lost target.
# vm: --append nvme_core.multipath=N
# soak

# shellcheck source=tests/lib/test.sh
. "$(dirname "$0")/lib/test.sh"

TARGET_PI=1 serve 1 2
modprobe nvme-rdma
options=nr_io_queues=2,queue_size=16,reconnect_delay=1,ctrl_loss_tmo=-1
head -c 64k /dev/urandom >/tmp/data

# round_trip NSID
round_trip() {
	local disk
	disk=$(disk "$CTRL" "$1")
	dd if=/tmp/data of="$disk" bs=16k oflag=direct status=none
	dd if="$disk" bs=16k count=4 iflag=direct status=none | cmp - /tmp/data
}
try_connect() { ! connect_directly $options 2>/dev/null || echo 1 >"/sys/class/nvme/$CTRL/delete_controller"; }
is_back() { holds "/sys/class/nvme/$CTRL/state" live; }
# The write is parked until the first queue is live.
with_parked_io() { dd if=/tmp/data of="$disk" bs=64k oflag=direct status=none & "$@"; wait_for is_back; wait $!; }
reset() { echo 1 2>/dev/null >"/sys/class/nvme/$CTRL/reset_controller" || true; }
lose_target() { withdraw lab; wait_state "$CTRL" connecting; with_parked_io publish lab; }

# Soft-RoCE's own allocations stand for the device's, which alloc-mrs.sh fails.
aim_faults nvme_rdma rdma_rxe
sweep connect "$(size 67 1)" try_connect
connect_directly $options
disk=$(disk "$CTRL" 2)
sweep reset "$(size 59 1)" with_parked_io reset
sweep reconnect "$(size 101 1)" lose_target
verify "$disk" --size=1M

# Growth and arming, in the pools' workers.
enable_pi_namespace() { echo "$1" >"$NVMET/subsystems/$NQN_PREFIX:lab/namespaces/2/enable"; }
from_cold() {
	echo 1 >"/sys/class/nvme/$CTRL/delete_controller"
	failslab probability=0
	enable_pi_namespace 0
	connect_directly $options
	disk "$CTRL" 1 >/dev/null
	failslab probability=100
	enable_pi_namespace 1
	disk "$CTRL" 2 >/dev/null
	wait_pi "$CTRL" integrity_mrs 4
	fio --name=burst --filename="$(disk "$CTRL" 1)" --direct=1 --ioengine=libaio --iodepth=4 --iodepth_batch=4 \
		--size=16k --cpus_allowed=0 >/dev/null
	round_trip 2
}
aim_faults nvme_rdma_pi
sweep 'arming and growth' "$(size 23 1)" from_cold
verify "$(disk "$CTRL" 2)" --size=1M
