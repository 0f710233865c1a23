#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# Over iWARP, with nothing configured, software protects every format at both ends.
# soak

# shellcheck source=tests/lib/test.sh
. "$(dirname "$0")/../lib/test.sh"

modinfo siw &>/dev/null || skip 'this kernel has no siw'
modprobe -a siw nvme_core
# A reset over siw sometimes waits for an admin command to time out; see lab.rst.
set_param nvme_core admin_timeout "$(size 15 60)"
trap 'set_param nvme_core admin_timeout 60' EXIT
add_interface 0
rdma link add siw0 type siw netdev lab0
main_job 1 2 3 4
(($(target_counter software_requests) > 0))

TARGET_PI=1 serve 2
ctrl=$(connect)
expect_pi "$ctrl" engine=software
selftest "$(disk "$ctrl" 2)"
expect "the checks skipped" "$(checks skip)" "offload:$ctrl"
