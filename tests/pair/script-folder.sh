#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# A script for `scripts/vm --pair` may lie at the top of the checkout, which the guests also need as /src.
# vm: none

# shellcheck source=scripts/lib.sh
. scripts/lib.sh
# shellcheck source=tests/lib/expect.sh
. tests/lib/expect.sh

script=$(mktemp)
printf '%s\n' 'boot host' 'on host ls /src/Makefile /job/job' >"$script"

# The tests already run in the toolchain root, so this mount stands for `scripts/in-root --share`.
output=$(unshare --map-root-user --mount bash -c "mount --bind /src /job && scripts/vm --pair $script")
expect "the guest's listing" "$output" $'/job/job\n/src/Makefile'
