#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# The demo runs on Debian's kernel, and prints the counts that the README shows.
# vm: --kernel debian

# shellcheck source=tests/lib/test.sh
. "$(dirname "$0")/../lib/test.sh"

/src/scripts/guest/demo >/tmp/demo
grep -q verified /tmp/table
expect "what the README lacks" "$(grep -vxFf /src/README.md /tmp/table || true)" ''
