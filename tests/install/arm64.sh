#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# The modules compile for arm64. Its kernel is not built, so they are not linked to one.

# shellcheck source=tests/lib/install.sh
. tests/lib/install.sh

[[ -n ${NVME_RDMA_PI_ROOT:-} ]] || exec scripts/in-root bash "$0"
kernel=$(scripts/make/kernel arm64)
make -j"$(nproc)" KDIR="$kernel/build" MO=build/arm64 ARCH=arm64 CROSS_COMPILE=aarch64-linux-gnu- \
	KBUILD_MODPOST_WARN=1 KRUSTFLAGS=-Dwarnings KCFLAGS=-Werror
expect "the modules for arm64" "$(readelf -h build/arm64/*.ko | grep -c AArch64)" 6
