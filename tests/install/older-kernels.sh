#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# The end-to-end tests and the parity tester pass on Debian 13's own kernel, and a few tests on each series between.

# shellcheck source=tests/lib/install.sh
. tests/lib/install.sh

for series in "${SUPPORTED[@]:1:${#SUPPORTED[@]}-2}"; do
	LINUX=$series KERNEL=debian scripts/test demo pi-io software failover link-flaps
done
# virtme-ng cannot boot a kernel that has 9p as a module.
mapfile -t names < <(grep -Lx '# vm: --virtme' tests/{host,target,adapters,rxe-offload}/*.sh)
LINUX=${SUPPORTED[-1]} scripts/test "${names[@]}" 'tool-*' 'scrub-*' incident timers
LINUX=${SUPPORTED[-1]} scripts/parity --scenarios 20
