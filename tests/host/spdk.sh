#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# Filters on the cable make our target answer as SPDK does. The host gets the right result, or else
# names the right cause.
# vm: --kernel debian

# shellcheck source=tests/lib/test.sh
. "$(dirname "$0")/../lib/test.sh"

two_paths
disconnect "$BAD"
disconnect "$GOOD"
attach() { BAD=$(connect --host-traddr "$(link_address 1)" --nr-io-queues 1 --queue-size 16); }
found() { { nvme-rdma-pi scrub "$@" --json || (($? == 1)); } | jq -r '[.damaged[] | "\(.block):\(.where)"] | join(" ")'; }

# It reports each failed check as an internal error.
pose_as_stranger
alter_status 0x282 0x6
alter_status 0x284 0x6
connect_paths
disk=$(disk "$BAD" 2)
damage_packets 1
write_letters "$disk"
expect_pi "$BAD" suspended=1 guard_errors=2
expect_log "$BAD: damaged data: .* found_by=target where=$BAD; the target said only 'internal error'"
mend_packets 1
read_letters "$(backing_disk 2)"
disconnect "$GOOD"

needs_unchecked_bios
damage_block 2 11
refuses 'Internal Error' nvme read "$disk" --start-block=11 --data-size=512 --prinfo=12
refuses 'Invalid or incomplete' dd if="$disk" of=/dev/null bs=8k count=1 iflag=direct
[[ $(pi "$BAD" last_error) == *' block=11 check=guard '*' found_by=host where=medium '* ]]
expect "what scrub finds" "$(found "$disk" --length 64K)" 11:medium
write_letters "$disk"
expect "selftest's failures" "$(nvme-rdma-pi selftest --destroy-data "$disk" --json | jq .failed)" 0
disconnect "$BAD"

# It reports no PI for a drive that has it. The drive must be able to read what the host stores.
mend_packets 0
alter_namespace 29 1
attach
round_trip "$(disk "$BAD" 2)"
expect_pi "$BAD" 'formats=2-2 512+8 none'
expect_data "$(backing_disk 2)"
disconnect "$BAD"
mend_packets 0

# It has a 64-bit guard, and does not claim extended LBA formats.
set_param nvmet_rdma_pi wire_format native
format_drive 4096+64 1
add_namespace lab 1
add_namespace lab 5
alter_controller 97 0x80
for engine in auto any; do
	set_param nvme_rdma_pi pi_engine $engine
	attach
	expect "ELBAS" $(($(nvme id-ctrl "/dev/$BAD" -o json | jq .ctratt) & 0x8000)) 0
	round_trip "$(disk "$BAD" 5)"
	expect_data "$(backing_disk 5)"
	expect "what scrub finds" "$(found "$(disk "$BAD" 5)" --length 1M)" ''
	disconnect "$BAD"
done

# It ignores PRACT where the metadata is more than a tuple.
alter_commands 1 1 51 0x20
set_param nvme_rdma_pi pi_rules '*=off'
attach
round_trip "$(disk "$BAD" 1)"
expect_data "$(backing_disk 1)"

# It checks no read, as the stock target does not if its adapter is blind. A bad block is then the
# medium's, and costs no path. A bad cable still does.
remove_target
mend_packets 0
mend_packets 1
use_host ours
unload nvmet_rdma
load_stock nvmet-rdma
TARGET_PI=1 serve 2
set_param rxe_pi check_local N
connect_paths
disk=$(disk "$BAD" 2)
write_letters "$disk"
damage_block 2 11
clear_log
refuses 'Invalid or incomplete' read_block "$disk" 11
expect "what scrub finds" "$(found "$disk" --length 64K)" 11:medium
expect "the blame" "$(dmesg | grep -oE 'where=\w+|out of use' | sort -u)" where=medium
write_letters "$disk"
damage_packets 0
read_letters "$disk"
expect_pi "$BAD" suspended=1
[[ $(pi "$BAD" last_error) == *" where=$BAD "* ]]
# With no other path to ask, scrub moves each block within the transfer, and mends none.
disconnect "$GOOD"
refuses "damaged on the path $BAD" nvme-rdma-pi scrub "$disk" --length 64K --restamp all
mend_packets 0
read_letters "$disk"
