#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# With each allocation of memory failing in turn, a controller under I/O comes
# back when its target does.
# vm: --cpus 1 --append nvme_core.multipath=N --append ib_core.force_mr=1
# soak

# shellcheck source=tests/lib/test.sh
. "$(dirname "$0")/../lib/test.sh"

lose_target() {
	withdraw lab
	wait_state "$CTRL" connecting
	with_parked_write "$disk" publish lab
}

serve_for_sweep
connect_for_sweep
disk=$(disk "$CTRL" 2)
aim_faults nvme_rdma rdma_rxe
sweep reconnect "$(size 67 1)" 200 lose_target
verify "$disk" --size=1M
