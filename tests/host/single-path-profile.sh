#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# Without the core's multipath a disk can have a profile on every kernel, by offload and by software.
# The target locates a block that its drive refuses.
# vm: --kernel debian --append nvme_core.multipath=N

# shellcheck source=tests/lib/test.sh
. "$(dirname "$0")/../lib/test.sh"

use_profiles
TARGET_PI=1 serve 2 3 4
for engine in any software; do
	set_param nvme_rdma_pi pi_engine $engine
	ctrl=$(connect)
	verify_pi_namespaces "$ctrl" --size=512k
	disconnect "$ctrl"
done

disk=$(disk "$(connect)" 4)
round_trip "$disk"
damage_block 4 21
refuses 'error reading' dd if="$disk" of=/dev/null bs=128k count=1 iflag=direct
expect_target_error 'nsid=4 block=21 check=guard'
