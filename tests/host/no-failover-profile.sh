#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# Where a read with tuples cannot fail over, a multipath disk gets no profile, whatever pi_engine asks.
# The log says so, the disk is protected all the same, and a TCP path can take over under load.
# vm: --kernel debian

# shellcheck source=tests/lib/test.sh
. "$(dirname "$0")/../lib/test.sh"

! can_clear_checks || skip 'this kernel can fail such a read over'
modprobe nvme_rdma_pi
set_param nvme_rdma_pi pi_engine any
TARGET_PI=1 serve 4
ctrl=$(connect)
disk=$(disk "$ctrl" 4)
wait_for logged 'protected but gets no integrity profile.*nvme_core.multipath=N'
expect_profile "$disk" none
expect_protected "$ctrl" 4

start_load "$disk"
publish_tcp lab
disk "$(connect_tcp)" 4 >/dev/null
disconnect "$ctrl"
stop_load
