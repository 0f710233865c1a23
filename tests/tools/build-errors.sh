#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# `make KDIR=` gives a one-line reason for a tree that it cannot build for.
# vm: none

set -euo pipefail
source=$(scripts/make/kernel source)
tree=$(mktemp -d)

refuses() {
	local output
	output=$(make KDIR="$tree" MO="$tree/out" 2>&1 | grep -v '^make: ' || true)
	[[ $output == *"$1"* && $output != *$'\n'* && ! -e $tree/out ]] || {
		echo "expected one line with '$1', got: $output"
		exit 1
	}
}

configure() { printf '%s\n' "$@" >>"$tree/.config"; }

refuses 'not a built kernel tree'
configure CONFIG_X86_64=y
refuses CONFIG_NVME_RDMA=m
configure CONFIG_NVME_RDMA=m
for option in RANDSTRUCT CFI CFI_CLANG LTO; do
	configure "CONFIG_$option=y"
	refuses "has CONFIG_${option%_CLANG}"
	sed -i '$d' "$tree/.config"
done
refuses "lacks the drivers' source"
(cd "$source" && cp -r --parents -t "$tree" Makefile drivers/nvme/{host,target} drivers/infiniband/sw/rxe)
configure '# Linux/x86 6.12.1 Kernel Configuration'
refuses 'but the kernel in '"$tree"' is 6.12.1'
# shellcheck disable=SC2016 # The $ is sed's.
grep -h '^# Linux/' "$(scripts/make/kernel debian)/build/.config" | sed -i '$r /dev/stdin' "$tree/.config"
sed -i '/ 6.12.1 /d' "$tree/.config"
sed -i s/pi_capable/can_offload/ "$tree/drivers/nvme/host/rdma.c"
refuses 'does not fit'
