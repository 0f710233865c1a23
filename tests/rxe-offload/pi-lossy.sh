#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# Protected I/O survives dropped and duplicated packets, at both RDMA MTUs.
# vm: --kernel debian

# shellcheck source=tests/lib/test.sh
. "$(dirname "$0")/../lib/test.sh"

use_profiles
counter() { cat /sys/class/infiniband/rxe[01]/ports/1/hw_counters/"$1" | paste -sd+ | bc; }

for case in 1500:1024 4200:4096; do
	MTU=${case%:*} add_cable
	add_link 1
	TARGET_PI=1 serve 2 3 4
	ctrl=$(connect --host-traddr "$(link_address 1)")
	expect "the RDMA MTU" "$(ibv_devinfo -d rxe1 | awk '/active_mtu/ { print $2 }')" "${case#*:}"

	for end in lab0 lab1; do
		tc qdisc add dev $end root netem loss 0.5% duplicate 2%
	done
	verify_pi_namespaces "$ctrl" --size=1M
	set_checks "$ctrl" 0
	verify "$(disk "$ctrl" 2)" --size=1M

	# The faults happened, and RC's own retries dealt with them.
	(($(counter duplicate_request) > 0 && $(counter completer_retry_err) > 0))
	expect "the number of signature errors" "$(rxe_counter sig_errors 0) $(rxe_counter sig_errors 1)" '0 0'
	expect "the number of resets" "$(log_lines 'starting error recovery')" 0

	for end in lab0 lab1; do
		tc qdisc del dev $end root
	done
	remove_target
	remove_links
done
