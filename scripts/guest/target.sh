# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# The target of `scripts/vm --pair`: its drives, the volume that it makes of them, and its ports.

# shellcheck source=scripts/guest/end.sh
. /src/scripts/guest/end.sh

SUBSYSTEM_DIR=$NVMET/subsystems/$NQN_PREFIX:lab
# QEMU's numbers for its formats.
declare -A LBA_FORMATS=([512+0]=0 [512+8]=1 [512+16]=2 [512+64]=3 [4096+0]=4 [4096+8]=5 [4096+16]=6 [4096+64]=7)

prepare_end() { modprobe -a nvme nvmet nvmet-tcp; }

use_driver() { load_driver nvmet "$1"; }

# format_drives FORMAT TYPE IS_FIRST NSID...
format_drives() {
	local nsid
	for nsid in "${@:4}"; do
		nvme format "$(backing_disk "$nsid")" --lbaf="${LBA_FORMATS[$1]}" --pi="$2" --pil="$3" --force >/dev/null
	done
}

use_nvme_drives() {
	local nsid drives=()
	for nsid; do
		drives+=("$(backing_disk "$nsid")")
	done
	remember drives "${drives[@]}"
}

has_scsi_drives() {
	local drives=(/dev/sd?)
	((${#drives[@]} == $1))
}

# use_scsi_drives COUNT scsi|zoned BLOCK_SIZE TYPE dix|no-dix
use_scsi_drives() {
	local options=(lbpu=1) dix=0
	[[ $2 == scsi ]] || options=(zbc=managed zone_nr_conv=0 zone_size_mb=16)
	[[ $5 == no-dix ]] || dix=1
	need sd_mod
	modprobe scsi_debug dev_size_mb=96 add_host="$1" per_host_store=1 delay=0 sector_size="$3" dif="$4" dix=$dix "${options[@]}"
	wait_for has_scsi_drives "$1"
	remember drives /dev/sd?
}

# make_volume none|file|lvm|origin|thin|md1|md5|md10: each has at least 64 MiB.
make_volume() {
	local drives
	read -ra drives </tmp/state/drives
	remember kind "${1/origin/lvm}"
	case $1 in
	none) remember volume "${drives[0]}" ;;
	file)
		# ext4 changes its inode blocks while they are being written, which a drive with PI refuses
		# now and then, under either driver. XFS locks a block for the write.
		need xfs
		TEST_DIR=1 TEST_DEV=1 QA_CHECK_FS=1 mkfs.xfs -qfK "${drives[0]}" >/dev/null
		mount -t xfs "${drives[0]}" /tmp/fs
		truncate -s 64M /tmp/fs/volume
		remember volume /tmp/fs/volume
		;;
	lvm | origin)
		use_lvm "${drives[@]}" "$(backing_disk 7)"
		vgcreate -qq --yes --force --physicalextentsize 1M lab "${drives[0]}"
		lvcreate -qq --yes --name volume --size 64M lab
		[[ $1 == lvm ]] || toggle_lvm_snapshot
		remember volume /dev/lab/volume
		;;
	thin)
		need dm-thin-pool
		# dm-thin changes its metadata while that is being written, which a drive with PI now and then refuses.
		map pool "0 163840 thin-pool $(backing_disk 7) ${drives[0]} 128 0"
		dmsetup message pool 0 create_thin 0
		map thin '0 131072 thin /dev/mapper/pool 0'
		remember volume /dev/mapper/thin
		;;
	md*)
		make_array "${1#md}" "$([[ $1 == md5 ]] && echo 32M || echo 64M)" "${drives[@]}"
		remember volume /dev/md0
		;;
	*) die "there is no volume of the kind '$1'" ;;
	esac
}

# export_volume pi|no-port-pi|no-pi: the serial number and the UUID are fixed, so that hosts know them after a boot.
export_volume() {
	local dir=$SUBSYSTEM_DIR/namespaces/1 pi=0
	[[ $1 == no-pi ]] || pi=1
	if [[ $1 == pi ]]; then remember port-pi 1; else remember port-pi 0; fi
	TARGET_PI=$pi add_subsystem lab
	echo 0123456789 >"$SUBSYSTEM_DIR/attr_serial"
	mkdir "$dir"
	recall volume >"$dir/device_path"
	echo 6e766d65-7264-4d61-8070-690000000002 >"$dir/device_uuid"
	echo 1 >"$dir/enable"
}

# add_port N tcp, or add_port N rdma offload|plain
add_port() {
	local port=$NVMET/ports/$(($1 + 1)) setting
	if [[ $2 == rdma ]]; then
		add_adapter "$1" "$3"
		TARGET_PI=$(recall port-pi) publish lab "$1"
		return
	fi
	mkdir "$port"
	for setting in trtype=tcp adrfam=ipv4 "traddr=$(link_address "$1")" trsvcid=4420; do
		echo "${setting#*=}" >"$port/addr_${setting%=*}"
	done
	publish lab "$1"
}

# bounce_port N [toggle-pi]
bounce_port() {
	local switch=$NVMET/ports/$(($1 + 1))/param_pi_enable
	withdraw lab "$1"
	[[ -z ${2:-} ]] || echo $((!$(<"$switch"))) >"$switch"
	sleep 0.3
	publish lab "$1"
}

remove_ports() {
	local port
	for port in "$NVMET"/ports/*; do
		rm -f "$port"/subsystems/*
		rmdir "$port"
	done
}

toggle_snapshot() {
	if holds /tmp/state/kind lvm; then
		toggle_lvm_snapshot
	elif knows snapshot; then
		dmsetup message pool 0 delete 1
		rm /tmp/state/snapshot
	else
		dmsetup suspend thin
		dmsetup message pool 0 create_snap 1 0
		dmsetup resume thin
		remember snapshot
	fi
}

# grow_volume same|plain
grow_volume() {
	local drives spare
	read -ra drives </tmp/state/drives
	case $(recall kind) in
	file) truncate -s 72M /tmp/fs/volume ;;
	lvm)
		if [[ $1 == same ]]; then spare=${drives[1]}; else spare=$(backing_disk 7); fi
		vgextend -qq --yes --force lab "$spare"
		lvextend -qq --size +8M lab/volume "$spare"
		;;
	thin) map thin '0 147456 thin /dev/mapper/pool 0' ;;
	md5) mdadm --quiet --grow /dev/md0 --size=36M --assume-clean ;;
	md*) mdadm --quiet --grow /dev/md0 --size=72M --assume-clean ;;
	esac
	echo 1 >"$SUBSYSTEM_DIR/namespaces/1/revalidate_size"
}

take_down() {
	remove_target
	remove_stack
	unload scsi_debug
	rm -f /tmp/state/*
}
