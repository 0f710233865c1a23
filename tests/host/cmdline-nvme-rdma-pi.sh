#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# nvme_rdma_pi.pi_enable=0 on the kernel's command line turns PI off.
# vm: --append nvme_rdma_pi.pi_enable=0

# shellcheck source=tests/lib/test.sh
. "$(dirname "$0")/../lib/test.sh"

expect_off_as_booted
