#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# The property tests of the crates that need no kernel pass on the host.
# vm: none

set -euo pipefail
scripts/cargo test --quiet 2>&1 | grep -E '^test result|SEED=|panicked|^error' | grep -v ' 0 passed; 0 failed'
