#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# ANA states change under verifying PI I/O, on one path that offloads and one that does not.
# soak

# shellcheck source=tests/lib/test.sh
. "$(dirname "$0")/../lib/test.sh"

export TARGET_PI=1
serve 2
add_link 1
publish lab 1
disk=$(disk "$(connect)" 2)
set_param nvme_rdma_pi pi_engine software
ctrl=$(LINK=1 connect)
disk "$ctrl" 2 >/dev/null
round_robin
PASS=4M start_load "$disk"

set_ana() { echo "$2" >"$NVMET/ports/$1/ana_groups/1/ana_state"; }
states=(optimized non-optimized inaccessible change)
rounds=$(size 8 200)
for ((round = 0; round < rounds; round++)); do
	# At times no path is usable, and the I/O waits for one.
	set_ana 1 "${states[RANDOM % 4]}"
	set_ana 2 "${states[RANDOM % 4]}"
	sleep "0.$((RANDOM % 5))"
	set_ana $((1 + round % 2)) optimized
	wait_for has_done "$disk" $(($(requests_done "$disk") + 32))
done
set_ana 1 optimized
set_ana 2 optimized
stop_load
expect_above "$ctrl" software_requests 0
expect_good_tuples 2
echo "$((3 * rounds)) changes of state"
