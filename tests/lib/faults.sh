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
	grep -F "[$2]" /tmp/symbols | grep -E '^\w+ [tT] ' | grep -vE 'init_module|__pfx|init[A-Z_]*\s' | sort |
		sed -n "1s/^\(\w*\).*/$1-start=0x\1/p; \$s/^\(\w*\).*/$1-end=0x\1/p"
}

# The debug kernel is too slow to also fail its own records, and the block layer's
# files in debugfs, which would more than double the number of steps.
spare_debug_slabs() {
	local file
	for file in "$SLABS"/*/failslab; do
		[[ $file =~ /(kmemleak_object|debug_objects_cache|debugfs_inode_cache|dentry)/ ]] || echo 1 >"$file"
	done
	failslab cache-filter=Y
}

# aim_faults MODULE [EXCEPT]: at allocations that have MODULE on their stack, and not EXCEPT.
aim_faults() {
	[[ -d $FAILSLAB ]] || skip 'this kernel has no fault injection'
	trap 'failslab probability=0' EXIT
	failslab ignore-gfp-wait=N verbose=0 stacktrace-depth=32 reject-start=0 reject-end=0
	grep -F '[' /proc/kallsyms >/tmp/symbols
	[[ ! -e $SLABS/kmemleak_object ]] || spare_debug_slabs
	# shellcheck disable=SC2046 # It is a list of words.
	failslab $(module_text require "$1") $([[ -z ${2:-} ]] || module_text reject "$2")
}

# The kernel counts matching allocations, fails when the count is a multiple of
# `interval`, and never resets it. After a failure it equals the interval, or is
# just past it if another thread was allocating too. The first allocation would
# then be missed, so that one takes an interval of 1, which counts nothing.
fail_nth() {
	local count=0
	[[ $1 == 1 || ! -e /tmp/fault-count ]] || count=$(</tmp/fault-count)
	failslab "interval=$((count + $1))" times=1 probability=100
}

fault_fired() {
	holds $FAILSLAB/times 0 || return
	holds $FAILSLAB/interval 1 || echo "$(<$FAILSLAB/interval)" >/tmp/fault-count
}

# sweep TITLE STRIDE LEAST COMMAND...: runs COMMAND with one allocation failing, then the one STRIDE
# later, and so on until it makes too few. The seed picks the first. COMMAND is known to make more
# than LEAST, so a sweep that ends sooner has been aimed wrongly.
sweep() {
	local first=$((1 + ${SEED:-0} % $2)) step faults=0
	for ((step = first; ; step += $2)); do
		echo "<4>$1: allocation $step fails" >/dev/kmsg
		fail_nth $step
		"${@:4}"
		faults=$((faults + 1))
		fault_fired || break
	done
	until fault_fired; do
		"${@:4}"
	done
	failslab probability=0
	((step > $3 && faults > 3)) || die "the sweep of $1 ended at allocation $step after $faults faults, which is too soon"
	echo "$1: $faults failed allocations, from number $first to $step"
}

# For a sweep: a plain and a PI namespace, the host's driver, and data to write.
#
# Sweeps repeat a great deal, so their guests have one CPU, they use busybox, which
# starts fast, and ib_core.force_mr=1 has the target use plain MRs too.
serve_for_sweep() {
	TARGET_PI=1 serve 1 2
	modprobe nvme-rdma
	head -c 64k /dev/urandom >/tmp/data
}

connect_for_sweep() { connect_directly nr_io_queues=1,nr_write_queues=1,queue_size=16,reconnect_delay=1,ctrl_loss_tmo=-1; }

# with_parked_write DISK COMMAND...: the write starts as soon as its queue is live again.
with_parked_write() {
	busybox dd if=/tmp/data of="$1" bs=64k oflag=direct status=none &
	"${@:2}"
	wait_state "$CTRL" live
	wait $!
}

FAIL_PAGES=/sys/kernel/debug/fail_page_alloc

# aim_page_faults MODULE: as `aim_faults`, which must come first, for whole pages.
aim_page_faults() {
	# shellcheck disable=SC2046 # It is a list of words.
	FAILSLAB=$FAIL_PAGES failslab ignore-gfp-wait=N min-order=0 verbose=0 stacktrace-depth=32 interval=1 times=-1 \
		$(module_text require "$1")
}

# aim_bounce_faults MODULE: the same for its bounce pages alone. The target's module also calls the
# core and the block layer, which allocate too.
aim_bounce_faults() {
	aim_page_faults "$1"
	# shellcheck disable=SC2046 # It is a list of words.
	FAILSLAB=$FAIL_PAGES failslab $(grep -F "[$1]" /tmp/symbols | sort | grep -A1 ' rust_ext_sg_alloc_page\s' |
		sed '1s/^\(\w*\).*/require-start=0x\1/; 2s/^\(\w*\).*/require-end=0x\1/')
}

# fail_pages PERCENT
fail_pages() { FAILSLAB=$FAIL_PAGES failslab "probability=$1"; }

# count_faults FOLDER COMMAND...: prints the bytes or the pages that COMMAND had the module allocate.
# Nothing fails while there is `space`, and each allocation takes its size from that.
count_faults() {
	local space=$((1 << 30))
	FAILSLAB=$1 failslab space=$space times=-1 probability=100
	"${@:2}" >/dev/null
	FAILSLAB=$1 failslab probability=0
	echo $((space - $(<"$1/space")))
	FAILSLAB=$1 failslab space=0
}
