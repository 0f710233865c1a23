#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# With each allocation of memory failing in turn, a controller under I/O comes
# back from a reset.
# vm: --cpus 1 --append nvme_core.multipath=N --append ib_core.force_mr=1
# soak

# shellcheck source=tests/lib/test.sh
. "$(dirname "$0")/../lib/test.sh"

reset() { echo 1 2>/dev/null >"/sys/class/nvme/$CTRL/reset_controller" || true; }

serve_for_sweep
connect_for_sweep
disk=$(disk "$CTRL" 2)
aim_faults nvme_rdma rdma_rxe
sweep reset "$(size 59 1)" 250 with_parked_write "$disk" reset
verify "$disk" --size=1M
