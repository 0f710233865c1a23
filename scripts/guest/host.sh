# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# The host of `scripts/vm --pair`: its paths, what it stacks on the disk, and the load. /tmp/data leads
# to the device or the file that pi-load uses.

# shellcheck source=scripts/guest/end.sh
. /src/scripts/guest/end.sh

# The status of pi-load for a request that has failed.
REFUSED=11
# pi-load keeps its record of what it has written outside the guest, where that outlasts a boot.
RECORD=/job/load

prepare_end() { :; }

# set_up ours|stock native|round-robin|dm|dm-bio
set_up() {
	local native=N
	[[ $2 == dm* ]] || native=Y
	if ! holds /sys/module/nvme_core/parameters/multipath $native; then
		unload nvme_rdma nvme_rdma_pi nvme_tcp nvme_fabrics nvme_core
		modprobe nvme-core multipath=$native
		modprobe nvme-tcp
	fi
	[[ $2 != dm* ]] || need dm-multipath dm-round-robin
	if [[ $2 == round-robin ]]; then set_param nvme_core iopolicy round-robin; else set_param nvme_core iopolicy numa; fi
	remember multipath "$2"
	load_driver nvme "$1"
}

has_dm_multipath() { knows multipath && [[ $(</tmp/state/multipath) == dm* ]]; }

controllers() {
	local file
	for file in /tmp/state/path?; do value_of "$file"; done
}

# Makes the map of dm-multipath fit the paths, with a priority group for each as multipathd has by default.
map_paths() {
	local ctrl disk disks=() groups='' features='1 queue_if_no_path'
	for ctrl in $(controllers); do
		disk=$(disk "$ctrl" 1) disks+=("$disk") groups+=" round-robin 0 1 1 $disk 1"
	done
	remember disks "${disks[@]}"
	if ! has_dm_multipath; then
		remember disk "${disks[0]}"
	else
		! holds /tmp/state/multipath dm-bio || features='3 queue_if_no_path queue_mode bio'
		map paths "0 $(blockdev --getsz "${disks[0]}") multipath $features 0 ${#disks[@]} 1$groups"
		knows disk || in_background checker reinstate_paths
		remember disk /dev/mapper/paths
	fi
}

# add_path N tcp, or add_path N rdma offload|plain
add_path() {
	local reply options=nr_io_queues=2,queue_size=32,keep_alive_tmo=15,reconnect_delay=1,ctrl_loss_tmo=-1
	[[ $2 == tcp ]] || add_adapter "$1" "$3"
	options+=,hostnqn=${HOST[1]},hostid=${HOST[3]},nqn=$NQN_PREFIX:lab
	{ echo "transport=$2,traddr=$(link_address "$1"),trsvcid=4420,$options" >&3 && read -r reply <&3; } 3<>/dev/nvme-fabrics
	reply=${reply%%,*}
	remember "path$1" "nvme${reply#*=}"
	map_paths
}

remove_path() {
	local ctrl
	ctrl=$(recall "path$1")
	rm "/tmp/state/path$1"
	map_paths
	echo 1 >"/sys/class/nvme/$ctrl/delete_controller"
}

reset_path() { echo 1 >"/sys/class/nvme/$(recall "path$1")/reset_controller"; }

# Does the work of multipathd's checker, for as long as there is a map.
reinstate_paths() {
	local status disk
	while status=$(dmsetup status paths); do
		[[ $status != *' F '* ]] || for disk in $(recall disks); do
			dmsetup message paths 0 reinstate_path "$disk" || true
		done
		read -rt 1 -u "$SILENCE" || true
	done
}

are_paths_live() {
	local file
	for file in /tmp/state/path?; do
		holds "/sys/class/nvme/$(<"$file")/state" live || return
	done
}

# make_layer create|assemble none|lvm|md|crypt|null-crypt: prints the device that the layer gives.
make_layer() {
	local disk cipher
	disk=$(recall disk)
	case $2 in
	none) echo "$disk" ;;
	lvm)
		use_lvm "$disk"
		if [[ $1 == create ]]; then
			vgcreate -qq --yes --force --physicalextentsize 1M lab "$disk"
			lvcreate -qq --yes --name volume --size 24M lab
		else
			vgchange -qq --activate y lab
		fi
		echo /dev/lab/volume
		;;
	md)
		# The legs are two parts of the disk, as kpartx would map them.
		need dm-mod raid1
		map leg0 "0 61440 linear $disk 2048"
		map leg1 "0 61440 linear $disk 65536"
		if [[ $1 == create ]]; then
			make_array 1 24M /dev/mapper/leg[01]
		else
			mdadm --quiet --assemble --run /dev/md0 /dev/mapper/leg[01]
		fi
		echo /dev/md0
		;;
	crypt | null-crypt)
		# Only with the null cipher can a block be found on the drive, to be damaged there.
		cipher='cipher_null-ecb -'
		[[ $2 == null-crypt ]] || cipher="aes-xts-plain64 $(printf '%032d' 1 2)"
		need dm-crypt
		map crypt "0 49152 crypt $cipher 0 $disk 2048 1 allow_discards"
		echo /dev/mapper/crypt
		;;
	*) die "there is no layer '$2'" ;;
	esac
}

# open_stack raw|xfs|ext4 DEVICE
open_stack() {
	remember top "$@"
	if [[ $1 == raw ]]; then
		ln -sf "$2" /tmp/data
	else
		mount -t "$1" "$2" /tmp/fs
		ln -sf /tmp/fs/data /tmp/data
	fi
}

# make_stack LAYER raw|xfs|ext4
make_stack() {
	local device
	device=$(make_layer create "$1")
	[[ $2 == raw ]] || need "$2"
	case $2 in
	# With these three set, mkfs.xfs agrees to make a small file system.
	xfs) TEST_DIR=1 TEST_DEV=1 QA_CHECK_FS=1 mkfs.xfs -qfK -d size=24m "$device" >/dev/null ;;
	ext4) mke2fs -qF -t ext4 -b 4096 -N 64 -J size=4 -E nodiscard,lazy_journal_init "$device" 24M ;;
	esac
	open_stack "$2" "$device"
	# The witness needs one extent, which ext4 does not always give to its pieces. `misplace` would otherwise
	# copy a block that was never written, whose tuple of all ones tells every driver to check nothing.
	[[ $2 == raw ]] || fallocate -l 64KiB /tmp/fs/data
	pi-load plant /tmp/data
}

assemble_stack() {
	local device
	device=$(make_layer assemble "$1")
	[[ $2 == raw ]] || need "$2"
	open_stack "$2" "$device"
}

toggle_snapshot() { toggle_lvm_snapshot; }

has_grown() { (($(blockdev --getsz "$1") > 131072)); }

follow_growth() {
	local disk
	for disk in $(recall disks); do
		wait_for has_grown "$disk"
	done
	map_paths
	[[ ! -e /dev/lab/volume || -e /dev/lab/backup ]] || lvextend -qq --size +4M lab/volume
}

# A disk that takes no discards counts as refusing them.
trim() {
	local top device output
	read -r top device </tmp/state/top
	if [[ $top == raw ]]; then set -- blkdiscard -f --offset 8M --length 8M "$device"; else set -- fstrim /tmp/fs; fi
	output=$("$@" 2>&1) && return
	[[ $output != *'not supported'* ]] || return $REFUSED
	die "$output"
}

# in_background NAME COMMAND...: leaves its status in /tmp/state/NAME.status, and its words in NAME.out.
in_background() {
	rm -f "/tmp/state/$1.status"
	{
		local status=0
		"${@:2}" >"/tmp/state/$1.out" 2>&1 || status=$?
		remember "$1.status" $status
	} >/dev/null 2>&1 &
}

has_ended() { [[ -s /tmp/state/$1.status ]]; }

# result_of NAME: of a command in the background, once it has ended. The caller outside limits the time.
result_of() {
	PATIENCE=3600 wait_for has_ended "$1"
	cat "/tmp/state/$1.out"
	return "$(recall "$1.status")"
}

start_load() {
	local device options=()
	read -r _ device </tmp/state/top
	holds "/sys/block/${device##*/}/queue/zoned" host-managed && options=(--zoned)
	remember rounds 0
	remember running
	in_background load pi-load run /tmp/data $RECORD /tmp/state "$(blockdev --getss "$device")" "${options[@]}"
}

has_gone_on() { (($(</tmp/state/rounds) > $1)) || has_ended load; }

# Waits until every path is live, and each thread of the load has then written and read again.
settle() {
	PATIENCE=3600 wait_for are_paths_live
	knows rounds || return 0
	PATIENCE=3600 wait_for has_gone_on $(($(</tmp/state/rounds) + 1))
	! knows load.status || result_of load
}

# pi-load reads back all that it has ever written, and then ends.
stop_load() {
	rm -f /tmp/state/{running,rounds}
	result_of load
}

are_paths_reinstated() { [[ $(dmsetup status paths) != *' F '* ]]; }

# After a failover, both kinds of multipath stay with the second path. It must not be luck which path meets the damage.
return_to_first_path() {
	local file
	if has_dm_multipath; then
		wait_for are_paths_reinstated
		dmsetup message paths 0 switch_group 1
	elif holds /tmp/state/multipath native; then
		# A change of the policy makes the core choose again.
		for file in /sys/class/nvme-subsystem/*/iopolicy; do
			echo round-robin >"$file"
			echo numa >"$file"
		done
	fi
}

# probe read|write: a request that has had no answer after ten seconds counts as refused.
probe() {
	local verb=probe
	[[ $1 == read ]] || verb=plant
	return_to_first_path
	in_background probe pi-load $verb /tmp/data
	(PATIENCE=10 wait_for has_ended probe) || return $REFUSED
	result_of probe
}

end_probe() { result_of probe || true; }

check_stack() {
	local top device
	read -r top device </tmp/state/top
	[[ $top != raw ]] || return 0
	umount /tmp/fs
	if [[ $top == xfs ]]; then xfs_repair -n -P -o force_geometry "$device"; else e2fsck -fn "$device"; fi
}

take_down() {
	remove_stack
	remove_target
	! knows checker.out || wait_for has_ended checker
	rm -f /tmp/state/*
}

# The same after a step that has failed, when requests may be waiting for a target that has gone.
abandon() {
	rm -f /tmp/state/running
	! has_dm_multipath || dmsetup message paths 0 fail_if_no_path || true
	remove_target
	! knows rounds || stop_load || true
	take_down
}
