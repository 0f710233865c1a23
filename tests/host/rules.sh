#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# pi_rules picks a mode for each subsystem, and `require` refuses what it must.
# vm: --append nvme_rdma_pi.pi_rules=*:scratch-[0-9]=off,*:scratch-*=auto,nqn.*:vault=require

# shellcheck source=tests/lib/test.sh
. "$(dirname "$0")/../lib/test.sh"

modprobe nvmet_rdma_pi pi_engine=any
export TARGET_PI=1
add_link
set_param rxe_pi handover N
add_link 1
for name in scratch-1 scratch-x vault other; do
	add_subsystem $name
	add_namespace $name 2
	publish $name 0
	publish $name 1
done

# check SUBSYSTEM LINK STATE REASON: only an active controller protects its PI namespace.
check() {
	ctrl=$(SUBSYSTEM=$1 LINK=$2 connect --nr-io-queues 1)
	disk=$(disk "$ctrl" 2)
	dd if="$disk" of=/dev/null iflag=direct bs=4k count=1 status=none
	expect_pi "$ctrl" "state=$3" "reason=$4"
	if [[ $3 == active ]]; then
		expect_pi "$ctrl" 'formats=2-2 512+8 host'
		wait_for pi_above "$ctrl" integrity_mrs 0
	else
		expect_pi "$ctrl" 'formats=2-2 512+8 target'
		expect_pi "$ctrl" integrity_mrs=0
	fi
	disconnect "$ctrl"
}

# refused LINK REASON
refused() {
	SUBSYSTEM=vault LINK=$1 refuses 'could not add' connect
	expect_log "connect refused: pi_rules requires PI for $NQN_PREFIX:vault, but $2"
	expect "the host's MRs" "$(host_mrs)" 0
}

check scratch-1 0 off rule
check scratch-x 0 active rule
check other 0 active default
set_param nvme_rdma_pi pi_engine offload
check other 1 off no_device_support
check vault 0 active rule
refused 1 'the RDMA device has no integrity handover; pi_engine=auto'

# Any engine meets the rule.
set_param nvme_rdma_pi pi_engine auto
ctrl=$(SUBSYSTEM=vault LINK=1 connect)
expect_pi "$ctrl" engine=software mode=require reason=rule
disconnect "$ctrl"

unload nvme_rdma
modprobe nvme-rdma pi_enable=0
check other 0 off pi_enable
refused 0 'pi_enable is N'

set_param nvme_rdma_pi pi_rules '*=require'
nvme discover -t rdma -a "$(link_address 1)" -s 4420 "${HOST[@]}" | grep -c :vault >/dev/null
