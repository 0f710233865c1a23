# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# Makes the kernel's allocator fail for one module, in whichever thread it runs.

FAILSLAB=/sys/kernel/debug/failslab
SLABS=/sys/kernel/slab

# failslab FILE=VALUE...
failslab() {
	local pair
	for pair; do
		echo "${pair#*=}" >"$FAILSLAB/${pair%=*}"
	done
}

# module_text require|reject MODULE: settings for the range of its functions.
module_text() {
	grep -F "[$2]" /proc/kallsyms | grep -E '^\w+ [tT] ' | grep -vE 'init_module|__pfx|init[A-Z_]*\s' | sort |
		sed -n "1s/^\(\w*\).*/$1-start=0x\1/p; \$s/^\(\w*\).*/$1-end=0x\1/p"
}

# spare_slabs CACHE...: the debug kernel's own records would double the number of steps.
spare_slabs() {
	local file name
	for file in "$SLABS"/*/failslab; do
		name=${file#"$SLABS"/}
		[[ " $* " == *" ${name%/*} "* ]] || echo 1 >"$file"
	done
	failslab cache-filter=Y
}

# aim_faults MODULE [EXCEPT]: at allocations that have MODULE on their stack, and not EXCEPT.
aim_faults() {
	trap 'failslab probability=0' EXIT
	failslab ignore-gfp-wait=N verbose=0 stacktrace-depth=32 reject-start=0 reject-end=0
	[[ ! -e $SLABS/kmemleak_object ]] || spare_slabs kmemleak_object debug_objects_cache
	# shellcheck disable=SC2046 # It is a list of words.
	failslab $(module_text require "$1") $([[ -z ${2:-} ]] || module_text reject "$2")
}

# The kernel counts matching allocations, fails when the count is a multiple of
# `interval`, and never resets it. After a failure it equals the interval, but
# for an interval of 1, which counts nothing.
fail_nth() { failslab times=1 "interval=$(($(cat /tmp/fault-count 2>/dev/null || echo 0) + $1))" probability=100; }

fault_fired() { holds $FAILSLAB/times 0 && sed 's/^1$/0/' $FAILSLAB/interval >/tmp/fault-count; }

# sweep TITLE STRIDE COMMAND...: runs COMMAND with its first allocation failing, then one
# STRIDE later, and so on until it makes fewer allocations than that.
sweep() {
	local step faults=0
	for ((step = 1; ; step += $2)); do
		echo "<6>$1: allocation $step fails" >/dev/kmsg
		fail_nth $step
		"${@:3}"
		faults=$((faults + 1))
		fault_fired || break
	done
	until fault_fired; do
		"${@:3}"
	done
	failslab probability=0
	((faults > 1)) || die "$1 made too few allocations for a sweep"
	echo "$1: $faults failed allocations, up to the ${step}th"
}

# For a sweep: a plain and a PI namespace, the host's driver, and data to write.
serve_for_sweep() {
	TARGET_PI=1 serve 1 2
	modprobe nvme-rdma
	head -c 64k /dev/urandom >/tmp/data
}

connect_for_sweep() { connect_directly nr_io_queues=2,queue_size=16,reconnect_delay=1,ctrl_loss_tmo=-1; }

# with_parked_write DISK COMMAND...: the write starts as soon as its queue is live again.
with_parked_write() {
	dd if=/tmp/data of="$1" bs=64k oflag=direct status=none &
	"${@:2}"
	wait_state "$CTRL" live
	wait $!
}
