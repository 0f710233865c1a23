#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# The KUnit suites pass.

# shellcheck source=tests/lib/test.sh
. "$(dirname "$0")/../lib/test.sh"

kunit_module nvme_rdma_pi
add_link
# These two have tests of their own.
kunit_module rxe_pi_test 'rxe_pi_patterns|rxe_pi_stale_key'
refuses 'is missing' kunit_suite no_such_suite
