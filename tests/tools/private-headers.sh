#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# A driver whose private headers lay a structure out otherwise than the kernel does is refused and removed.
# vm: none

set -euo pipefail

[[ -z ${NVME_RDMA_PI_KSRC:-} ]] || { echo "a kernel that is built from KSRC has the right headers" && exit 77; }
kernel=$(scripts/make/kernel debian)
built=$(scripts/make/modules debian)
built=${built%/stage-*} work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# The driver alone is compiled, from the patched source that the real build has used.
mkdir -p "$work/drivers/nvme/host"
cp "$built"/drivers/nvme/host/{rdma.c,*.h} "$work/drivers/nvme/host"
cp "$built/nvme-rdma.ko" "$work"
echo "ccflags-y := -I$PWD/include -DCONFIG_NVME_RDMA_PI_MODULE -DRDMA_PI_DIGEST='\"test\"'" >"$work/Kbuild"
check() { make -s -C "$kernel/build" M="$work" drivers/nvme/host/rdma.o && scripts/make/check-layouts "$kernel/build" "$work"; }

check
sed -i 's/^struct nvme_ns {$/&\n\tlong added;/' "$work/drivers/nvme/host/nvme.h"
output=$(check 2>&1) && exit 1
[[ $output == *'these differ: nvme_ns' && ! -e $work/nvme-rdma.ko ]] || { echo "$output" && exit 1; }
