#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# With pi_engine=offload on a device without, PI is switched off on each port and not only on the
# first. A stock host's PRACT writes get the right reference tags.
# vm: --kernel debian

# shellcheck source=tests/lib/test.sh
. "$(dirname "$0")/../lib/test.sh"

modprobe -a nvme-fabrics rdma_cm
load_stock nvme-rdma
modprobe rxe_pi handover=N
modprobe nvmet_rdma_pi pi_engine=offload
export TARGET_PI=1
serve 2
ctrl=$(connect)

second=$NVMET/ports/2
mkdir "$second"
for setting in addr_trtype=rdma addr_adrfam=ipv4 "addr_traddr=$(link_address 0)" addr_trsvcid=4421 param_pi_enable=1; do
	echo "${setting#*=}" >"$second/${setting%=*}"
done
publish lab 1
disconnect "$(connect -s 4421)"
expect_file "$second/param_pi_enable" 0
remove_target
remove_links

# The host is on a link without offload, and so leaves the tuples to the target.
HANDOVER=N offer_two_links
set_param nvmet_rdma_pi mr_pools eager
serve 2
ctrl=$(connect --host-traddr "$(link_address 1)" --nr-io-queues 1 --queue-size 16)
verify "$(disk "$ctrl" 2)" --size=1M
expect_good_tuples 2
