#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# Removing the link under a busy controller deletes it, with all of its MRs.

# shellcheck source=tests/lib/test.sh
. "$(dirname "$0")/../lib/test.sh"

serve 1
modprobe nvme-rdma
ctrl=$(connect)
disk=$(disk "$ctrl" 1)
start_load "$disk"

# The RDMA core and rxe both warn if the device goes with an MR still on it.
rdma link delete rxe0
[[ ! -e /sys/class/nvme/$ctrl && ! -e /sys/kernel/debug/rxe_pi/rxe0 ]]
abandon_load

withdraw lab
add_link
publish lab
ctrl=$(connect)
verify "$(disk "$ctrl" 1)"
