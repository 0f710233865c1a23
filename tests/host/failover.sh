#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# Failover under verifying I/O, to a path with offload and to one without.
# vm: --kernel debian
# soak only

# shellcheck source=tests/lib/test.sh
. "$(dirname "$0")/../lib/test.sh"

modprobe nvme_rdma_pi pi_engine=offload
# The target is on link 0. The host reaches it there, and from link 1.
for standby in Y N; do
	HANDOVER=$standby offer_two_links
	TARGET_PI=1 serve 2

	first=$(connect --host-traddr "$(link_address 0)")
	disk=$(disk "$first" 2)
	start_load "$disk" --iodepth=64
	# Writes that are too large to go inline, so that they meet a cold pool and are retried.
	start_load "$disk" --iodepth=64 --offset=8M --bsrange=16k-16k --do_verify=0
	second=$(connect --host-traddr "$(link_address 1)")
	disk "$second" 2 >/dev/null

	if [[ $standby == Y ]]; then
		wait_pi "$second" state active
	else
		wait_for logged "$second: ${disk##*/} is formatted with PI.*no integrity handover"
	fi

	# A reset cancels what is in flight, and the next path gets it as it is.
	# Where the core does not count failovers, a few resets have to do.
	resets=0
	has_failed_over() {
		if has_diag "$first"; then (($(cat /sys/class/nvme/"$first"/nvme*n*/diag/multipath_failover_count) > 0)); else ((resets++ == 3)); fi
	}
	until has_failed_over; do
		echo 1 >"/sys/class/nvme/$first/reset_controller"
		round_robin
		sleep 0.3
	done
	disconnect "$first"
	stop_load
	expect_good_tuples 2
	dd if="$(backing_disk 2)" of=/dev/null iflag=direct bs=1M count=12 status=none

	if [[ $standby == Y ]]; then
		damage_block 2 0
		refuses 'error reading' dd if="$disk" of=/dev/null iflag=direct bs=512 count=1
		expect_above "$second" guard_errors 0
		blkdiscard --force "$(backing_disk 2)" 2>/dev/null
	fi
	remove_target
	remove_links
done
