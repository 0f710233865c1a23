#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# One damaged block gives one log line, which names it and the end that found it.

# shellcheck source=tests/lib/test.sh
. "$(dirname "$0")/../lib/test.sh"

modprobe nvme_rdma_pi mr_pools=eager
modprobe nvmet_rdma_pi mr_pools=eager
trace_events error
TARGET_PI=1 serve 2
dd if=/dev/urandom of="$(backing_disk 2)" oflag=direct bs=64k count=1 status=none

lba=50
for case in offload:1:target offload:0:host software:1:target software:0:host; do
	IFS=: read -r engine check_local end <<<"$case"
	set_param nvme_rdma_pi pi_engine "$engine"
	set_param rxe_pi check_local "$check_local"
	ctrl=$(connect --nr-io-queues 1 --queue-size 16)
	disk=$(disk "$ctrl" 2)
	expect_pi "$ctrl" last_error=

	# The read starts two blocks before the damage.
	lba=$((lba + 8))
	damage_block 2 $lba
	stored=$(printf %#x "0x$(od -An -N2 -tx1 /tmp/block.pi | tr -d ' ')")
	refuses 'error reading' dd if="$disk" of=/dev/null iflag=direct bs=4k skip=$((lba / 8)) count=1
	if ! can_clear_checks; then
		# The drive refuses the read, so the target names the block and the host names the request.
		expect_target_error "^nsid=2 block=$lba check=guard blocks=1 command=read "
		expect "the lines for $case" "$(log_lines "$ctrl: damaged data: .* block=$((lba - 2)) check=guard blocks=8 found_by=target where=medium")" 1
		expect_above "$ctrl" guard_errors 0
		disconnect "$ctrl"
		continue
	fi
	finding="block=$lba( blocks=1)? check=guard expected=0x[0-9a-f]+ actual=$stored found_by=$end"
	expect "the lines for $case" "$(log_lines "nvme_rdma_pi: $ctrl: damaged data: disk=${disk##*/} nsid=2 $finding")" 1
	# Our target is trusted to check what it sends, so here the path gets the blame.
	[[ $(pi "$ctrl" last_error) =~ $finding\ where=$( ((check_local)) && echo medium || echo "$ctrl")\ age_ms=[0-9]+\ age_s=[0-9]+$ ]]
	# The core retries an error that the target reports, and the driver retries damage on the path, up
	# to MAX_RETRIES of pi_host.
	if ((check_local)); then retries=$(</sys/module/nvme_core/parameters/max_retries); else retries=5; fi
	expect_pi "$ctrl" guard_errors=$((retries + 1))
	expect "the events for $case" "$(grep -cE "$ctrl: disk=${disk##*/} $finding" $TRACING/trace)" $((retries + 1))
	disconnect "$ctrl"
done
