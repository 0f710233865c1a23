# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# Sourced by every test. Any command that fails ends the test.

# shellcheck source=scripts/guest/lab.sh
. /src/scripts/guest/lab.sh
# shellcheck source=tests/lib/adapters.sh
. /src/tests/lib/adapters.sh
# shellcheck source=tests/lib/drives.sh
. /src/tests/lib/drives.sh
# shellcheck source=tests/lib/expect.sh
. /src/tests/lib/expect.sh
# shellcheck source=tests/lib/faults.sh
. /src/tests/lib/faults.sh
# shellcheck source=tests/lib/kunit.sh
. /src/tests/lib/kunit.sh
# shellcheck source=tests/lib/packets.sh
. /src/tests/lib/packets.sh
# shellcheck source=tests/lib/pi.sh
. /src/tests/lib/pi.sh
# shellcheck source=tests/lib/report.sh
. /src/tests/lib/report.sh
# shellcheck source=tests/lib/storm.sh
. /src/tests/lib/storm.sh

RANDOM=${SEED:-0}
[[ -z ${SOAK:-} ]] || PATIENCE=300
# Under emulation, these start four times faster than coreutils' do.
hash -p "$(type -P busybox)" ln mkdir rm rmdir sleep tr

# skip REASON: for a test that this kernel cannot run.
skip() { echo "$*" && exit 77; }

# Linux 6.12 has no BIP_CHECK_GUARD. Its drives check every bio, and its multipath disks get no profile.
can_clear_checks() { [[ $(uname -r) != 6.1[23].* ]]; }

needs_profiles() { can_clear_checks || grep -qw nvme_core.multipath=N /proc/cmdline || skip 'this kernel gives a multipath disk no profile'; }

needs_unchecked_bios() { can_clear_checks || skip "on this kernel, the target's drive checks every bio"; }

# has_diag CONTROLLER: whether the core counts that path's retries and failovers, as Linux 6.12 does not.
has_diag() { compgen -G "/sys/class/nvme/$1/nvme*n*/diag" >/dev/null; }

# size QUICK FULL: the first for `make test`, the second for `make soak`.
size() { if [[ -n ${SOAK:-} ]]; then echo "$2"; else echo "$1"; fi; }

expect_mrs() { expect "the MR count" "$(count_mrs)" "$1"; }

has_mrs() { [[ $(count_mrs) == "$1" ]]; }

# log_lines PATTERN: how often the kernel logged it during this test.
log_lines() { dmesg | { grep -cE -- "$1" || (($? == 1)); }; }

logged() { (($(log_lines "$1") > 0)); }

# Empties the log, but not of a fault that the runner has yet to see.
clear_log() { ! first_fault --read-clear || die "the kernel reported a fault"; }

expect_log() { logged "$1" || die "the kernel did not log '$1'"; }

# rxe_counter NAME [LINK]
rxe_counter() { value_of "/sys/kernel/debug/rxe_pi/rxe${2:-0}/$1"; }

# wait_state CONTROLLER STATE
wait_state() { wait_for holds "/sys/class/nvme/$1/state" "$2"; }

# expect_pi CONTROLLER FILE=VALUE...
expect_pi() {
	local pair
	for pair in "${@:2}"; do
		expect_file "/sys/class/nvme/$1/pi/${pair%=*}" "${pair#*=}"
	done
}

# pi_above CONTROLLER FILE NUMBER
pi_above() { (($(pi "$1" "$2") > $3)); }

# expect_above CONTROLLER FILE NUMBER
expect_above() { pi_above "$@" || die "$2 of $1 is $(pi "$1" "$2"), expected more than $3"; }

TRACING=/sys/kernel/tracing

# trace_events [EVENT]: starts an empty trace of that event of nvme_rdma_pi, or of all.
trace_events() {
	modprobe nvme_rdma_pi
	echo 1 >"$TRACING/events/nvme_rdma_pi/${1:+nvme_rdma_pi_$1/}enable"
	: >$TRACING/trace
}

# The host's MRs in sysfs are those of the RDMA core. It needs `trace_events grow` before
# the connect, since only that tells the size of the admin queue's pool.
mrs_agree() { (($(pi "$1" plain_mrs) + $(pi "$1" integrity_mrs) + $(grep -c "$1: qid=0 " $TRACING/trace) == $(host_mrs))); }

# target_counter NAME
target_counter() { value_of "/sys/kernel/debug/nvmet_rdma_pi/$1"; }

# read_block DISK [LBA]: one that bypasses the page cache.
read_block() { dd if="$1" of=/dev/null iflag=direct bs="$(<"/sys/block/${1##*/}/queue/logical_block_size")" skip="${2:-0}" count=1 status=none; }

# burst DISK [OPTION...]: reads 128 blocks at once on each of two CPUs.
# A failure ends the test even under wait_for, which would otherwise try again.
burst() {
	fio --disk_util=0 --name=burst --filename="$1" --direct=1 --ioengine=libaio --rw=randread --iodepth=128 --iodepth_batch=128 \
		--number_ios=256 --thread --numjobs=2 --cpus_allowed=0,1 --cpus_allowed_policy=split "${@:2}" >/dev/null ||
		die "the burst on $1 failed"
}

reset_controller() { echo 1 >"/sys/class/nvme/$1/reset_controller"; }

# Nothing has failed, been reset or been logged for want of an MR.
expect_quiet_log() {
	expect "the troubles logged" "$(dmesg | grep -E 'nvme_rdma_pi: nvme|Failed to map|I/O [Ee]rror|error recovery|timeout' | grep -v 'gets no integrity profile' || true)" ''
}

# Both modules show the value of pi_enable that is in force.
expect_switch() {
	expect_file /sys/module/nvme_rdma/parameters/pi_enable "$1"
	expect_file /sys/module/nvme_rdma_pi/parameters/pi_enable "$1"
}

# With no option to modprobe, PI is off on a link with handover and one without.
expect_off_as_booted() {
	modprobe nvme-rdma
	set_param nvme_rdma_pi mr_pools eager
	expect_switch N
	serve 1
	set_param rxe_pi handover N
	add_link 1
	publish lab 1
	for link in 0 1; do
		ctrl=$(LINK=$link connect)
		expect_mrs 288
		disconnect "$ctrl"
	done
}

# write_all VALUE FILE...: a glob that matches no file must not pass for success.
write_all() {
	(($# > 1)) || die "there is no file to write '$1' to"
	local file
	for file in "${@:2}"; do
		echo "$1" >"$file"
	done
}

round_robin() { write_all round-robin /sys/class/nvme-subsystem/*/iopolicy; }

# count_requests FOLDER: the number that the block device with this folder in sysfs has completed.
count_requests() {
	local reads writes
	read -r reads _ _ _ writes _ <"$1/stat"
	echo $((reads + writes))
}

requests_done() { count_requests "/sys/block/${1##*/}"; }

has_done() { (($(requests_done "$1") > $2)); }

# start_load DISK [OPTION...]: verifies DISK again and again in the background,
# and returns once I/O flows.
start_load() {
	local before
	before=$(requests_done "$1")
	rm -f /tmp/stop-load
	while [[ ! -e /tmp/stop-load ]]; do
		verify "$@" --io_size="${PASS:-16M}" 2>/tmp/load-errors || exit
	done &
	LOADS+=($!)
	wait_for has_done "$1" $((before + 8))
}

# Waits for the loads to finish their pass. None may have seen an error.
stop_load() {
	local load
	touch /tmp/stop-load
	for load in "${LOADS[@]}"; do
		wait "$load" || die "the load failed: $(</tmp/load-errors)"
	done
	LOADS=()
}

# The same for loads whose disk is gone.
abandon_load() {
	touch /tmp/stop-load
	wait "${LOADS[@]}" || true
	LOADS=()
}
