#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# Paths of every kind come, go, are reset and change their format, and every block is verified.
# vm: --threads multi
# soak only

# shellcheck source=tests/lib/test.sh
. "$(dirname "$0")/../lib/test.sh"

export TARGET_PI=1
add_link
set_param rxe_pi handover N
add_link 1
add_subsystem lab
# These are all of one size, because the NVMe core upsets lockdep when it resizes a disk.
for nsid in 1 2 3 4; do
	map_disk format$nsid "0 16384 linear $(backing_disk $nsid) 0"
done
namespace=$NVMET/subsystems/$NQN_PREFIX:lab/namespaces/1 format=2
add_namespace lab 1 /dev/mapper/format$format
publish lab 0
publish lab 1
publish_tcp lab
options=(--queue-size 16 --duplicate-connect)
# This path is reset and dropped, but never deleted.
anchor=$(connect "${options[@]}")

start() {
	disk=$(disk "$anchor" 1)
	PASS=1M start_load "$disk" --size=1M --iodepth=8 --bsrange=4k-160k
}

# The target's own disk has the same bytes, and the block layer checks its tuples.
stop() {
	stop_load
	cmp <(dd if="$disk" bs=1M count=1 iflag=direct status=none) \
		<(dd if=/dev/mapper/format$format bs=1M count=1 iflag=direct status=none)
}

# join COMMAND: the target may give out the ID of a path that is reconnecting, and the NVMe core
# then refuses the newcomer. No other refusal is a reason to try again.
clashes=0
join() {
	"$1" "${options[@]}" >/dev/null 2>/tmp/refusal && return
	(($(log_lines 'Duplicate cntlid') > clashes++)) || die "$1 failed: $(</tmp/refusal)"
	return 1
}

op_connect() {
	pick_controller
	((${#ctrls[@]} < 5)) || return 0
	pick auto auto software offload
	set_param nvme_rdma_pi pi_engine "$picked"
	LINK=$((RANDOM % 2))
	wait_for join connect
}
op_tcp() {
	pick_controller
	((${#ctrls[@]} >= 5)) || wait_for join connect_tcp
}
op_delete() { delete_any_but "$anchor"; }
op_reset() {
	pick_controller
	# A controller that is recovering refuses.
	reset_controller "$picked" 2>/dev/null || true
}
op_drop() {
	pick 0 1 8
	withdraw lab "$picked"
	publish lab "$picked"
}
op_switch() {
	pick 0 1
	set_target_pi $((1 - $(<"$NVMET/ports/$((picked + 1))/param_pi_enable"))) "$picked"
}
op_policy() {
	pick numa round-robin queue-depth
	write_all "$picked" /sys/class/nvme-subsystem/*/iopolicy
}
# has_blocks BYTES: every path has found the namespace again.
has_blocks() {
	local ctrl
	for ctrl in /sys/class/nvme/nvme[1-9]*; do
		holds "$(path_of "${ctrl##*/}")/queue/logical_block_size" "$1" && continue
		echo 1 >"$ctrl/rescan_controller"
		return 1
	done
}
op_reformat() {
	stop
	format=$(((format + RANDOM % 3) % 4 + 1))
	echo 0 >"$namespace/enable"
	echo /dev/mapper/format$format >"$namespace/device_path"
	echo 1 >"$namespace/enable"
	sleep 2
	wait_for has_blocks "$(blockdev --getss /dev/mapper/format$format)"
	start
}

start
round_robin
# A short run too has each kind once.
first=(connect tcp switch reset reformat drop policy delete)
for ((n = 0; n < $(size 18 300); n++)); do
	pick connect{,,} tcp delete{,} reset{,} drop switch{,} policy reformat
	picked=${first[n]:-$picked}
	run_operation "$n" "$picked"
	wait_for has_done "$disk" "$(requests_done "$disk")"
done
stop
expect "the damage and the refusals logged" "$(log_lines 'damaged data|refused: ')" 0
remove_target
unmap_disk format{1,2,3,4}
count_operations
