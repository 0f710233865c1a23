#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# With the stock driver loaded, udev disconnects the subsystems whose saved rule it cannot keep, and
# no others. doctor names the disks that saved rules would take offline.
# vm: --kernel debian

# shellcheck source=tests/lib/test.sh
. "$(dirname "$0")/../lib/test.sh"

trap 'rm -f /etc/modprobe.d/test.conf /run/udev/rules.d/70-*; udevadm control --exit' EXIT
mkdir -p /run/udev/rules.d
sed 's|/usr/bin|/src/build/bin|' /src/packaging/70-nvme-rdma-pi.rules >/run/udev/rules.d/70-nvme-rdma-pi.rules
export TARGET_PI=1
add_link
set_param rxe_pi handover N
add_link 1
for name in ledger vault scratch; do
	add_subsystem $name
	add_namespace $name 2
	publish $name 0
	publish $name 1
done
add_namespace ledger 1
/usr/lib/systemd/systemd-udevd --resolve-names=never 2>/dev/null &
wait_for test -S /run/udev/control
save() { echo "options nvme_rdma_pi pi_rules=*:ledger=strict,*:vault=require $*" >/etc/modprobe.d/test.conf; }
attach() { SUBSYSTEM=$1 LINK=$2 connect_directly nr_io_queues=1,queue_size=16; }
would_block() {
	{ nvme-rdma-pi doctor --json || (($? == 1)); } |
		jq -r '.problems[] | select(.id == "rule-would-block").summary | split(" ")[0]' | sort | xargs
}

modprobe -a nvme-fabrics rdma_cm
load_stock nvme-rdma
attach ledger 0
plain=$(disk "$CTRL" 1)
disk "$CTRL" 2 >/dev/null
attach vault 1
vault=$(disk "$CTRL" 2)
udevadm settle
save
expect "the disks at risk" "$(would_block)" "${plain##*/}"
save pi_engine=offload
expect "the disks at risk without software" "$(would_block)" "$(printf '%s\n' "${plain##*/}" "${vault##*/}" | sort | xargs)"

# A boot replays the events of controllers that the initramfs has connected.
save
udevadm trigger --action=add --subsystem-match=nvme --settle
expect "the controllers" "$(ls /sys/class/nvme)" nvme0

for case in ledger:0:gone vault:1:gone vault:0:stays scratch:1:stays; do
	IFS=: read -r name link fate <<<"$case"
	clear_log
	attach "$name" "$link"
	udevadm settle
	if [[ $fate == gone ]]; then
		[[ ! -e /sys/class/nvme/$CTRL ]]
		expect_log "$CTRL: disconnected from $NQN_PREFIX:$name, because the rule '\*:$name=.* stock nvme-rdma"
	else
		read_block "$(disk "$CTRL" 2)"
		disconnect "$CTRL"
	fi
done

# Our driver keeps the rules itself.
unload nvme_rdma
modprobe nvme-rdma
attach ledger 1
udevadm settle
read_block "$(disk "$CTRL" 2)"
