#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# The demo, PI and failover work on Debian's kernel of each older series.

# shellcheck source=tests/lib/install.sh
. tests/lib/install.sh

for series in "${SUPPORTED[@]:1}"; do
	LINUX=$series KERNEL=debian scripts/test demo pi-io software failover link-flaps
done
