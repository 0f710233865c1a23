#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# Random operations do not disturb verifying I/O, plain or with PI.
# vm: --threads multi --iops 8 --append ib_core.force_mr=1
# soak only

# shellcheck source=tests/lib/test.sh
. "$(dirname "$0")/../lib/test.sh"

export TARGET_PI=1
serve 1 2
add_link 1
publish lab 1
modprobe nvme-rdma
options=nr_io_queues=2,queue_size=16,reconnect_delay=1,duplicate_connect
# This path is reset, but never taken away.
connect_directly $options
anchor=$CTRL
round_robin
disks=("$(disk "$anchor" 1)" "$(disk "$anchor" 2)")
start_storm_load "${disks[@]}"
extra=$NVMET/subsystems/$NQN_PREFIX:lab/namespaces/3
add_namespace lab 3

op_connect() {
	pick_controller
	((${#ctrls[@]} >= 4)) || LINK=$((RANDOM % 2)) connect_directly $options
}
op_delete() { delete_any_but "$anchor"; }
op_reset() {
	pick_controller
	echo 1 >"/sys/class/nvme/$picked/reset_controller"
}
op_namespace() { echo $((1 - $(<"$extra/enable"))) >"$extra/enable"; }
op_parameter() {
	pick mr_pools={eager,on_demand} mr_reserve={1,2,40} mr_idle_ms={0,1,200} pi_rules=\*={auto,require} \
		pi_engine={offload,software} cmd_delay_us={0,300}
	local module=nvme_rdma_pi
	[[ $picked == pi_rules* ]] || ((RANDOM % 2)) || module=nvmet_rdma_pi
	[[ $picked != cmd* ]] || module=rxe_pi
	set_param $module "${picked%%=*}" "${picked#*=}"
}
op_link() {
	rdma link delete rxe1
	withdraw lab 1
	add_link 1
	publish lab 1
}
op_tune() {
	pick_controller
	echo $((1 + RANDOM % 20)) >"/sys/class/nvme/$picked/pi/mr_reserve"
}
op_read() { nvme-rdma-pi status --json >/dev/null; }

# sysfs is also read all the while.
while :; do
	for file in /sys/class/nvme/*/pi/*_mrs /sys/module/nvme_rdma_pi/parameters/pi_rules; do
		read -r _ 2>/dev/null <"$file" || true
		read -rt 0.2 -u "$SILENCE" || true
	done
done &
reader=$!

count=$(size 20 1000)
for ((n = 0; n < count; n++)); do
	pick connect{,} delete reset namespace parameter{,} link tune read
	run_operation "$n" "$picked"
done
kill "$reader"
stop_storm_load "${disks[@]}"
count_operations
