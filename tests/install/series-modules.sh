#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# In a kernel tree the code builds as modules, and with its options off the two
# drivers have no trace of it.

# shellcheck source=tests/lib/install.sh
. tests/lib/install.sh

[[ -n ${NVME_RDMA_PI_ROOT:-} ]] || exec scripts/in-root unshare --map-root-user --mount bash "$0"
source=$(scripts/kernel source) out=$(scripts/kernel test)/build
enter_patched_linux
rm -rf .git ../modules
cp -a "$out" ../modules
# Copies in the places of the test kernel's two trees save building it again.
mount --bind . "$source"
mount --bind ../modules "$out"

# build m|n
build() {
	scripts/config --file "$out/.config" --set-val NVME_RDMA_PI "$1" --set-val RDMA_RXE_PI "$1"
	make -s -C "$source" -j"$(nproc)" O="$out" CC=gcc olddefconfig modules
}
drivers=("$out"/drivers/{nvme/host/nvme-rdma,infiniband/sw/rxe/rdma_rxe}.ko)

build m
expect "the drivers that need our modules" "$(modinfo -F depends "${drivers[@]}" | grep -cE 'nvme_rdma_pi|rxe_pi')" 2
modinfo -F parm "$out/drivers/infiniband/pi/nvme_rdma_pi.ko" | grep '^pi_rules:'

build n
expect "the traces of it" "$(grep -laE 'pi_enable|nvme_rdma_pi_(ctrl|queue|mr)|rxe_pi_' "${drivers[@]}" || true)" ''
