# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# Shared by the parts that connect, reset and disconnect: takes the time of one
# such step, and counts the firmware commands of each end.

# shellcheck source=scripts/bench.d/lib.sh
. "$(dirname "${BASH_SOURCE[0]}")/lib.sh"

# What the names of the measures end in, and what the model charges for a command.
CASE='' SLOTS='' DELAY=0

# counter LINK NAME
counter() { echo "$(<"/sys/kernel/debug/rxe_pi/rxe$1/$2")"; }

# Sets COUNTS to the commands so far, for MRs and for QPs, of the host and then the target.
read_commands() {
	local link kind files
	COUNTS=()
	for link in 1 0; do
		files=/sys/kernel/debug/rxe_pi/rxe$link
		for kind in '' qp_; do
			COUNTS+=($(($(<"$files/${kind}create_cmds") + $(<"$files/${kind}destroy_cmds"))))
		done
	done
}

held_mrs() { echo $(($(counter "$1" plain_mrs) + $(counter "$1" integrity_mrs))); }

held_qps() { echo $(($(counter "$1" qp_create_cmds) - $(counter "$1" qp_destroy_cmds))); }

# The target cleans up after the host has left, and the host scans after it has connected.
is_settled() {
	local before=${COUNTS[*]}
	read_commands
	[[ ${COUNTS[*]} == "$before" && $(held_qps 0) == "$(held_qps 1)" ]]
}

settle() {
	local ctrl
	for ctrl in "${CTRLS[@]}"; do
		disk "$ctrl" 1 >/dev/null
	done
	[[ -n ${TARGET:-} ]] || { COUNTS=() && PATIENCE=3600 wait_for is_settled; }
}

has_no_mrs() { [[ $(held_mrs 0)$(held_mrs 1) == 00 ]]; }

# step NAME VARIANT COMMAND...: the model charges only while COMMAND runs, and after a disconnect until
# the last MR is gone. The counts include what the two ends go on to do afterwards.
step() {
	local start taken before qps
	if [[ -z ${TARGET:-} ]]; then
		read_commands
		before=("${COUNTS[@]}")
		set_param rxe_pi cmd_delay_us "$DELAY"
	fi
	start=${EPOCHREALTIME/[.,]/}
	"${@:3}"
	taken=$((${EPOCHREALTIME/[.,]/} - start))
	if [[ $1 == disconnect && -z ${TARGET:-} ]]; then
		PATIENCE=3600 wait_for has_no_mrs
		record "last MR freed, $SLOTS$CASE" "$2" "$(seconds $((${EPOCHREALTIME/[.,]/} - start)))" s
	fi
	[[ -n ${TARGET:-} ]] || set_param rxe_pi cmd_delay_us 0
	[[ -z $SLOTS ]] || record "$1, $SLOTS$CASE" "$2" "$(seconds $taken)" s
	settle
	[[ -n ${TARGET:-} ]] || printf '{"step":"%s","variant":"%s","controllers":%d,"queues":%d,%s}\n' \
		"$1$CASE" "$2" "$CONTROLLERS" "$QUEUES" "$(
			printf '"%s":%d,' host_mr_commands $((COUNTS[0] - before[0])) host_qp_commands $((COUNTS[1] - before[1])) \
				target_mr_commands $((COUNTS[2] - before[2])) target_qp_commands $((COUNTS[3] - before[3]))
			printf '"host_mrs":%d,"target_mrs":%d' "$(held_mrs 1)" "$(held_mrs 0)"
		)" >>"$SAMPLES"
	[[ $1$2 == connectours && -z ${TARGET:-} ]] || return 0
	qps=$((COUNTS[1] - before[1] + COUNTS[3] - before[3]))
	BASIS=exact record "commands to connect$CASE" all $((qps + COUNTS[0] - before[0] + COUNTS[2] - before[2])) ''
	BASIS=exact record "commands to connect$CASE" 'QPs alone' $qps ''
}

# record_mrs VARIANT: by the RDMA core's count. Firmware pages on mlx5 are about 2.1
# for a plain MR and 8.3 for an integrity MR.
record_mrs() {
	[[ -z ${TARGET:-} ]] || { record 'MRs after connecting' "$1" "$(host_mrs)" MRs && return; }
	BASIS=exact record "MRs after connecting$CASE" "$1" "$(rdma -j res show rxe1 | jq '.[0].mr')" MRs
	record "firmware memory$CASE" "$1" $((($(counter 1 plain_mrs) * 21 + $(counter 1 integrity_mrs) * 83) * 4 / 10)) KiB
}

# use VARIANT: loads its drivers, and serves $CONTROLLERS subsystems. "Switch alone" is the stock
# pair, with the host on an adapter without offload.
use() {
	local target=ours
	[[ $1 != *stock* && $1 != 'switch alone' ]] || target=stock
	if [[ -z ${TARGET:-} && $target${TARGET_PI:-} != "${SERVING:-}" ]]; then
		load_target $target
		serve_subsystems "$CONTROLLERS"
		SERVING=$target${TARGET_PI:-}
	fi
	[[ -n ${TARGET:-} ]] || set_handover "$([[ $1 == 'switch alone' ]] && echo N || echo Y)"
	case $1 in
	stock | 'switch alone') load_driver stock ;;
	'ours, pi_enable=0') load_driver ours pi_enable=0 ;;
	'ours, plain full') load_driver ours mr_reserve=$DEPTH ;;
	'ours, both full') load_driver ours mr_pools=eager ;;
	*) load_driver ours ;;
	esac
}
