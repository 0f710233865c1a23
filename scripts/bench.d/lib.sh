# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# Shared by the parts of the benchmark. They run in a guest, with a modelled
# firmware cost, or with TARGET set on a real host.

# shellcheck source=scripts/guest/lab.sh
. "$(dirname "${BASH_SOURCE[0]}")/../guest/lab.sh"

DEPTH=128
# shellcheck disable=SC2034 # The parts use it.
DELAY_US=200
OURS=/lib/modules/$(uname -r)/updates
BASIS=modelled

# record MEASURE VARIANT VALUE UNIT
record() {
	printf '{"measure":"%s","variant":"%s","value":%s,"unit":"%s","basis":"%s"}\n' "$@" "$BASIS" >>"$SAMPLES"
	printf '  %-36s %-20s %s %s\n' "$@"
}

seconds() { printf '%d.%06d' $(($1 / 1000000)) $(($1 % 1000000)); }

# load_driver stock | load_driver ours [PARAMETER...]: the host's.
load_driver() {
	unload nvme_rdma nvme_rdma_pi
	modprobe -a nvme-fabrics rdma_cm
	if [[ $1 == stock ]]; then
		load_stock nvme-rdma
	else
		insmod "$OURS/nvme_rdma_pi.ko" "${@:2}"
		insmod "$OURS/nvme-rdma.ko"
	fi
}

# load_target stock|ours: takes the target down, to be served again with that driver.
load_target() {
	remove_target
	unload nvmet_rdma nvmet_rdma_pi
	modprobe -a nvmet rdma_cm
	if [[ $1 == stock ]]; then load_stock nvmet-rdma; else modprobe nvmet-rdma; fi
}

# The target is on link 0 and the host on link 1, so each has a modelled firmware of its own.
add_two_machines() {
	[[ -z ${TARGET:-} ]] || return 0
	# The stock driver's longest waits are not hangs.
	sysctl -q kernel.hung_task_timeout_secs=0
	add_cable
	add_link 0
	add_link 1
	FROM=,host_traddr=$(link_address 1)
}

# set_handover Y|N: for the host's adapter.
set_handover() {
	! holds /sys/module/rxe_pi/parameters/handover "$1" || return 0
	rdma link delete rxe1
	set_param rxe_pi handover "$1"
	add_link 1
}

# serve_subsystems COUNT: each has one namespace, with PI if TARGET_PI is 1.
serve_subsystems() {
	local n backing=/dev/nullb0
	[[ -z ${TARGET:-} ]] || return 0
	remove_target
	modprobe null_blk
	[[ ${TARGET_PI:-} != 1 ]] || backing=$(scsi_disk)
	for ((n = 0; n < $1; n++)); do
		add_subsystem "s$n"
		add_namespace "s$n" 1 "$backing"
		publish "s$n"
	done
}

# open_controller SUBSYSTEM QUEUES [POLL_QUEUES]: adds it to CTRLS.
open_controller() {
	local poll=${3:-0} kinds
	# The driver allows one queue of each kind for each CPU.
	kinds=nr_io_queues=$(($2 - poll))
	(($2 - poll <= CPUS)) || kinds="nr_io_queues=$((($2 - poll) / 2)),nr_write_queues=$((($2 - poll) / 2))"
	((poll == 0)) || kinds+=,nr_poll_queues=$poll
	SUBSYSTEM=$1 connect_directly "$kinds,queue_size=$DEPTH${FROM:-}"
	CTRLS+=("$CTRL")
}

# Opens $CONTROLLERS of them, with $QUEUES and $POLL_QUEUES.
open_controllers() {
	local n
	for ((n = 0; n < CONTROLLERS; n++)); do
		open_controller "s$n" "$QUEUES" "${POLL_QUEUES:-0}"
	done
}

# tell_all FILE: has each controller reset or delete itself, one after another.
tell_all() {
	local ctrl
	for ctrl in "${CTRLS[@]}"; do
		echo 1 >"/sys/class/nvme/$ctrl/$1"
	done
}

close_controllers() {
	tell_all delete_controller
	CTRLS=()
}

CTRLS=()
CPUS=$(nproc)
if [[ -n ${TARGET:-} ]]; then
	BASIS=measured
	OURS=${MODULES:-$(dirname "${BASH_SOURCE[0]}")/../../build/modules}
	[[ -e $OURS/nvme_rdma_pi.ko ]] || die "$OURS has no modules; build them with: make KDIR=TREE"
	! grep -qsx rdma /sys/class/nvme/*/transport /dev/null || die "this reloads nvme-rdma; disconnect its controllers first"
	address=$TARGET port=4420
	[[ $TARGET == *:*:* || $TARGET != *:* ]] || address=${TARGET%:*} port=${TARGET#*:}
	load_driver stock
	nqn=$(nvme discover -t rdma -a "$address" -s "$port" -o json |
		jq -er 'first(.records[] | select(.subtype == "nvme subsystem")).subnqn') || die "$TARGET offers no subsystem"
	WHERE="traddr=$address,trsvcid=$port,nqn=$nqn,duplicate_connect"
	[[ ! -s /etc/nvme/hostnqn || ! -s /etc/nvme/hostid ]] || WHERE+=",hostnqn=$(</etc/nvme/hostnqn),hostid=$(</etc/nvme/hostid)"
	trap 'close_controllers; unload nvme_rdma nvme_rdma_pi' EXIT
fi
