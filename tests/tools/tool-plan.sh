#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# nvme-rdma-pi plans the MRs that the RDMA core counts.
# vm: --kernel debian

# shellcheck source=tests/lib/test.sh
. "$(dirname "$0")/../lib/test.sh"

refuses 'no NVMe/RDMA controller' nvme-rdma-pi plan
refuses 'depth' nvme-rdma-pi plan --controllers 1 --queues 1 --depth 0
refuses 'offload, any or software' nvme-rdma-pi plan --controllers 1 --queues 1 --engine cpu
large() { nvme-rdma-pi plan --controllers 48 --queues 24 --depth 128 --json "$@"; }
expect "the plan for a large host" "$(large | jq -c '[.setups[] | [.mrs, .firmware_commands]]')" \
	'[[296448,738816],[148992,148992],[1248,1248],[1248,1248]]'
expect "the seconds that a millisecond for each command adds" \
	"$({ large --command-us 0; large --command-us 1000; } | jq -sc 'map([.setups[].connect_seconds]) | transpose | map(.[1] - .[0] | round)')" '[739,149,1,1]'
share() { large --pi "$@" | jq -c '.setups[3] | [.integrity_mrs, .target_mrs, (.total_connect_seconds - .connect_seconds | round)]'; }
expect "the stock target's share" "$(share)" '[48,296448,158]'
expect "our target's share, in software" "$(share --target ours --engine software)" '[0,0,0]'

TARGET_PI=1 serve 1 2
ctrl=$(connect --queue-size 32)
protected=$(disk "$ctrl" 2)
nvme-rdma-pi plan | grep -F "${protected##*/} (NSID 2" >/dev/null
nvme-rdma-pi plan --json >/tmp/plan
expect "the disks at risk" "$(jq -c '[.unprotected_by_switch[].nsid]' /tmp/plan)" '[2]'
# The device has had no command for longer than a pool takes to shrink.
is_at_rest() {
	local before
	before=$(rxe_counter create_cmds; rxe_counter destroy_cmds)
	sleep 1
	[[ $(rxe_counter create_cmds; rxe_counter destroy_cmds) == "$before" ]]
}

# expect_planned SETUP PROTECTION COMMAND...: with the driver that COMMAND loads.
expect_planned() {
	local extra=0
	disconnect "$ctrl"
	unload nvme_rdma nvme_rdma_pi
	"${@:3}"
	ctrl=$(connect --queue-size 32)
	disk "$ctrl" 2 >/dev/null
	wait_for is_at_rest
	# The plan has the partition scan use one queue. If it changes CPUs, the other keeps an integrity MR too.
	[[ $1 != on_demand || $(pi "$ctrl" integrity_mrs) != 2 ]] || extra=1
	expect "the MRs of $1" $(($(host_mrs) - extra)) "$(jq --arg name "$1" '.setups[] | select(.name == $name).mrs' /tmp/plan)"
	expect "the protection" "$(nvme-rdma-pi status --json | jq -r '.controllers[0].namespaces[-1].protection')" "$2"
	expect "the plan made there" "$(nvme-rdma-pi plan --json | jq -c .setups)" "$(jq -c .setups /tmp/plan)"
}
# A partition scan can grow a small pool, so the pools must shrink again before they are counted.
load_shrinking() { modprobe nvme_rdma_pi mr_idle_ms=100 && modprobe nvme-rdma "$@"; }
load_eager() { modprobe nvme_rdma_pi pi_enable=0 mr_pools=eager && modprobe nvme-rdma; }
expect_planned pi_enable=0,mr_pools=eager target load_eager
expect_planned stock host load_stock nvme-rdma
expect_planned pi_enable=0 target load_shrinking pi_enable=0
expect_planned on_demand host load_shrinking
