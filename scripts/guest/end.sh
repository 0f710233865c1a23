# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# What both guests of `scripts/vm --pair` have. Cable N is the interface labN and the device rxeN at
# either end, and the target's port N+1. A guest keeps what it must remember in files in /tmp/state.

# shellcheck source=scripts/guest/lab.sh
. /src/scripts/guest/lab.sh

# Under emulation, a locale and coreutils each make a program much slower to start.
export LANG=C MDADM_NO_UDEV=1 DM_DISABLE_UDEV=1 LVM_SYSTEM_DIR=/tmp/lvm LVM_SUPPRESS_FD_WARNINGS=1
hash -p "$(type -P busybox)" blockdev cat insmod ln mkdir mount rm rmdir rmmod sleep touch truncate umount
mkdir -p /tmp/{state,lvm,fs}

remember() { echo "${*:2}" >"/tmp/state/$1"; }

recall() { value_of "/tmp/state/$1"; }

knows() { [[ -e /tmp/state/$1 ]]; }

# The target's address on cable N. The host has the next.
link_address() { echo "192.0.2.$(($1 * 4 + 1))"; }

prepare_cables() {
	local n last=1
	[[ $END == target ]] || last=2
	modprobe -a virtio_net rdma_rxe rdma_cm
	for n in 0 1; do
		ip -batch - <<-END
			link set eth$n name lab$n
			link set lab$n mtu 4200 up
			address add 192.0.2.$((n * 4 + last))/30 dev lab$n
		END
		# damage_packets needs this. A link drops packets while a qdisc comes or goes, which would now and
		# then break a connection, and so make luck of which path is used.
		tc qdisc add dev "lab$n" clsact
	done
}

# add_adapter N offload|plain
add_adapter() {
	local handover=N
	[[ $2 == plain ]] || handover=Y
	! holds "/tmp/adapter$1" $handover || return 0
	[[ ! -e /sys/class/infiniband/rxe$1 ]] || rdma link delete "rxe$1"
	set_param rxe_pi handover $handover
	rdma link add "rxe$1" type rxe netdev "lab$1"
	echo $handover >"/tmp/adapter$1"
}

# load_driver nvme|nvmet ours|stock: loads it afresh, so that it knows nothing of an earlier scenario.
load_driver() {
	unload "$1_rdma" "$1_rdma_pi"
	if [[ $2 == ours ]]; then
		insmod "$OURS/$1_rdma_pi.ko"
		insmod "$OURS/$1-rdma.ko"
	else
		[[ -e /tmp/stock.ko ]] || xzcat -f /lib/modules/*/kernel/drivers/nvme/*/"$1"-rdma.ko* >/tmp/stock.ko
		insmod /tmp/stock.ko
	fi
}

# need MODULE...: as modprobe, which takes a while to find that it has nothing to do.
need() {
	local module
	for module; do
		[[ -d /sys/module/${module//-/_} ]] || modprobe "$module"
	done
}

# use_lvm DEVICE...: LVM is to look at no others.
use_lvm() {
	need dm-mod dm-snapshot
	cat >/tmp/lvm/lvm.conf <<-END
		devices { filter = [$(printf '"a|^%s$|", ' "$@") "r|.|"] allow_mixed_block_sizes = 1 }
		activation { monitoring = 0 }
		backup { backup = 0 archive = 0 }
	END
}

toggle_lvm_snapshot() {
	if [[ -e /dev/lab/backup ]]; then
		lvremove -qq --yes lab/backup
	else
		lvcreate -qq --yes --snapshot --name backup --size 16M lab/volume
	fi
}

# map NAME TABLE: makes /dev/mapper/NAME, or gives it that table.
map() {
	if [[ -e /dev/mapper/$1 ]]; then
		dmsetup reload "$1" --table "$2"
		dmsetup resume "$1"
	else
		dmsetup create "$1" --table "$2"
	fi
}

# Takes down whatever is mounted or mapped, from the top.
remove_stack() {
	[[ $(</proc/mounts) != *' /tmp/fs '* ]] || umount /tmp/fs
	[[ ! -e /sys/block/md0/md ]] || mdadm --quiet --stop /dev/md0
	[[ -z $(echo /sys/block/dm-*) ]] || dmsetup remove_all
	[[ -z $(echo /sys/block/dm-*) ]] || die "dm devices are still in use: $(dmsetup ls)"
	rm -rf /dev/lab /dev/mapper/[!c]* /dev/mapper/crypt
}

# make_array LEVEL SIZE DEVICE...: the devices hold zeros, so /dev/md0 needs no first resync.
make_array() {
	need "raid${1/#5/456}"
	mdadm --quiet --create /dev/md0 --level="$1" --size="$2" --raid-devices=$(($# - 2)) --assume-clean --run \
		--bitmap=none "${@:3}"
}

damage_cables() {
	local n
	for n; do damage_packets "$n"; done
}

mend_cables() {
	local n
	for n; do mend_packets "$n"; done
}
