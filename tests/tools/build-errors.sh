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

refuses 'not a built kernel tree'
touch "$tree/.config"
refuses 'without Rust'
echo CONFIG_RUST=y >>"$tree/.config"
refuses CONFIG_NVME_RDMA=m
echo CONFIG_NVME_RDMA=m >>"$tree/.config"
refuses 'lacks the Rust metadata'
install -D /dev/null "$tree/rust/libkernel.rmeta"
refuses "lacks the drivers' source"
(cd "$source" && cp -r --parents -t "$tree" Makefile drivers/nvme/{host,target} drivers/infiniband/sw/rxe)
sed -i s/pi_capable/can_offload/ "$tree/drivers/nvme/host/rdma.c"
refuses 'does not fit'
