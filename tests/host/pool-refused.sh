#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# A device that refuses integrity MRs: plain I/O works, and PI I/O fails in time.

# shellcheck source=tests/lib/test.sh
. "$(dirname "$0")/../lib/test.sh"

TARGET_PI=1 serve 1
ctrl=$(connect)
plain=$(disk "$ctrl" 1)

# The target has made its own by now.
set_param rxe_pi refuse_integrity Y
add_namespace lab 2
protected=$(disk "$ctrl" 2)
refuses 'Link has been severed' timeout 25 dd if="$protected" of=/dev/null iflag=direct bs=4k count=1
expect_pi "$ctrl" state=active integrity_mrs=0
expect "the errors" "$(log_lines "nvme_rdma_pi: $ctrl: .*no integrity MR.*pi_rules")" 1
verify "$plain" --size=1M

set_param rxe_pi refuse_integrity N
wait_for pi_above "$ctrl" integrity_mrs 3
verify "$protected" --size=1M
remove_target

# With no PI on the target, a connect works where eager pools break it.
add_subsystem lab
add_namespace lab 1
publish lab
set_param rxe_pi refuse_integrity Y
ctrl=$(connect)
verify "$(disk "$ctrl" 1)" --size=1M
disconnect "$ctrl"
set_param nvme_rdma_pi mr_pools eager
refuses 'could not add' connect
