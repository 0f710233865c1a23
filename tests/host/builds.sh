#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# A driver from another build than its module refuses to load, and the log says why.

# shellcheck source=tests/lib/test.sh
. "$(dirname "$0")/../lib/test.sh"

modprobe -a nvme-fabrics nvmet rdma_cm ib_uverbs udp_tunnel
updates=/lib/modules/$(uname -r)/updates
build=$(cat "$(realpath "$updates")"/../../../../../drivers/digest)

for pair in nvme-rdma:nvme_rdma_pi nvmet-rdma:nvmet_rdma_pi rdma_rxe:rxe_pi; do
	driver=${pair%:*} module=${pair#*:}
	modprobe "$module"
	LC_ALL=C sed "s/$build/000000000000/" "$updates/$driver.ko" >/tmp/other.ko
	refuses 'Invalid module format' insmod /tmp/other.ko
	expect_log "$module: refusing $driver from build 000000000000, since this module is from build $build"
	insmod "$updates/$driver.ko"
done
