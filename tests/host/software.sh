#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# With no offload anywhere, pi_engine=any protects every format, with the stock rdma_rxe.
# vm: --kernel debian

# shellcheck source=tests/lib/test.sh
. "$(dirname "$0")/../lib/test.sh"

needs_profiles
modprobe -a ib_uverbs udp_tunnel ip6_udp_tunnel
load_stock rdma_rxe
modprobe nvmet_rdma_pi pi_engine=any
TARGET_PI=1 serve 2 3 4

# Left to the offload it is not protected, and the log says what would change that.
modprobe nvme_rdma_pi pi_engine=offload
ctrl=$(connect)
wait_for logged "$ctrl: .* is served unprotected.*no integrity handover.*pi_engine=auto"
expect_pi "$ctrl" state=off engine=none
disconnect "$ctrl"

set_param nvme_rdma_pi pi_engine any
ctrl=$(connect --nr-poll-queues 1)
verify_pi_namespaces "$ctrl"
expect_pi "$ctrl" state=active engine=software integrity_mrs=0
disk=$(disk "$ctrl" 4)
verify "$disk" --ioengine=io_uring --hipri --size=1M

# Above a partition the block layer numbers the reference tags differently.
printf '%s\n' n p 1 100 2099 w | busybox fdisk -u -b 4096 "$disk" &>/dev/null
wait_for test -b "${disk}p1"
verify "${disk}p1" --size=1M
expect_good_tuples 4

set_checks "$ctrl" 0
verify_pi_namespaces "$ctrl"
for nsid in 2 3 4; do
	expect_good_tuples $nsid
done
set_checks "$ctrl" 1
damage_block 2 5
refuses 'error reading' read_block "$(disk "$ctrl" 2)" 5
remove_target
remove_links
unload rdma_rxe
