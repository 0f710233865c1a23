#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# On a target, nvme-rdma-pi shows the ports, the PI switches and the MRs, and checks the switches.
# vm: --kernel debian

# shellcheck source=tests/lib/test.sh
. "$(dirname "$0")/../lib/test.sh"

doctor() { nvme-rdma-pi doctor "$@" || (($? == 1)); }
ids() { doctor --json | jq -c '[.problems, .notes | map(.id)]'; }
modules=/lib/modules/$(uname -r)
trap 'rm -f /etc/modprobe.d/test.conf; [[ ! -e /lib/modules/stock ]] || umount /lib/modules' EXIT

unload nvmet_rdma nvmet_rdma_pi
modprobe -a nvme nvmet rdma_cm
load_stock nvmet-rdma
TARGET_PI=1 serve 1 2
ctrl=$(connect --queue-size 16)
disk "$ctrl" 2 >/dev/null
mrs=$(($(count_mrs) - $(host_mrs)))
expect "the plan for the stock target" "$(nvme-rdma-pi plan --json --target-device rxe | jq '.setups[3].target_mrs')" $mrs
expect "the tables" "$(nvme-rdma-pi status | sed -n '/^Target/,$p' | tr -s ' ')" "Target: the stock or a vendor's nvmet-rdma holds $mrs MRs.

PORT ADDRESS PARAM_PI_ENABLE SUBSYSTEMS
1 192.0.2.1:4420 1 1

PORTS ATTR_PI_ENABLE NSID BACKING PROFILE NQN
1 1 1 $(backing_disk 1) - $NQN_PREFIX:lab
1 1 2 $(backing_disk 2) T10-DIF-TYPE1-CRC $NQN_PREFIX:lab"
expect "the JSON" "$(nvme-rdma-pi status --json | jq -c '.target | [.driver, .mrs, .ports[0].pi_enable, .subsystems[0].pi_enable]')" "[\"other\",$mrs,true,true]"
disconnect "$ctrl"
unload nvme_rdma nvme_rdma_pi

# From here on, the machine is only a target, and has none of our modules.
real=$(realpath "$modules")
mount -t tmpfs none /lib/modules
install -D -t "$modules/kernel/drivers" "$real"/kernel/drivers/nvme/*/nvme{,t}-rdma.ko*
touch /lib/modules/stock
depmod 2>/dev/null
expect "the findings on a healthy target" "$(ids)" '[[],["target-summary"]]'

echo 0 >"$NVMET/subsystems/$NQN_PREFIX:lab/attr_pi_enable"
refuses "$(backing_disk 2) has PI but is exported without it, as NSID 2 .*switches disagree.*1 problem" nvme-rdma-pi doctor
expect "the metrics" "$(nvme-rdma-pi status --prometheus | sed -n 's/^nvme_rdma_pi_target_\([a-z_]*\){.*}/\1/p' | xargs)" \
	'port_pi_enable 1 subsystem_pi_enable 0 unprotected_namespaces 1 unprotected_namespace_info 1'
echo 0 >"$NVMET/subsystems/$NQN_PREFIX:lab/namespaces/2/enable"
expect "the findings with no PI to export" "$(ids)" '[[],["target-switches-disagree","target-summary"]]'

echo 'options nvmet_rdma_pi pi_engine=any mr_reserve=0 pi_rules=*=off' >/etc/modprobe.d/test.conf
refuses 'mr_reserve=0.*1 or more.*pi_rules.*param_pi_enable.*install nvmet-rdma-pi-modules.*the nvmet-rdma that is loaded is not ours.*4 problems' nvme-rdma-pi doctor
umount /lib/modules
rm /etc/modprobe.d/test.conf
remove_target
unload nvmet_rdma

modprobe nvmet-rdma
expect "our target" "$(nvme-rdma-pi status --json | jq -c '.target | [.driver, .pi_engine, .mrs]')" '["ours","auto",0]'
