#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# Memory that changes while it is written or read is served, and is not taken for damage. With a
# profile and a strict rule it fails, and damage on the wire always does.
# vm: --threads multi

# shellcheck source=tests/lib/test.sh
. "$(dirname "$0")/../lib/test.sh"

offer_two_links
modprobe nvme_rdma_pi mr_pools=eager
TARGET_PI=1 serve 4
head -c 16k /dev/zero | tr '\0' A >/tmp/letters
attach() {
	ctrl=$(connect --host-traddr "$(link_address 1)" --nr-io-queues 1 --queue-size 16)
	disk=$(disk "$ctrl" 4)
	dd if=/dev/urandom of="$disk" bs=16k count=1 oflag=direct status=none
}

for engine in auto any software; do
	[[ $engine == auto ]] || needs_profiles
	set_param nvme_rdma_pi pi_engine $engine
	attach
	read_overlapping "$disk"
	# Software never looks at a read's memory.
	[[ $engine == software ]] || expect_pi "$ctrl" changed_in_flight=1
	until pi_above "$ctrl" changed_in_flight 3; do
		scribble direct "$disk"
	done
	check_medium 4 1
	expect_pi "$ctrl" guard_errors=0
	[[ $engine != auto ]] || expect "the target's errors" "$(target_errors)" '0 0 0'

	before=$(pi "$ctrl" changed_in_flight)
	damage_packets 1
	refuses 'error writing' dd if=/tmp/letters of="$disk" bs=16k oflag=direct
	mend_packets 1
	expect_pi "$ctrl" guard_errors=6 "changed_in_flight=$before"
	disconnect "$ctrl"
done

set_param nvme_rdma_pi pi_engine any
set_param nvme_rdma_pi pi_rules '*=strict'
attach
refuses 'Invalid or incomplete' scribble direct "$disk" 500
expect_pi "$ctrl" changed_in_flight=0
expect_above "$ctrl" guard_errors 0
