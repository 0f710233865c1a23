#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# The same with no patch in the host, the target or the RDMA core.
# vm: --kernel debian --stock
# soak only

# shellcheck source=tests/lib/test.sh
. "$(dirname "$0")/../lib/test.sh"

TARGET_PI=1 serve 2 3 4
ctrl=$(connect)
[[ ! -d /sys/module/nvme_rdma_pi ]]
verify_pi_namespaces "$ctrl"

# The stock driver gives every block of a PRACT write the first one's reference
# tag, so only Type 3's tuples can be checked on the medium.
set_checks "$ctrl" 0
verify_pi_namespaces "$ctrl"
expect_good_tuples 3
expect "the number of signature errors" "$(rxe_counter sig_errors)" 0

needs_unchecked_bios
set_checks "$ctrl" 1
expect_damage_caught "$ctrl"
