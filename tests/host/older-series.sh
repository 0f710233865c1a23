#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# The demo, PI and failover also work on Debian's kernel of each older series.
# vm: none

# shellcheck source=scripts/lib.sh
. scripts/lib.sh

skip() { echo "$*" && exit 77; }

[[ -z ${NVME_RDMA_PI_KSRC:-} ]] || skip "KSRC names the only kernel to test"
mapfile -t older < <(printf '%s\n' "${SUPPORTED[@]}" | sed "0,/^$(scripts/make/kernel series)$/d")
((${#older[@]})) || skip "this is the oldest supported series"
for series in "${older[@]}"; do
	export LINUX=$series
	if ! output=$(scripts/make/kernel source 2>&1); then
		[[ $output != *'the archive offers no'* ]] || skip "$output"
		die "$output"
	fi
	KERNEL=debian scripts/test demo pi-io software failover
done
