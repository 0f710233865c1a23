#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# By default a disk has no profile with offload either, and yet the host catches what the stock driver
# does with one: damage between memory and the adapter, and a read that the target never fills.

# shellcheck source=tests/lib/test.sh
. "$(dirname "$0")/../lib/test.sh"

modprobe nvme_rdma_pi mr_pools=eager
offer_two_links
TARGET_PI=1 serve 2 3 4
attach() {
	ctrl=$(connect --host-traddr "$(link_address 1)" --nr-io-queues 1 --queue-size 16)
	disk=$(disk "$ctrl" 4)
}
read_first() { dd if="$disk" of=/tmp/read bs=16k count=1 iflag=direct status=none; }
write_first() { dd if=/tmp/data of="$disk" bs=16k count=1 oflag=direct status=none; }

attach
for nsid in 2 3 4; do
	expect_profile "$(disk "$ctrl" $nsid)" none
	verify "$(disk "$ctrl" $nsid)" --bssplit=4k/40:28k/40:512k/20 --size=2M --iodepth=8
	expect_good_tuples $nsid
	expect "the app tags" "$(app_tags $nsid)" "$MARK"
done
expect_pi "$ctrl" engine=offload software_requests=0 changed_in_flight=0

# The adapter's check fails the write, and the CPU's the read. Each is then served by software.
head -c 16k /dev/urandom >/tmp/data
set_param rxe_pi damage_dma Y
write_first
cmp -n 16k /tmp/data "$(backing_disk 4)"
read_first
cmp /tmp/{data,read}
set_param rxe_pi damage_dma N
expect_pi "$ctrl" software_requests=2 changed_in_flight=2 guard_errors=0
expect "the target's errors" "$(target_errors)" '0 0 0'
disconnect "$ctrl"

# The target is asked for blocks past its end, and its error becomes a good status. The blocks are
# zeros, as the program's memory is, so that their guards would pass.
dd if=/dev/zero of="$(backing_disk 4)" bs=16k count=1 oflag=direct status=none
for host in auto any software stock; do
	if [[ $host == stock ]]; then use_host stock; else set_param nvme_rdma_pi pi_engine $host; fi
	attach
	read_first
	alter_commands 2 4 45 1
	alter_status 0x4080 0
	refuses 'Invalid or incomplete' dd if="$disk" of=/dev/null bs=16k skip=1 count=1 iflag=direct
	[[ $host == stock ]] || [[ $(pi "$ctrl" last_error) == *" block=4 check=guard "*" where=$ctrl "* ]]
	mend_packets 0
	mend_packets 1
	disconnect "$ctrl"
done
