# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2034 # The parts use the disks and the options.
#
# Shared by the parts that run I/O, on one queue of 128.

# shellcheck source=scripts/bench.d/lib.sh
. "$(dirname "${BASH_SOURCE[0]}")/lib.sh"

FIO=(fio --output-format=json --direct=1 --ioengine=libaio --size=32M --time_based --thread)

# Left to itself, a load settles at one of several batch sizes, whose rates differ by
# half with either driver. With these it submits the whole depth at once.
BATCHED=("--iodepth_batch_submit=$DEPTH" "--iodepth_batch_complete_min=$DEPTH")

# rates VARIANT JOB...: each JOB is LABEL:DISK:RW:SIZE:DEPTH. $MORE has further options for fio.
rates() {
	local job label disk rw size depth options value
	read -ra options <<<"${MORE:-}"
	for job in "${@:2}"; do
		IFS=: read -r label disk rw size depth <<<"$job"
		options+=("--name=$size $rw, $label" "--filename=$disk" "--rw=$rw" "--bs=$size" "--iodepth=$depth" --stonewall)
	done
	"${FIO[@]}" --ramp_time="${RAMP:-300ms}" --runtime="${RUNTIME:-1}" "${options[@]}" |
		jq -r '.jobs[] | "\(.jobname):\(.read.iops + .write.iops | round)"' |
		while IFS=: read -r label value; do
			record "$label" "$1" "$value" IOPS
		done
}

# long_requests VARIANT LABEL DISK DRIVE: sequential reads and writes of 128 KiB. The block layer merges
# them if the target allows it, and scsi_debug takes a time for each command that grows with the square
# of its length. So they run a second time, with the target's block layer cutting them up for DRIVE.
long_requests() {
	local limit=/sys/block/${4##*/}/queue/max_sectors_kb usual
	usual=$(<"$limit")
	RUNTIME=18 rates "$1" "$2:$3:"{read,write}:128k:8
	echo 128 >"$limit"
	RUNTIME=1500ms rates "$1" "$2, short drive:$3:"{read,write}:128k:8
	echo "$usual" >"$limit"
}

# start DRIVER [PARAMETER...]: connects, and finds the disks.
start() {
	close_controllers
	load_driver "$@"
	open_controller lab 1
	plain=$(disk "${CTRLS[0]}" 1)
	[[ ${TARGET_PI:-} != 1 ]] || protected=$(disk "${CTRLS[0]}" 2)
}

stop() {
	close_controllers
	remove_target
	remove_links
	unload rdma_rxe
}
