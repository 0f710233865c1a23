#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# By default a host that is not ours sees what the stock target shows, with and without offload. Our
# host gets PI for any drive, and doctor names the others. Only an exact greeting, in time, is taken.
# vm: --kernel debian

# shellcheck source=tests/lib/test.sh
. "$(dirname "$0")/../lib/test.sh"

trap 'rm -f /etc/modprobe.d/test.conf' EXIT
HOSTS=/sys/kernel/debug/nvmet_rdma_pi/hosts

# offer ours|stock: starts that target afresh, with a plain, a common and a wide drive.
offer() {
	use_target "$1"
	add_link
	TARGET_PI=1 add_subsystem lab
	echo 0123456789 >"$NVMET/subsystems/$NQN_PREFIX:lab/attr_serial"
	for nsid in 1 2 5; do add_namespace lab $nsid; done
	TARGET_PI=1 publish lab
}

# view CONTROLLER: all that it reports, but for its number and the vendor's bytes of Identify Controller.
view() {
	nvme get-property "/dev/$1" --offset=0
	nvme id-ctrl "/dev/$1" | grep -v ^cntlid
	for nsid in 1 2 5; do
		nvme id-ns "/dev/$1" --namespace-id=$nsid --raw-binary | od -An -tx1
		# The target of Linux 6.12 refuses this one, and ours must then refuse it in the same way.
		{ nvme nvm-id-ns "/dev/$1" --namespace-id=$nsid --output-format=binary 2>&1 || true; } | od -An -tx1
	done
}

# greet CONTROLLER DWORD14 [OPTION...]
greet() {
	nvme admin-passthru "/dev/$1" --opcode=9 --cdw10=0xd7 --cdw11=0x656d766e --cdw12=0x6d64722d \
		--cdw13=0x69702d61 --cdw14="$2" "${@:3}"
}

finding() { { nvme-rdma-pi doctor --json "${@:2}" || (($? == 1)); } | jq -r --arg id "$1" '(.problems + .notes)[] | select(.id == $id).summary'; }

modprobe rxe_pi
use_host stock
for case in Y:stock:5 'N:none:2, 5'; do
	IFS=: read -r handover grant lacking <<<"$case"
	set_param rxe_pi handover "$handover"
	for target in stock ours; do
		remove_target
		remove_links
		offer $target
		ctrl=$(connect --nr-io-queues 1 --queue-size 16)
		view "$ctrl" >/tmp/$target
	done
	diff /tmp/{stock,ours}
	grep -q " pi=$grant ours=N " $HOSTS
	[[ $(finding target-host-unprotected) == *":host gets no PI for NSID $lacking of "* ]]

	refuses 'Invalid Field' greet "$ctrl" 2
	refuses 'Length' greet "$ctrl" 1 --write --data-len=512 --input-file=/dev/zero
	refuses 'Sequence Error' greet "$ctrl" 1
	view "$ctrl" | diff /tmp/stock -
done

# Under pi_engine=any every host has PI, and would lose it to the saved options.
disconnect "$ctrl"
set_param nvmet_rdma_pi pi_engine any
ctrl=$(connect --nr-io-queues 1 --queue-size 16)
grep -q ' pi=full ours=N ' $HOSTS
[[ $(finding host-would-lose-pi --before-reboot) == *':host would lose PI for NSID 2, 5 of '* ]]
[[ $(DPKG_MAINTSCRIPT_PACKAGE=modules sh -e /src/packaging/before-reboot.sh configure 2>&1) == *'nvmet_rdma_pi pi_engine=any'* ]]
echo 'options nvmet_rdma_pi pi_engine=any' >/etc/modprobe.d/test.conf
expect "what the line leaves" "$(finding host-would-lose-pi --before-reboot)" ''
rm /etc/modprobe.d/test.conf
disconnect "$ctrl"

set_param nvmet_rdma_pi pi_engine auto
use_host ours
ctrl=$(connect --nr-io-queues 1 --queue-size 16)
for nsid in 2 5; do
	round_trip "$(disk "$ctrl" $nsid)"
	expect_protected "$ctrl" $nsid
done
expect_pi "$ctrl" reach=$'2-2 medium\n5-5 medium'
expect "what doctor says of our host" "$(finding target-host-unprotected)$(finding host-would-lose-pi)" ''
disconnect "$ctrl"

# A host without an engine does not say that it is ours.
set_param nvme_rdma_pi pi_rules '*=off'
view "$(connect --nr-io-queues 1 --queue-size 16)" | diff /tmp/stock -
