#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# Controllers lose their target and get it back, under verifying I/O.
# vm: --threads multi --iops 8 --append ib_core.force_mr=1
# soak only

# shellcheck source=tests/lib/test.sh
. "$(dirname "$0")/../lib/test.sh"

count=$(size 2 24) rounds=$(size 2 20)
add_link
modprobe nvme-rdma
ctrls=() disks=()
# Half of the subsystems share the plain namespace, and half the one with PI.
for ((n = 0; n < count; n++)); do
	nsid=$((n % 2 + 1))
	TARGET_PI=$((n % 2)) add_subsystem "s$n"
	add_namespace "s$n" $nsid
	TARGET_PI=1 publish "s$n"
	SUBSYSTEM=s$n connect_directly nr_io_queues=1,queue_size=16,reconnect_delay=1,ctrl_loss_tmo=-1
	ctrls+=("$CTRL")
	disk=$(disk "$CTRL" $nsid)
	disks+=("$disk")
done
start_storm_load "${disks[@]}"

for ((round = 1; round <= rounds; round++)); do
	echo "<4>round $round" >/dev/kmsg
	rm "$NVMET"/ports/1/subsystems/*
	for ctrl in "${ctrls[@]}"; do
		wait_state "$ctrl" connecting
	done
	sleep "0.$((RANDOM % 10))"
	ln -s "$NVMET"/subsystems/* "$NVMET/ports/1/subsystems/"
	for ctrl in "${ctrls[@]}"; do
		wait_state "$ctrl" live
	done
	sleep "0.$((RANDOM % 10))"
done
stop_storm_load "${disks[@]}"
echo "$((count * rounds)) reconnects"
