# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# A fabric inside one guest: Soft-RoCE links, an NVMe target and a host.
#
# Link N is the interface labN, the device rxeN, the address 192.0.2.(N+1) and
# the target's port N+1. Subsystem NAME has the NQN $NQN_PREFIX:NAME.

set -euo pipefail
shopt -s inherit_errexit nullglob

NVMET=/sys/kernel/config/nvmet
NQN_PREFIX=nqn.2026-12.org.example
HOST=(--hostnqn "$NQN_PREFIX:host" --hostid 6e766d65-7264-4d61-8070-690000000001)

die() {
	echo "${0##*/}: $*" >&2
	exit 1
}

# Nothing ever arrives here. Waiting for it costs far less than starting `sleep`.
exec {SILENCE}<> <(:)

# wait_for COMMAND...: repeats COMMAND until it succeeds, for up to $PATIENCE (60) seconds.
wait_for() {
	local deadline=$((SECONDS + ${PATIENCE:-60}))
	until "$@"; do
		((SECONDS < deadline)) || die "timed out waiting for: $*"
		read -rt 0.1 -u "$SILENCE" || true
	done
}

# holds FILE VALUE
holds() { [[ -e $1 && $(<"$1") == "$2" ]]; }

link_address() { echo "192.0.2.$(($1 + 1))"; }

# An interface is made with this address, because udev would replace a random one a moment
# later. The RDMA core then replaces its GIDs, which can break a connection that is being made.
link_mac() { printf '02:00:c0:00:02:%02x\n' $(($1 + 1)); }

# add_interface N
add_interface() {
	[[ ! -e /sys/class/net/lab$1 ]] || return 0
	ip link add "lab$1" address "$(link_mac "$1")" mtu "${MTU:-4200}" up type dummy
	ip address add "$(link_address "$1")/32" dev "lab$1"
}

# add_link [N]
add_link() {
	local n=${1:-0}
	[[ -d /sys/module/rdma_rxe ]] || modprobe rdma_rxe
	add_interface "$n"
	rdma link add "rxe$n" type rxe netdev "lab$n"
}

# The MRs that the RDMA core counts, on all links.
count_mrs() { rdma res show | awk '{ for (i = 1; i < NF; i++) if ($i == "mr") n += $(i + 1) } END { print n + 0 }'; }

# mrs_of MODULE: those of them that belong to it.
mrs_of() { rdma res show mr | awk -v name="[$1]" 'index($0, name) { n++ } END { print n + 0 }'; }

host_mrs() { mrs_of nvme_rdma; }

# value_of FILE: as `cat`, which takes a while to start.
value_of() {
	local text
	text=$(<"$1") && echo "$text"
}

# pi CONTROLLER FILE
pi() { value_of "/sys/class/nvme/$1/pi/$2"; }

# wait_pi CONTROLLER FILE VALUE
wait_pi() { wait_for holds "/sys/class/nvme/$1/pi/$2" "$3"; }

# set_param MODULE NAME VALUE
set_param() { echo "$3" >"/sys/module/$1/parameters/$2"; }

# find_disk CONTROLLER NSID: prints the block device. Names follow the order of
# the scan, so nvme0n3 need not be NSID 3.
find_disk() {
	local path name
	for path in /sys/class/nvme/"$1"/nvme*n*; do
		holds "$path/nsid" "$2" || continue
		# With multipath, nvmeScXnY is a hidden path to the disk nvmeSnY.
		name=${path##*/}
		[[ $name != *c* ]] || name=${name%c*}n${name##*n}
		[[ -b /dev/$name ]] && echo "/dev/$name" && return
	done
	return 1
}

# disk CONTROLLER NSID: the same, once the namespace has been scanned.
disk() {
	local rescan=$((SECONDS + 5))
	wait_for find_or_rescan "$@"
}

# nvmet announces a namespace just before it enables it, so a quick scan can miss it.
find_or_rescan() {
	find_disk "$@" && return
	((SECONDS < rescan)) || { echo 1 >"/sys/class/nvme/$1/rescan_controller" && rescan=$((SECONDS + 5)); }
	return 1
}

# backing_disk NSID: a namespace of QEMU's controller.
backing_disk() {
	[[ -d /sys/module/nvme ]] || modprobe nvme
	disk nvme0 "$1"
}

find_scsi_disk() {
	[[ $(echo /sys/bus/pseudo/drivers/scsi_debug/adapter0/host*/target*/*/block/*) =~ sd[a-z]+$ ]] &&
		[[ -b /dev/${BASH_REMATCH[0]} ]] && echo "/dev/${BASH_REMATCH[0]}"
}

# scsi_disk [PARAMETER...]: prints a disk with Type 1 PI that is all in the guest's memory.
scsi_disk() {
	modprobe sd_mod
	modprobe scsi_debug dev_size_mb=32 dif=1 dix=1 delay=0 "$@"
	wait_for find_scsi_disk
}

# add_subsystem NAME
add_subsystem() {
	[[ -d /sys/module/nvmet_rdma ]] || modprobe -a nvme nvmet-rdma
	mkdir "$NVMET/subsystems/$NQN_PREFIX:$1"
	echo 1 >"$NVMET/subsystems/$NQN_PREFIX:$1/attr_allow_any_host"
	echo "${TARGET_PI:-0}" >"$NVMET/subsystems/$NQN_PREFIX:$1/attr_pi_enable"
}

# add_namespace NAME NSID [DEVICE]: by default QEMU's namespace of that NSID.
add_namespace() {
	local dir=$NVMET/subsystems/$NQN_PREFIX:$1/namespaces/$2 device
	device=${3:-$(backing_disk "$2")}
	mkdir "$dir"
	echo "$device" >"$dir/device_path"
	echo 1 >"$dir/enable"
}

# publish NAME [LINK]: offers the subsystem on the link's port.
publish() {
	local port=$NVMET/ports/$((${2:-0} + 1))
	if [[ ! -d $port ]]; then
		mkdir "$port"
		echo rdma >"$port/addr_trtype"
		echo ipv4 >"$port/addr_adrfam"
		link_address "${2:-0}" >"$port/addr_traddr"
		echo 4420 >"$port/addr_trsvcid"
		echo "${TARGET_PI:-0}" >"$port/param_pi_enable"
		echo 256 >"$port/param_max_queue_size"
	fi
	ln -s "$NVMET/subsystems/$NQN_PREFIX:$1" "$port/subsystems/"
}

# publish_tcp NAME: offers it over TCP too, which has no PI, on port 9 at link 0's address.
publish_tcp() {
	local port=$NVMET/ports/9 setting
	modprobe -a nvme-tcp nvmet-tcp
	if [[ ! -d $port ]]; then
		mkdir "$port"
		for setting in trtype=tcp adrfam=ipv4 "traddr=$(link_address 0)" trsvcid=4430; do
			echo "${setting#*=}" >"$port/addr_${setting%=*}"
		done
	fi
	ln -s "$NVMET/subsystems/$NQN_PREFIX:$1" "$port/subsystems/"
}

# withdraw NAME [LINK]: takes it off the port, which drops its connections.
withdraw() { rm "$NVMET/ports/$((${2:-0} + 1))/subsystems/$NQN_PREFIX:$1"; }

# serve NSID...: link 0, and on it the subsystem `lab` with these namespaces.
serve() {
	local nsid
	[[ -e /sys/class/infiniband/rxe0 || -e /sys/class/infiniband/siw0 ]] || add_link
	add_subsystem lab
	for nsid; do
		add_namespace lab "$nsid"
	done
	publish lab
}

# connect [OPTION...]: connects to $SUBSYSTEM (lab) over $LINK (0) with two
# queues of 128, and prints the controller's name.
connect() {
	[[ -d /sys/module/nvme_rdma ]] || modprobe nvme-rdma
	nvme connect -t rdma -a "$(link_address "${LINK:-0}")" -s 4420 -n "$NQN_PREFIX:${SUBSYSTEM:-lab}" \
		"${HOST[@]}" --nr-io-queues 2 --queue-size 128 --reconnect-delay 1 --keep-alive-tmo 60 \
		"$@" | sed -n 's/^connecting to device: //p'
}

connect_tcp() { LINK=0 connect --transport tcp --trsvcid 4430 "$@"; }

# connect_directly OPTIONS: the same with the driver's own options, and with the
# name left in CTRL. nvme-cli's scan of sysfs grows with the number of controllers.
connect_directly() {
	local reply where=${WHERE:-traddr=192.0.2.$((${LINK:-0} + 1)),nqn=$NQN_PREFIX:${SUBSYSTEM:-lab}}
	{ echo "transport=rdma,$where,keep_alive_tmo=600,$1" >&3 && read -r reply <&3; } 3<>/dev/nvme-fabrics || return
	reply=${reply%%,*}
	# shellcheck disable=SC2034 # The callers use it.
	CTRL=nvme${reply#*=}
}

disconnect() { nvme disconnect -d "$1" >/dev/null; }

# verify DISK [OPTION...]: has fio write blocks of mixed sizes and read them back.
verify() {
	local report
	[[ -b $1 ]] || die "'$1' is not a disk"
	report=$(fio --disk_util=0 --direct=1 --ioengine=libaio --iodepth=16 --rw=randwrite \
		--bsrange=4k-64k --size=4M --verify=crc32c --verify_fatal=1 --verify_state_save=0 \
		--randseed="$RANDOM" --name=verify --filename="$1" "${@:2}" 2>&1) || {
		echo "$report" >&2
		return 1
	}
	[[ ! $report =~ READ:[^$'\n']*\ io=([0-9.]+[KMG]i)B ]] || echo "${BASH_REMATCH[1]}" >>/tmp/verified
}

# Takes down all that the functions above made, but for the links.
remove_target() {
	local path
	for path in /sys/class/nvme/nvme*; do
		holds "$path/transport" pcie || echo 1 >"$path/delete_controller"
	done
	rm -f "$NVMET"/ports/*/subsystems/*
	# Linux 6.12 may have leaked a reference to a namespace, and rmdir would then leave that enabled.
	for path in "$NVMET"/subsystems/*/namespaces/*/enable; do
		echo 0 >"$path"
	done
	for path in "$NVMET"/ports/* "$NVMET"/subsystems/*/namespaces/* "$NVMET"/subsystems/*; do
		rmdir "$path"
	done
}

remove_links() {
	local path
	for path in /sys/class/infiniband/*; do
		rdma link delete "${path##*/}"
	done
	for path in /sys/class/net/lab*; do
		[[ ! -e $path ]] || ip link delete "${path##*/}"
	done
	while ip rule del pref 9 2>/dev/null; do
		ip rule del pref 10
	done
}

# load_stock MODULE: the kernel's own, even though ours is installed.
load_stock() { insmod "$(find "/lib/modules/$(uname -r)/kernel/" -name "$1.ko*" -print -quit)"; }

# unload MODULE...: removes those that are loaded, in order.
unload() {
	local module
	for module; do
		[[ -d /sys/module/$module ]] || continue
		# A deleted controller lets go of its driver a moment later.
		wait_for holds "/sys/module/$module/refcnt" 0
		rmmod "$module"
	done
}

# blocks read|write DISK LBA COUNT PREFIX [PRINFO [OPTION...]]: moves blocks and
# their tuples, untouched by the block layer, to or from PREFIX.data and PREFIX.pi.
# PRINFO is 8 for PRACT, plus 4, 2 and 1 to check the guard, app and ref tags.
blocks() {
	local dir=/sys/block/${2##*/} opcode=2 size command
	[[ $1 == read ]] || opcode=1
	size=$(<"$dir/queue/logical_block_size")
	command=(nvme io-passthru "$2" "--$1" "--opcode=$opcode" --namespace-id="$(<"$dir/nsid")"
		--cdw10="$3" --cdw14="$3" "--cdw12=$(((${6:-0} << 26) | ($4 - 1)))")
	if ! holds "$dir/integrity/format" none; then
		"${command[@]}" --data-len=$(($4 * size)) --input-file="$5.data" \
			--metadata-len=$(($4 * 8)) --metadata="$5.pi" "${@:7}" 2>&1
		return
	fi
	# A disk without a profile takes no buffer of tuples, so each follows its block.
	rm -f "$5.all"
	[[ $1 == read ]] || interleave join "$5" "$4" "$size"
	"${command[@]}" --data-len=$(($4 * (size + 8))) --input-file="$5.all" "${@:7}" 2>&1 || return
	[[ $1 == write ]] || interleave split "$5" "$4" "$size"
}

# interleave join|split PREFIX COUNT BLOCK_SIZE: between PREFIX.all and the other two files.
interleave() {
	perl -e '
		my ($verb, $prefix, $count, $size) = @ARGV;
		my @modes = $verb eq "join" ? qw(> < <) : qw(< > >);
		my ($all, @parts) = map { open my $file, shift(@modes), "$prefix.$_" or die "$prefix.$_: $!"; $file } qw(all data pi);
		for my $part ((0, 1) x $count) {
			my ($from, $to) = $verb eq "join" ? ($parts[$part], $all) : ($all, $parts[$part]);
			read $from, my $bytes, $part ? 8 : $size;
			print $to $bytes;
		}' "$@"
}

# flip FILE OFFSET: changes one bit.
flip() {
	local byte
	byte=$(od -An -tu1 -j"$2" -N1 "$1")
	# shellcheck disable=SC2059 # The format is the byte.
	printf "\\$(printf %o $((byte ^ 1)))" | dd of="$1" bs=1 seek="$2" conv=notrunc status=none
}

# damage_block NSID LBA: changes one bit of that block's data on QEMU's disk.
damage_block() {
	blocks read "$(backing_disk "$1")" "$2" 1 /tmp/block >/dev/null
	flip /tmp/block.data 100
	blocks write "$(backing_disk "$1")" "$2" 1 /tmp/block >/dev/null
}

# damage_packets LINK [all]: changes the packets full of the letter A that leave it, or all of 4 KiB, as
# a faulty adapter would. The change is a multiple of CRC-32's polynomial, so RoCE's own checksum still holds.
damage_packets() {
	local match=(u32 0x41414141 0xffffffff at 200)
	[[ -z ${2:-} ]] || match=(u16 0x1000 0x1000 at 2)
	tc qdisc replace dev "lab$1" clsact
	tc filter add dev "lab$1" egress protocol ip u32 match "${match[@]}" action pedit \
		munge offset 200 u32 invert retain 0x410671db munge offset 204 u32 invert retain 0x01000000
}

# mend_packets LINK: the qdisc stays, because a link drops packets while a qdisc comes or goes.
mend_packets() { tc filter del dev "lab$1" egress; }

# Links 0 and 1 as the two ends of a veth pair.
#
# Both addresses are local, so packets between them would take the loopback
# device. The rules send them across, and deliver them once they have arrived.
add_cable() {
	local n
	ip link add lab0 address "$(link_mac 0)" mtu "${MTU:-4200}" type veth \
		peer lab1 address "$(link_mac 1)" mtu "${MTU:-4200}"
	[[ -z $(ip rule show pref 0) ]] || { ip rule add pref 100 table local && ip rule del pref 0; }
	for n in 0 1; do
		ip address add "$(link_address $n)/32" dev lab$n
		ip link set lab$n up
		ip rule add pref 9 iif lab$n to "$(link_address $n)" table local
		sysctl -q net.ipv4.conf.lab$n.accept_local=1
	done
	for n in 0 1; do
		ip route add "$(link_address $((1 - n)))" dev lab$n table 1$n
		ip neighbour add "$(link_address $((1 - n)))" dev lab$n lladdr "$(<"/sys/class/net/lab$((1 - n))/address")"
		ip rule add pref 10 from "$(link_address $n)" to "$(link_address $((1 - n)))" table 1$n
	done
}
