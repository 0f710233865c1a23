#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# On a target, the tools name each namespace whose PI is not exported with the true cause, a port that
# has lost its address, a bad stock option, and the damage that either engine has found.
# vm: --kernel debian

# shellcheck source=tests/lib/test.sh
. "$(dirname "$0")/../lib/test.sh"

trap 'rm -f /etc/modprobe.d/test.conf' EXIT
subsystem=$NVMET/subsystems/$NQN_PREFIX
gaps() { nvme-rdma-pi status --prometheus | sed -n 's/.*namespace_info{port.*:\(.*\)",nsid="\(.*\)",cause="\(.*\)".*/\1:\2:\3/p' | xargs; }
doctor() { nvme-rdma-pi doctor --ignore driver-not-loaded,option-not-saved; }

format_drive 512+8 1 --ms=1
TARGET_PI=1 serve 1 5
mkdir "$subsystem:lab/namespaces/2"
echo 1 >"$subsystem:lab/namespaces/2/buffered_io"
backing_disk 2 >"$subsystem:lab/namespaces/2/device_path"
echo 1 >"$subsystem:lab/namespaces/2/enable"
add_subsystem off
add_namespace off 5
publish off
TARGET_PI=1 add_subsystem whole
echo /dev/nvme0 >"$subsystem:whole/passthru/device_path"
write_all 1 "$subsystem":whole/passthru/{clear_ids,enable}
publish whole
expect "the gaps" "$(gaps)" "lab:1:extended_blocks lab:2:buffered_io off:5:switch $(echo whole:{1..5}:passthru)"
refuses 'NSID 1 of [^ ]*lab.*extended blocks.*NSID 2 of [^ ]*lab.*buffered_io.*off.*switches disagree.*whole on port 1 with size 0.*passthru.*8 problems' doctor
ctrl=$(SUBSYSTEM=whole connect)
blames_passthru() { { doctor || true; } | grep -A 1 "NSID 2 of $ctrl.* has size 0" | grep 'cause: .*passthru' >/dev/null; }
wait_for blames_passthru
disconnect "$ctrl"
withdraw off
withdraw whole
set_param nvmet_rdma_pi protect_plain Y
expect "the gaps that protect_plain leaves" "$(gaps)" ''
doctor >/dev/null

documented=$(sed -n "s|^What:.*$TARGET_FILES/||p" /src/Documentation/ABI/testing/* | sort)
expect "the list of files" "$(ls $TARGET_FILES)" "$documented"

for option in 'nvme-rdma register_always=2' 'nvmet-rdma srq_size=100' 'nvmet_rdma_pi wire_format=wide'; do
	echo "options $option" >/etc/modprobe.d/test.conf
	refuses "'${option#* }' .* keeps the module from loading" doctor
done
rm /etc/modprobe.d/test.conf

# Each check has its counter. The host's name is its own to choose, and stays one word of text.
add_namespace lab 4
# shellcheck disable=SC2016 # It is meant to look like a command.
host='nqn.2026-12.org.example:a "b\ $(c)'
for engine in offload software; do
	set_param nvmet_rdma_pi pi_engine $engine
	set_param nvmet_rdma_pi mr_pools eager
	ctrl=$(connect --nr-io-queues 1 --queue-size 16 --hostnqn "$host")
	disk=$(disk "$ctrl" 4)
	round_trip "$disk"
	blocks read "$disk" 8 4 /tmp/good >/dev/null
	before=$(target_counter software_requests)
	for case in 17:guard 23:reftag 19:apptag; do
		cp /tmp/{good,bad}.data
		cp /tmp/{good,bad}.pi
		flip /tmp/bad.pi "${case%:*}"
		refuses 'Check Error' blocks write "$disk" 8 4 /tmp/bad 7 --cdw15=0xffff7069
		expect_target_error "^nsid=4 block=10 check=${case#*:} .* command=write subsystem=$NQN_PREFIX:lab host=[^ ]* age_ms="
	done
	damage_block 4 9
	refuses 'Guard Check' blocks read "$disk" 8 4 /tmp/now 5
	expect_target_error '^nsid=4 block=9 check=guard .* command=read'
	# A read that the drive itself refuses never reaches the engine.
	if [[ $engine == offload ]]; then count=0; elif can_clear_checks; then count=4; else count=3; fi
	expect "the commands that went by software" $(($(target_counter software_requests) - before)) $count
	disconnect "$ctrl"
done
expect "the counters" "$(nvme-rdma-pi status --json | jq -c '.target.pi | [.guard_errors, .reftag_errors, .apptag_errors, .last_error.block]')" '[4,2,2,9]'
expect "the metrics" "$(nvme-rdma-pi status --prometheus | python3 -c '
import sys
from prometheus_client.parser import text_string_to_metric_families as parse
samples = [it for family in parse(sys.stdin.read()) for it in family.samples]
print(*(int(it.value) for it in samples if it.name.endswith("target_errors_total")),
      *(it.labels["host"].encode().decode("unicode_escape") for it in samples if "host" in it.labels))')" "4 2 2 $host"
refuses 'caught damaged data on this target.*block 9 of NSID 4' doctor

# Metadata without PI is not exported, which only the target can know.
withdraw lab
echo 0 >"$subsystem:lab/namespaces/1/enable"
format_drive 4096+64 0
echo 1 >"$subsystem:lab/namespaces/1/enable"
publish lab
refuses 'note: [^ ]* has metadata without PI.*NSID 1 .*target-metadata-hidden' doctor

ip address flush dev lab0
refuses 'port 1 at 192.0.2.1:4420 serves nothing.*no interface' doctor
