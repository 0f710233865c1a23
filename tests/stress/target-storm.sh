#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# The target loses nothing when, with commands in flight and waiting for MRs, a namespace
# is disabled, its host vanishes, or its driver is unloaded.
# vm: --threads multi --append ib_core.force_mr=1
# soak

# shellcheck source=tests/lib/test.sh
. "$(dirname "$0")/../lib/test.sh"

export TARGET_PI=1
offer_two_links
serve 2
namespace=$NVMET/subsystems/$NQN_PREFIX:lab/namespaces/2

# Leaves more commands at the target than it has MRs for, since the device is slow to make them.
get_busy() {
	local waits
	set_param nvme_rdma_pi mr_reserve 32
	ctrl=$(connect --host-traddr "$(link_address 1)" --queue-size 32 --keep-alive-tmo 3)
	disk=$(disk "$ctrl" 2)
	waits=$(target_counter waits)
	set_param rxe_pi cmd_delay_us 200000
	PASS=1M start_load "$disk" --iodepth=32 --size=1M
	wait_for target_has_waited "$waits"
	set_param rxe_pi cmd_delay_us 0
}
target_has_waited() { (($(target_counter waits) > $1)); }
has_no_mrs() { [[ $(mrs_of nvmet_rdma) == 0 ]]; }
modprobe nvme-rdma

for ((round = 0; round < $(size 1 10); round++)); do
	get_busy
	echo 0 >"$namespace/enable"
	echo 1 >"$namespace/enable"
	abandon_load
	verify "$(disk "$ctrl" 2)" --size=256k
	disconnect "$ctrl"

	# No packet arrives any more, and only the keep-alive timer tells the target.
	get_busy
	tc qdisc add dev lab1 root netem loss 100%
	wait_for has_no_mrs
	tc qdisc del dev lab1 root
	wait_state "$ctrl" live
	stop_load
	disconnect "$ctrl"

	get_busy
	withdraw lab
	unload nvmet_rdma nvmet_rdma_pi
	has_no_mrs
	modprobe nvmet-rdma
	publish lab
	stop_load
	disconnect "$ctrl"
done
