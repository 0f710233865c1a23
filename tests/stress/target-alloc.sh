#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# With each of the target's allocations failing in turn, a connect and its I/O work or
# fail cleanly, and with each MR refused in turn nothing is left.
# vm: --cpus 1 --append nvme_core.multipath=N --append ib_core.force_mr=1
# soak

# shellcheck source=tests/lib/test.sh
. "$(dirname "$0")/../lib/test.sh"

try_session() {
	connect_for_sweep 2>/dev/null || return 0
	# The host retries what the target fails, so I/O works if the disk has appeared.
	if disk=$(PATIENCE=3 wait_for find_disk "$CTRL" 2 2>/dev/null); then
		busybox dd if=/tmp/data of="$disk" bs=64k oflag=direct status=none
		busybox dd if="$disk" bs=64k count=1 iflag=direct status=none | cmp - /tmp/data
	fi
	echo 1 >"/sys/class/nvme/$CTRL/delete_controller"
}

serve_for_sweep
aim_faults nvmet_rdma_pi
sweep target "$(size 13 1)" 60 try_session
wait_for has_mrs 0

# Both ends need two MRs for the admin queue, and one for each of two others.
for ((limit = 1; limit < 8; limit += $(size 3 1))); do
	set_param rxe_pi mr_limit $limit
	! connect_for_sweep 2>/dev/null || die "a connect succeeded with $limit MRs"
	wait_for has_mrs 0
done
set_param rxe_pi mr_limit 0
connect_for_sweep
verify "$(disk "$CTRL" 2)" --size=1M
