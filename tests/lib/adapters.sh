# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# The jobs that every kind of adapter must pass, on link 0.

# The sizes that end in part of a page on the wire, with tuples or without.
ODD_SIZES=--bssplit=4608/30:8704/30:16896/20:33280/20

# expect_no_retries CONTROLLER: no command has failed, not even one that then succeeded.
expect_no_retries() { ! has_diag "$1" || expect "the retries" "$(sort -u /sys/class/nvme/"$1"/nvme*n*/diag/command_retries_count)" 0; }

# main_job [NSID...]: with nothing configured, a plain and a PI namespace keep their data, through
# a reset too, and damage is caught.
main_job() {
	local nsid disk
	(($#)) || set -- 1 2
	TARGET_PI=1 serve "$@"
	CTRL=$(connect --queue-size 32)
	for nsid; do
		disk=$(disk "$CTRL" "$nsid")
		verify "$disk" "$(all_sizes "$disk")" --size="$(size 2M 16M)"
		((nsid == 1)) || expect_good_tuples "$nsid"
	done
	disk=$(disk "$CTRL" 2)
	expect "the protection" "$(grep -o '^2.*' "/sys/class/nvme/$CTRL/pi/formats" | cut -d' ' -f3)" host
	verify "$disk" $ODD_SIZES --size="$(size 2M 16M)" --offset=1M
	expect_pi "$CTRL" guard_errors=0 reftag_errors=0 changed_in_flight=0
	expect_quiet_log
	expect_no_retries "$CTRL"

	PASS=$(size 1M 16M) start_load "$disk"
	reset_controller "$CTRL"
	stop_load
	damage_block 2 5
	refuses 'error reading' read_block "$disk" 5
	read_block "$disk" 6
	expect_pi "$CTRL" reftag_errors=0
	dd if=/dev/zero of="$disk" oflag=direct bs=4k count=1 status=none
	remove_target
}

# has_surplus CONTROLLER DISK: it reads only what has been written. QEMU fails a block that never
# was, if it shares a page with one that was.
has_surplus() { burst "$2" --size=1M && pi_above "$1" plain_mrs 12; }

# shortage_job ERROR: the link runs out of MRs, and says so with that errno. I/O goes on, the
# driver knows why, and a new controller gets the MRs that another is not using.
shortage_job() {
	local ctrl disk
	TARGET_PI=1 serve 2
	add_subsystem other
	publish other
	ctrl=$(connect --nr-io-queues 1 --queue-size 64)
	disk=$(disk "$ctrl" 2)
	set_param rxe_pi mr_limit 1
	verify "$disk" --iodepth=32 --size=1M
	expect_pi "$ctrl" starved=1
	# Debian's kernels print an error's name, and the test kernel its number.
	expect_log "nvme_rdma_pi: $ctrl: .*gives no more \((Error\(($1)|E[A-Z]+)\)"
	set_param rxe_pi mr_limit 0

	set_param rxe_pi refuse_integrity Y
	wait_for has_surplus "$ctrl" "$disk"
	set_param rxe_pi refuse_integrity N
	set_param rxe_pi mr_limit $(($(rxe_counter plain_mrs) + $(rxe_counter integrity_mrs)))
	SUBSYSTEM=other connect --nr-io-queues 1 --queue-size 16 >/dev/null
	verify "$disk" --size=1M
	set_param rxe_pi mr_limit 0
	remove_target
}

# add_adapter NAME: link 0, with that adapter's limits.
add_adapter() {
	modprobe rxe_pi
	set_param rxe_pi adapter "$1"
	add_link
}

# selftest DISK [STATUS]: runs it, expects that exit status (0), and leaves the report in /tmp/report.
selftest() {
	local status=0
	nvme-rdma-pi selftest --destroy-data "$1" --json >/tmp/report || status=$?
	((status == ${2:-0})) || die "selftest gave $status, expected ${2:-0}: $(jq -c '.checks[]' /tmp/report)"
}

# selftest_job [NSID]: it passes on that namespace (2), and reaches the software engine.
selftest_job() {
	TARGET_PI=1 serve "${1:-2}"
	selftest "$(disk "$(connect --queue-size 32)" "${1:-2}")"
	[[ $(checks pass) == *software*bad-guard*bad-ref-tag*bad-read*reset* ]] || die "only these passed: $(checks pass)"
	remove_target
}

# checks RESULT: those that had it in the last selftest, as NAME or NAME:CONTROLLER.
checks() { jq -r --arg is "$1" '[.checks[] | select(.result == $is) | [.name, .controller // empty] | join(":")] | join(" ")' /tmp/report; }
