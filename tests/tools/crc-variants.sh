#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# Each x86 variant of crc_copy passes the property tests on its own. The test counts as skipped if this
# CPU lacks one. `make test-install T=arm64` runs the same tests on PMULL, under QEMU.
# vm: none

set -euo pipefail

status=0
for case in sse:pclmulqdq avx:avx avx2:vpclmulqdq 'avx512:avx512bw vpclmulqdq'; do
	for flag in ${case#*:}; do
		grep -qw "$flag" /proc/cpuinfo || { echo "${case%:*} is skipped, since this CPU lacks $flag" && status=77 && continue 2; }
	done
	VARIANT=${case%:*} scripts/cargo test --quiet --package crc_copy --test variants 2>&1 | grep -E '^test result|SEED=|panicked|^error'
done
exit $status
