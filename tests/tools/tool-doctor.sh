#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# nvme-rdma-pi doctor names each problem, and finds none on a healthy host.

# shellcheck source=tests/lib/test.sh
. "$(dirname "$0")/../lib/test.sh"

healthy() { expect "the verdict" "$(nvme-rdma-pi doctor)" 'No problems found.'; }
finds() { refuses "problem: $1.*fix: .*found" nvme-rdma-pi doctor; }
# configure LINE...
configure() { printf '%s\n' "$@" >/etc/modprobe.d/test.conf; }
trap 'rm -f /etc/modprobe.d/test.conf' EXIT

configure 'options nvme-rdma pi_enable=on' 'options nvme_rdma_pi pi_rules="*:a=OFF, *:lab=auto" mr_reserve=0x1'
TARGET_PI=1 serve 1 2
first=$(connect --queue-size 16)
disk "$first" 2 >/dev/null
healthy

configure 'options nvme-rdma pi_enable=0'
finds 'modprobe.d sets pi_enable=N, but pi_enable=Y is in force'
configure 'options nvme-rdma mr_pools=eager' 'options nvme_rdma_pi pi_rules=*=of' 'install nvme-rdma /bin/false'
finds 'modprobe will not load nvme_rdma.*belongs to nvme_rdma_pi.*has a mode other than'
configure

set_param nvme_rdma_pi pi_rules '*=off'
second=$(connect --queue-size 16 --duplicate-connect)
disk "$second" 2 >/dev/null
finds ".*NSID 2 of $second\) has PI but is served unprotected.*remove the rule '\*=off'.*paths to .* disagree"
disconnect "$second"

set_param rxe_pi mr_limit 1
nvme-rdma-pi tune --reserve 16 >/dev/null
wait_pi "$first" starved 1
finds "the MR pools of $first are starved"
set_param rxe_pi mr_limit 0
wait_pi "$first" starved 0
nvme-rdma-pi doctor >/dev/null
remove_target

unload nvme_rdma
load_stock nvme-rdma
finds 'the nvme-rdma that is loaded is not ours'
unload nvme_rdma

# The rest cannot be had from nvmet or this firmware, so files stand in for them.
put() { mkdir -p "${1%/*}" && printf '%b' "$2" >"$1"; }
# over DIR COMMAND...: runs COMMAND with an empty DIR.
over() {
	mount -t tmpfs none "$1"
	"${@:2}"
	umount "$1"
}
size_zero() {
	for pair in transport=rdma subsysnqn=x state=live address=y queue_count=2 sqsize=15 \
		nvme7n1/{nsid=1,size=0,metadata_bytes=16,queue/logical_block_size=512}; do
		put "/sys/class/nvme/nvme7/${pair%=*}" "${pair#*=}"
	done
	finds 'nvme7n1 .* has size 0.*16 bytes of metadata'
}
over /sys/class/nvme size_zero
secure_boot() {
	put /sys/firmware/efi/efivars/SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c '\6\0\0\0\1'
	finds '.*nvme_rdma_pi.ko is unsigned.*Secure Boot is on'
}
over /sys/firmware secure_boot

# A newer kernel, first with the stock driver and then with a vendor's stub.
release=99.0-$(uname -r | cut -d- -f2-)
next=/lib/modules/$release
install -D -t "$next/kernel/drivers" "/lib/modules/$(uname -r)/kernel/drivers/nvme/host/nvme-rdma.ko"
depmod "$release" 2>/dev/null
finds ".*reboot into Linux $release is not ours.*the stock driver"
install -D "$(modinfo -n dummy)" "$next/updates/nvme-rdma.ko"
depmod "$release" 2>/dev/null
finds ".*vendor's stub"
rm -r "$next"
expect "the last verdict" "$(nvme-rdma-pi doctor | cut -c1-32 | xargs)" 'note: pi_rules=*=off is in force No problems found.'
