#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# With each allocation of memory failing in turn, a new PI namespace is served and
# pools grow for a burst.
# vm: --cpus 1 --append nvme_core.multipath=N --append ib_core.force_mr=1
# soak

# shellcheck source=tests/lib/test.sh
. "$(dirname "$0")/../lib/test.sh"

enable_pi_namespace() { echo "$1" >"$NVMET/subsystems/$NQN_PREFIX:lab/namespaces/2/enable"; }

from_cold() {
	local plain protected
	failslab probability=0
	echo 1 >"/sys/class/nvme/$CTRL/delete_controller"
	enable_pi_namespace 0
	connect_for_sweep
	plain=$(disk "$CTRL" 1)
	failslab probability=100
	enable_pi_namespace 1
	protected=$(disk "$CTRL" 2)
	fio --disk_util=0 --name=burst --filename="$plain" --direct=1 --ioengine=libaio --iodepth=4 --iodepth_batch=4 \
		--size=16k --cpus_allowed=0 >/dev/null
	dd if=/tmp/data of="$protected" bs=16k oflag=direct status=none
	dd if="$protected" bs=16k count=4 iflag=direct status=none | cmp - /tmp/data
}

serve_for_sweep
connect_for_sweep
aim_faults nvme_rdma_pi
sweep growth "$(size 3 1)" 9 from_cold
verify "$(disk "$CTRL" 2)" --size=1M
