#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# A request that a path damages is served by another, whatever the I/O policy. That path is taken out of
# use and tried again later, but never while it is the last. Damage on the medium costs no path.

# shellcheck source=tests/lib/test.sh
. "$(dirname "$0")/../lib/test.sh"

# With eager pools the target always has the offload, whose checks the lab can turn off.
modprobe nvmet_rdma_pi mr_pools=eager
two_paths
disk=$(disk "$BAD" 2)
write_letters "$disk"
is_out() { { read_letters "$disk" || die "a read failed"; } && pi_above "$BAD" suspended 0; }

# The driver's own retries leave the core's one for the failover.
set_param nvme_core max_retries 1
trap 'set_param nvme_core max_retries 5' EXIT

# Each case is the I/O policy, the host's engine, the link whose packets are damaged, and the I/O.
for case in numa:auto:0:read queue-depth:software:1:write round-robin:auto:1:write round-robin:software:0:read; do
	IFS=: read -r policy engine link verb <<<"$case"
	disconnect "$BAD"
	disconnect "$GOOD"
	set_param nvme_rdma_pi pi_engine "$engine"
	connect_paths
	disk=$(disk "$BAD" 2)
	write_all "$policy" /sys/class/nvme-subsystem/*/iopolicy
	clear_log
	damage_packets "$link"
	"${verb}_letters" "$disk"
	expect_pi "$BAD" guard_errors=2
	expect_log "$BAD: this path keeps damaging data, so it is out of use for 5 s"
	expect_pi "$GOOD" suspended=0 guard_errors=0
	[[ $(pi "$BAD" last_error) == *" where=$BAD "* ]]
	mend_packets "$link"
done
read_letters "$(backing_disk 2)"

# The second period is twice the first. A path that has been mended carries I/O again.
damage_packets 0
wait_pi "$BAD" suspended 0
wait_for is_out
expect_log "$BAD: this path keeps damaging data, so it is out of use for 10 s"
mend_packets 0
wait_pi "$BAD" suspended 0
PASS=1M start_load "$disk" --offset=1M --size=1M
expect_in_use "$BAD" "$GOOD"
stop_load

# The target finds damage on the medium. If it does not, the other path does.
damage_block 2 2048
none_suspended() { [[ $(pi "$BAD" suspended)$(pi "$GOOD" suspended) == 00 ]]; }
for check_local in Y N; do
	set_param rxe_pi check_local $check_local
	refuses 'error reading' read_block "$disk" 2048
	none_suspended
done
set_param rxe_pi check_local Y

# A path that is out of use serves as soon as the other goes, and is then never taken away.
damage_packets 0
wait_for is_out
wait_pi "$BAD" suspended 0
wait_for is_out
mend_packets 0
disconnect "$GOOD"
read_letters "$disk"
expect_pi "$BAD" suspended=1
damage_packets 0
refuses 'error reading' dd if="$disk" of=/dev/null bs=8k count=1 iflag=direct
mend_packets 0
expect_healed "$disk"
expect "the resets" "$(log_lines 'error recovery|resetting')" 0
