#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# nvme-rdma-pi tells the truth about protection: the engine, checks that are off, damage and loss.
# vm: --kernel debian

# shellcheck source=tests/lib/test.sh
. "$(dirname "$0")/../lib/test.sh"

use_profiles
status() { nvme-rdma-pi status --json | jq -c ".controllers[0] | $1"; }
metric() { nvme-rdma-pi status --prometheus | sed -n "s/^nvme_rdma_pi_$1{.*} //p"; }
finds() { refuses "problem: $1" nvme-rdma-pi doctor --ignore target-unprotected; }

TARGET_PI=1 serve 2
ctrl=$(connect --queue-size 16)
disk=$(disk "$ctrl" 2)
write_all 0 /sys/class/nvme/"$ctrl"/nvme*n*/integrity/read_verify
expect "the protection" "$(status '.namespaces[0] | [.protection, .read_verify, .write_generate]')" '["unchecked",false,true]'
finds "${disk##*/} .* has read_verify off.*checks-off"
set_checks "$ctrl" 1
expect "the verdict" "$(nvme-rdma-pi doctor --ignore option-not-saved | tail -n 1)" 'No problems found.'
disconnect "$ctrl"

set_param nvme_rdma_pi pi_engine software
set_param nvme_rdma_pi pi_rules '*=strict'
ctrl=$(connect --queue-size 16)
disk=$(disk "$ctrl" 2)
dd if=/dev/urandom of="$disk" oflag=direct bs=4k count=1 status=none
expect "the engine" "$(status '.pi | [.engine, .mode, .software_requests > 0, .last_error]')" '["software","strict",true,null]'
expect "the requests by software" "$(metric software_requests_total)" "$(pi "$ctrl" software_requests)"
nvme-rdma-pi status --prometheus | grep -E '^nvme_rdma_pi_engine_info.*engine="software",mode="strict"' >/dev/null

damage_block 2 3
refuses 'error reading' dd if="$disk" of=/dev/null iflag=direct bs=512 skip=3 count=1
expect "the last error" "$(status '.pi.last_error | [.disk, .nsid, .block, .check]')" "[\"${disk##*/}\",2,3,\"guard\"]"
finds "PI has caught damaged data.*bad guard.* in block 3 of ${disk##*/}"

# The target comes back with PI off.
withdraw lab
wait_state "$ctrl" connecting
echo 0 >"$NVMET/subsystems/$NQN_PREFIX:lab/attr_pi_enable"
publish lab
wait_pi "$ctrl" lost_nsids 2
wait_pi "$ctrl" blocked_nsids 2
finds '.*NSID 2 of .* has lost its protection.*NSID 2 of .* gets no read or write'
expect "the metrics of the loss" "$(metric lost_namespaces) $(metric blocked_namespaces)" '1 1'
nvme-rdma-pi status --brief | grep "alert: $ctrl: NSID 2 has lost its PI" >/dev/null
