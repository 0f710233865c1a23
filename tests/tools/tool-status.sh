#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# nvme-rdma-pi status shows what sysfs does, to scripts and to people.
# vm: --kernel debian

# shellcheck source=tests/lib/test.sh
. "$(dirname "$0")/../lib/test.sh"

expect "the status of an empty host" "$(nvme-rdma-pi status --json | jq -c 'del(.target)')" '{"driver":"not_loaded","pi_enable":null,"controllers":[]}'

TARGET_PI=1 serve 1 2
modprobe nvme-rdma
# The partition scans leave the pools in a state that varies, unless they are full anyway.
set_param nvme_rdma_pi mr_pools eager
ctrl=$(connect --queue-size 16)
plain=$(disk "$ctrl" 1) protected=$(disk "$ctrl" 2)
wait_pi "$ctrl" state active
expect "the tables" "$(nvme-rdma-pi status | sed '/^Target/,$d' | tr -s ' ')" \
	"CONTROLLER SUBSYSTEM DEVICE STATE QUEUES PI REASON PLAIN_MRS INTEGRITY_MRS MR_FAILURES GUARD/REF/APP
$ctrl $NQN_PREFIX:lab rxe0 live 2x16 active default 32 32 0 0/0/0

DISK CONTROLLER NSID FORMAT PROFILE PROTECTION
${plain##*/} $ctrl 1 512+0 - none
${protected##*/} $ctrl 2 512+8 - host"
expect "the JSON" "$(setpriv --reuid 65534 nvme-rdma-pi status --json | jq -c '.controllers[0] | [.rdma_device, .pi.integrity_mrs, .namespaces[1].size_bytes]')" \
	"[\"rxe0\",32,$(blockdev --getsize64 "$protected")]"

# A second path, and a subsystem whose name is long and has characters that need care.
odd=$(printf 'a"b\\c\033%0150d' 0)
connect_directly nr_io_queues=2,queue_size=16,duplicate_connect,hostnqn="$NQN_PREFIX:other",hostid=6e766d65-7264-4d61-8070-690000000002
second=$CTRL
disk "$second" 1 >/dev/null
disk "$second" 2 >/dev/null
add_subsystem "$odd"
publish "$odd"
SUBSYSTEM=$odd connect_directly nr_io_queues=1,queue_size=16
nvme-rdma-pi status --prometheus >/tmp/metrics
expect "the MRs that Prometheus's parser finds" "$(python3 -c '
from prometheus_client.parser import text_string_to_metric_families as parse
print(sum(s.value for f in parse(open("/tmp/metrics").read()) for s in f.samples if s.name == "nvme_rdma_pi_mrs"))')" 160.0

on_terminal() { script -qec "$*" /dev/null </dev/null | tr -d '\r'; }
on_terminal nvme-rdma-pi status >/tmp/brief
expect "a terminal's view" "$(</tmp/brief)" "$(nvme-rdma-pi status --brief)"
expect "a terminal's wide view" "$(on_terminal nvme-rdma-pi status --wide)" "$(nvme-rdma-pi status)"
expect "the lines that are too long or steer the terminal" "$(grep -cE $'.{101}|\e' /tmp/brief || true)" 0
expect "one subsystem" "$(nvme-rdma-pi status --brief --subsystem '*:l[a-c]b' | sed '/^Target/,$d; /^  PI:/d' | tr -s ' ')" "$NQN_PREFIX:lab
 paths: 2 of 2 live: $ctrl on rxe0, $second on rxe0
 MRs: 64 plain, 64 integrity
 DISK NSID FORMAT PATHS PROTECTION
 ${plain##*/} 1 512+0 2 none
 ${protected##*/} 2 512+8 2 host"
expect "what part of a name selects" "$(nvme-rdma-pi status --json --subsystem lab | jq -c '[.controllers, .target.ports]')" '[[],[]]'
refuses 'cannot be used with' nvme-rdma-pi status --brief --json
