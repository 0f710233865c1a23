#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# nvme-rdma-pi shows what sysfs does, and plans the MRs that the RDMA core counts.

# shellcheck source=tests/lib/test.sh
. "$(dirname "$0")/../lib/test.sh"

expect "the status of an empty host" "$(nvme-rdma-pi status --json | jq -c .)" '{"driver":"not_loaded","pi_enable":null,"controllers":[]}'
refuses 'no NVMe/RDMA controller' nvme-rdma-pi plan
refuses 'depth' nvme-rdma-pi plan --controllers 1 --queues 1 --depth 0
large() { nvme-rdma-pi plan --controllers 48 --queues 24 --depth 128 --json "$@"; }
expect "the plan for a large host" "$(large | jq -c '[.setups[] | [.mrs, .firmware_commands]]')" \
	'[[296448,738816],[148992,148992],[3840,3840],[3840,3840]]'
expect "the seconds that a millisecond for each command adds" \
	"$({ large --command-us 0; large --command-us 1000; } | jq -sc 'map([.setups[].connect_seconds]) | transpose | map(.[1] - .[0] | round)')" '[739,149,4,4]'

TARGET_PI=1 serve 1 2
ctrl=$(connect --queue-size 32)
plain=$(disk "$ctrl" 1) protected=$(disk "$ctrl" 2)
wait_pi "$ctrl" integrity_mrs 4
expect "the tables" "$(nvme-rdma-pi status | grep "$ctrl " | tr -s ' ')" "$ctrl $NQN_PREFIX:lab rxe0 live 2x32 active default 4 4 0 0/0/0
${plain##*/} $ctrl 1 512+0 - none
${protected##*/} $ctrl 2 512+8 T10-DIF-TYPE1-CRC host"
expect "the JSON" "$(setpriv --reuid 65534 nvme-rdma-pi status --json | jq -c '.controllers[0] | [.rdma_device, .pi.integrity_mrs, .namespaces[1].size_bytes]')" \
	"[\"rxe0\",4,$(blockdev --getsize64 "$protected")]"
nvme-rdma-pi status --prometheus >/tmp/metrics
expect "the MRs that Prometheus's parser finds" "$(python3 -c '
from prometheus_client.parser import text_string_to_metric_families as parse
print(sum(s.value for f in parse(open("/tmp/metrics").read()) for s in f.samples if s.name == "nvme_rdma_pi_mrs"))')" 8.0

nvme-rdma-pi plan | grep -F "${protected##*/} (NSID 2" >/dev/null
nvme-rdma-pi plan --json >/tmp/plan
expect "the disks at risk" "$(jq -c '[.unprotected_by_switch[].nsid]' /tmp/plan)" '[2]'
planned() { jq --arg name "$1" '.setups[] | select(.name == $name).mrs' /tmp/plan; }
# The device has had no command for longer than a pool takes to shrink.
is_at_rest() {
	local before
	before=$(rxe_counter create_cmds; rxe_counter destroy_cmds)
	sleep 1
	[[ $(rxe_counter create_cmds; rxe_counter destroy_cmds) == "$before" ]]
}
expect "the plan for on-demand pools" "$(planned on_demand)" "$(host_mrs)"

# expect_planned SETUP PROTECTION COMMAND...: with the driver that COMMAND loads.
expect_planned() {
	disconnect "$ctrl"
	unload nvme_rdma nvme_rdma_pi
	"${@:3}"
	ctrl=$(connect --queue-size 32)
	disk "$ctrl" 2 >/dev/null
	wait_for is_at_rest
	expect "the MRs of $1" "$(host_mrs)" "$(planned "$1")"
	expect "the protection" "$(nvme-rdma-pi status --json | jq -r '.controllers[0].namespaces[-1].protection')" "$2"
	expect "the plan made there" "$(nvme-rdma-pi plan --json | jq -c .setups)" "$(jq -c .setups /tmp/plan)"
}
# Without PI both disks share a pool, which grows if their partition scans overlap.
load_shrinking() { modprobe nvme_rdma_pi mr_idle_ms=100 && modprobe nvme-rdma pi_enable=0; }
load_eager() { modprobe nvme_rdma_pi pi_enable=0 mr_pools=eager && modprobe nvme-rdma; }
expect_planned pi_enable=0 target load_shrinking
expect_planned pi_enable=0,mr_pools=eager target load_eager
expect_planned stock host insmod "/lib/modules/$(uname -r)/kernel/drivers/nvme/host/nvme-rdma.ko"
