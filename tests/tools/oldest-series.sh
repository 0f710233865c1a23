#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# Host and target work on Debian 13's own kernel, which has no Rust. `make test-install T=older-kernels`
# runs the other tests there.
# vm: none

set -euo pipefail

[[ -z ${NVME_RDMA_PI_KSRC:-} ]] || { echo "KSRC names the only kernel to test" && exit 77; }
oldest=$(grep -xE '[0-9.]+' scripts/config/series | tail -n 1)
# This run's own last line must be the only one that counts tests.
# shellcheck disable=SC2266 # This is a pipe, and scripts/test is not the command test.
LINUX=$oldest scripts/test defaults no-failover-profile single-path-profile | sed '/^$/d; s/ passed, / ok and /'
