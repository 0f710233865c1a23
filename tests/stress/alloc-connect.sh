#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# With each allocation of memory failing in turn, a connect works or fails cleanly.
# vm: --cpus 1 --append nvme_core.multipath=N --append ib_core.force_mr=1
# soak

# shellcheck source=tests/lib/test.sh
. "$(dirname "$0")/../lib/test.sh"

try_connect() { ! connect_for_sweep 2>/dev/null || echo 1 >"/sys/class/nvme/$CTRL/delete_controller"; }

serve_for_sweep
# Soft-RoCE's own allocations stand for the device's, which alloc-mrs.sh fails.
aim_faults nvme_rdma rdma_rxe
sweep connect "$(size 67 1)" 300 try_connect
expect "the host's MRs" "$(host_mrs)" 0
connect_for_sweep
verify "$(disk "$CTRL" 2)" --size=1M
