#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# The patches fit Debian's kernel of each older series, and the modules build and link there.
# `make test-install T=older-kernels` boots those kernels.
# vm: none

# shellcheck source=scripts/lib.sh
. scripts/lib.sh

skip() { echo "NO OLDER SERIES WAS TESTED: $*" && exit 77; }

[[ -z ${NVME_RDMA_PI_KSRC:-} ]] || skip "KSRC names the only kernel to test"
mapfile -t older < <(printf '%s\n' "${SUPPORTED[@]}" | sed "0,/^$(scripts/make/kernel series)$/d")
((${#older[@]})) || skip "this is the oldest supported series"
for series in "${older[@]}"; do
	export LINUX=$series
	if ! output=$(scripts/make/modules debian 2>&1); then
		[[ $output != *'the archive offers no'* ]] || skip "$output"
		die "$output"
	fi
	echo "built for ${output##*/}"
done
