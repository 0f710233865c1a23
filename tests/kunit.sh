#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# The KUnit suites pass.

# shellcheck source=tests/lib/test.sh
. "$(dirname "$0")/lib/test.sh"

kunit_module nvme_rdma_pi
add_link
kunit_module rxe_pi_test
refuses 'is missing' kunit_suite no_such_suite
