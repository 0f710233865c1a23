#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# In a kernel tree the code builds as modules that do the main job. With its
# options off the three drivers have no trace of it, and work as the stock ones.

# shellcheck source=tests/lib/install.sh
. tests/lib/install.sh

[[ -n ${NVME_RDMA_PI_ROOT:-} ]] || exec scripts/in-root unshare --map-root-user --mount bash "$0"
source=$(scripts/make/kernel source) out=$(scripts/make/kernel test)/build
enter_patched_linux
rm -rf .git ../modules
cp -a "$out" ../modules
# Copies in the places of the test kernel's two trees save building it again.
mount --bind . "$source"
mount --bind ../modules "$out"

# build m|n
build() {
	scripts/config --file "$out/.config" --set-val NVME_RDMA_PI "$1" --set-val RDMA_RXE_PI "$1" \
		--set-val NVME_TARGET_RDMA_PI "$1"
	make -s -C "$source" -j"$(nproc)" O="$out" CC=gcc olddefconfig modules
	install -D -t "$job/$1" "${drivers[@]}"
}
job=$(mktemp -d)
drivers=("$out"/drivers/{nvme/host/nvme-rdma,nvme/target/nvmet-rdma,infiniband/sw/rxe/rdma_rxe}.ko)

build m
expect "the drivers that need our modules" "$(modinfo -F depends "${drivers[@]}" | grep -cE 'nvmet?_rdma_pi|rxe_pi')" 3
cp "$out"/drivers/infiniband/pi/{nvme_rdma_pi,nvmet_rdma_pi,rxe_pi}.ko "$job/m"

build n
expect "the traces of it" "$(nm --undefined-only "${drivers[@]}" | grep -E 'nvmet?_rdma_pi|rxe_pi_' || true)" ''

cd "$TOP"
umount --lazy "$source" "$out"
cat >"$job/job" <<'END'
. /src/tests/lib/test.sh
modprobe -a nvme-fabrics rdma_cm ib_uverbs udp_tunnel nvme nvmet

# check MRS: two queues of 128 hold that many on the host.
check() {
	TARGET_PI=1 serve 2
	ctrl=$(connect)
	expect "the host's MRs" "$(host_mrs)" "$1"
	verify "$(disk "$ctrl" 2)" --size=1M
	remove_target
	remove_links
	unload nvme_rdma nvme_rdma_pi nvmet_rdma nvmet_rdma_pi
}

insmod /job/m/rxe_pi.ko
insmod /job/m/rdma_rxe.ko
insmod /job/m/nvmet_rdma_pi.ko
insmod /job/m/nvmet-rdma.ko
insmod /job/m/nvme_rdma_pi.ko mr_pools=eager
insmod /job/m/nvme-rdma.ko pi_enable=0
check 288

insmod /job/n/nvmet-rdma.ko
insmod /job/n/nvme-rdma.ko pi_enable=0
expect_log "unknown parameter 'pi_enable' ignored"
check 544

unload rdma_rxe rxe_pi
insmod /job/n/rdma_rxe.ko
insmod /job/n/nvmet-rdma.ko
insmod /job/n/nvme-rdma.ko
check 288
END
scripts/vm --timeout 400 "$job/job"
