# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# The steps that scenarios are made of. Each prints `outcome STEP RESULT`, and ends the scenario unless
# RESULT is `ok`, `refused` or `damaged`. Documentation/parity.rst
# lists the steps. What they do inside the guests is in scripts/guest/host.sh and target.sh.
#
# With DRIVERS=stock, every guest has the stock driver whatever the scenario says.

STATE=$PAIR/state
mkdir -p "$STATE"
# The statuses of pi-load and of the host's functions that call it.
LOST=10 REFUSED=11 DAMAGED=12

remember() { echo "${*:2}" >"$STATE/$1"; }

recall() { cat "$STATE/$1"; }

# The name of the step that is running, which is the outermost function that the scenario has called.
step_name() {
	local name last
	for name in "${FUNCNAME[@]}"; do
		[[ $name != source ]] || break
		last=$name
	done
	echo "$last"
}

# Whether each guest that has logged a fault has the stock driver. During change_driver, either may be at work.
is_stock_fault() {
	local end
	has_fault && [[ $(step_name) != change_driver ]] || return 1
	for end in host target; do
		! has_fault $end || [[ ${DRIVERS:-$(recall $end)} == stock ]] || return 1
	done
}

# outcome STATUS [OUTPUT]: reports the end of a step.
outcome() {
	local result=failed
	case $1 in
	0) result=ok ;;
	"$LOST") result=lost ;;
	"$REFUSED") result=refused ;;
	"$DAMAGED") result=damaged && touch "$PAIR/served-damage" ;;
	"$HUNG") result=hung ;;
	"$CRASHED") result=crashed ;;
	esac
	! has_fault || result=crashed
	echo "outcome $(step_name) $result"
	[[ ! $result =~ ^(ok|refused|damaged)$ ]] || return 0
	printf '%s\n' "${2:-}"
	! is_stock_fault || echo 'only a guest with the stock driver has crashed'
	if has_fault; then show_fault; else tail -v -n 8 "$PAIR"/{host,target}/log | sed "s|$PAIR/||"; fi
	[[ $result != hung ]] || show_blocked_tasks
	exit 1
}

# must END COMMAND...: a part of a step, which fails with it.
must() {
	local output status=0
	output=$(on "$@") || status=$?
	# Only a probe may find the witness refused or damaged.
	((status == 0)) || outcome $((status == REFUSED ? 1 : status == DAMAGED ? LOST : status)) "$output"
}

# Ends a step once every path is live again, and the load has made progress.
settle() {
	must host settle
	outcome 0
}

# choose_driver END ours|stock: prints the driver that this run gives the end, and notes what was asked.
choose_driver() {
	remember "$1" "$2"
	echo "${DRIVERS:-$2}"
}

other_driver() { if [[ $(recall "$1") == ours ]]; then echo stock; else echo ours; fi; }

# drivers HOST TARGET native|round-robin|dm|dm-bio: the first step. Each driver is `ours` or `stock`.
drivers() {
	boot host target
	remember multipath "$3"
	must host set_up "$(choose_driver host "$1")" "$3"
	must target use_driver "$(choose_driver target "$2")"
	outcome 0
}

# format_drives FORMAT TYPE first|last NSID...: the tuples of a new drive are all ones.
format_drives() {
	local nsid size=${1%+*} metadata=${1#*+} blocks is_first=0
	[[ $3 == last ]] || is_first=1
	must target format_drives "$1" "$2" $is_first "${@:4}"
	blocks=$((DRIVE_BYTES / (size + metadata)))
	for nsid in "${@:4}"; do
		echo ",logical_block_size=$size,physical_block_size=$size,ms=$metadata,pi=$2,pil=$is_first" >"$PAIR/format$nsid"
		head -c $((blocks * metadata)) /dev/zero | tr '\0' '\377' |
			dd of="$(drive_file "$nsid")" bs=1M seek=$((blocks * size)) oflag=seek_bytes conv=notrunc status=none
	done
}

# drives COUNT nvme FORMAT TYPE crc16|crc64 first|last: FORMAT is such as 512+8, and TYPE is that of the
# PI, or 0. The last word says where in its metadata a block has its tuple.
# drives COUNT scsi|zoned BLOCK_SIZE TYPE dix|no-dix
drives() {
	local nsids first=1
	# LVM must not find an earlier volume group on the drive that `grow` may add.
	fallocate --punch-hole --length "$DRIVE_BYTES" "$(drive_file 7)"
	if [[ $2 == nvme ]]; then
		[[ $5 == crc16 ]] || first=4
		[[ $5 == crc16 || $3 == 4096+16 ]] || die "QEMU reports crc64 only for a drive's first format, which is 4096+16"
		mapfile -t nsids < <(seq $first $((first + $1 - 1)))
		remember format "$3"
		remember nsids "${nsids[@]}"
		format_drives "$3" "$4" "$6" "${nsids[@]}"
		must target use_nvme_drives "${nsids[@]}"
	else
		remember format "$3+0"
		must target use_scsi_drives "$@"
	fi
	outcome 0
}

# stack_on_target none|file|lvm|origin|thin|md1|md5|md10 pi|no-port-pi|no-pi: exports that, with both PI
# switches on, with the subsystem's alone, or with neither.
stack_on_target() {
	remember pi "$2"
	must target make_volume "$1"
	must target export_volume "$2"
	outcome 0
}

# path N tcp, or path N rdma HOST TARGET: connects over cable N. Each adapter is `offload` or `plain`.
path() {
	remember "path$1" "${@:2}"
	must target add_port "$1" "$2" "${4:-}"
	must host add_path "$1" "$2" "${3:-}"
	settle
}

# stack_on_host none|lvm|md|crypt|null-crypt raw|xfs|ext4: makes that, and starts the load on it.
stack_on_host() {
	remember stack "$@"
	must host make_stack "$@"
	must host start_load
	settle
}

# snapshot host|target: takes one of that end's volume, or removes the one that there is.
snapshot() {
	must "$1" toggle_snapshot
	settle
}

# grow same|plain: the target's volume grows, on a drive like its first or on one without metadata.
grow() {
	local format
	format=$(recall format)
	[[ $1 == same ]] || format_drives "${format%+*}+0" 0 last 7
	must target grow_volume "$1"
	must host follow_growth
	settle
}

# trim: the host discards the space that it does not use.
trim() {
	local status=0 output
	output=$(on host trim) || status=$?
	((status != 0 && status != REFUSED)) || must host settle
	outcome $status "$output"
}

# reset N: the host resets the controller of that path.
reset() {
	must host reset_path "$1"
	settle
}

# leave N: the host disconnects that path.
leave() {
	rm "$STATE/path$1"
	must host remove_path "$1"
	settle
}

# withdraw N [toggle-pi]: the target takes the subsystem off that port for a moment, and may turn the
# port's PI switch over meanwhile.
withdraw() {
	must target bounce_port "$@"
	settle
}

# cut N: that cable is out for two seconds.
cut() {
	plug_cable "$1" off
	sleep 2
	plug_cable "$1" on
	settle
}

# each_path FUNCTION: calls it with the arguments of each `path` that the host has not left.
each_path() {
	local n words
	for n in 0 1; do
		[[ -e $STATE/path$n ]] || continue
		read -ra words <"$STATE/path$n"
		"$1" "$n" "${words[@]}"
	done
}

restore_port() { must target add_port "$1" "$2" "${4:-}"; }

restore_path() { must host add_path "$1" "$2" "${3:-}"; }

# restart_host DRIVER [reboot]: stops everything on the host, and puts it together again.
restart_host() {
	local stack
	read -ra stack <"$STATE/stack"
	must host stop_load
	must host take_down
	[[ -z ${2:-} ]] || { expect_no_fault && power_off host && boot host; }
	must host set_up "$(choose_driver host "$1")" "$(recall multipath)"
	each_path restore_path
	must host assemble_stack "${stack[@]}"
	must host start_load
}

# change_driver host|target: from ours to the stock one, or back. The target's hosts keep running.
change_driver() {
	if [[ $1 == host ]]; then
		restart_host "$(other_driver host)"
	else
		must target remove_ports
		must target use_driver "$(choose_driver target "$(other_driver target)")"
		each_path restore_port
	fi
	settle
}

# reboot host|target ours|stock: the target loses its power under the load, and must have nothing
# stacked on an NVMe drive. The host stops its load first.
reboot() {
	local nsids
	if [[ $1 == host ]]; then
		restart_host "$2" reboot
	else
		expect_no_fault
		power_off target
		boot target
		read -ra nsids <"$STATE/nsids"
		must target use_driver "$(choose_driver target "$2")"
		must target use_nvme_drives "${nsids[@]}"
		must target make_volume none
		must target export_volume "$(recall pi)"
		each_path restore_port
	fi
	settle
}

# probe read|write UNDO...: has the host read or write the witness, which the load leaves alone. UNDO then
# ends the damage, which also releases a request that was being tried again and again.
probe() {
	local status=0 output
	output=$(on host probe "$1") || status=$?
	((status == 0 || status == REFUSED || status == DAMAGED)) || outcome $status "$output"
	"${@:2}"
	must host end_probe
	if [[ $1 == write ]]; then
		((status != 0)) || output=$(on host pi-load probe /tmp/data) || status=$?
		must host pi-load plant /tmp/data
	fi
	must host settle
	outcome "$status" "$output"
}

# spoil one|all DISTANCE: damages one block of the witness on the target's NVMe drives, and probes it.
spoil() {
	local nsid files=()
	for nsid in $(recall nsids); do
		files+=("$(drive_file "$nsid")")
	done
	build/bin/pi-load spoil "$STATE/undo" "$(recall format)" "$@" "${files[@]}" || outcome 1
	probe read build/bin/pi-load unspoil "$STATE/undo"
}

# rot one|all: a bit flips in the first copy of a block, or in every copy.
rot() { spoil "$1" 0; }

# misplace one|all DISTANCE: a block gets the data and the tuple of the one so many blocks before it.
misplace() { spoil "$@"; }

# damage_wire read|write N...: those cables damage the witness on its way.
damage_wire() {
	local sender=host
	[[ $1 == write ]] || sender=target
	must $sender damage_cables "${@:2}"
	probe "$1" must $sender mend_cables "${@:2}"
}

# The last step: checks the data and the file system, and takes everything down.
finish() {
	must host stop_load
	must host check_stack
	must host take_down
	must target take_down
	remember is-clean
	outcome 0
}
