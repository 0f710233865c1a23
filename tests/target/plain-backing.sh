#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# Backing without PI is offered without it, unless protect_plain is set. Then the way to the target is
# protected, for our host and the stock one, and the operator is told that the medium is not.
# vm: --kernel debian

# shellcheck source=tests/lib/test.sh
. "$(dirname "$0")/../lib/test.sh"

modprobe -a loop raid456 dm-thin-pool
truncate -s 8M /tmp/{file,member{0,1,2},pool,pool-metadata}
loop() { losetup --find --show "/tmp/$1"; }
trap 'remove_target; unmap_disk thin pool; mdadm --quiet --stop /dev/md5; losetup -D; rm /tmp/{file,member?,pool*}' EXIT
mdadm --quiet --create /dev/md5 --level=5 --raid-devices=3 --chunk=64 --assume-clean --run --bitmap=none \
	"$(loop member0)" "$(loop member1)" "$(loop member2)"
map_disk pool "0 16384 thin-pool $(loop pool-metadata) $(loop pool) 128 0"
dmsetup message pool 0 create_thin 0
map_disk thin '0 16384 thin /dev/mapper/pool 0'
backings=([1]=$(backing_disk 1) [2]=/tmp/file [3]=/dev/md5 [4]=/dev/mapper/thin)

add_cable
add_link 1
TARGET_PI=1 serve
for nsid in "${!backings[@]}"; do
	add_namespace lab "$nsid" "${backings[nsid]}"
done
coverage() { nvme-rdma-pi status --json | jq -r '[.target.subsystems[].namespaces[].coverage] | unique | join(" ")'; }

# It is off by default, and turning it on changes nothing under a host.
ctrl=$(connect)
set_param nvmet_rdma_pi protect_plain Y
reset_controller "$ctrl"
round_trip "$(disk "$ctrl" 4)"
expect "what is protected" "$(grep -c host "/sys/class/nvme/$ctrl/pi/formats" || true) $(coverage)" '0 none'
disconnect "$ctrl"
expect "the coverage" "$(coverage)" target
expect "the warnings" "$(nvme-rdma-pi status | grep -c 'the medium is not covered')" 4

for host in ours stock; do
	use_host $host
	ctrl=$(connect --host-traddr "$(link_address 1)" --nr-io-queues 1 --queue-size 16)
	for nsid in "${!backings[@]}"; do
		disk=$(disk "$ctrl" "$nsid")
		expect_protected "$ctrl" "$nsid"
		round_trip "$disk"
		expect_data "${backings[nsid]}"
	done

	# A write that is damaged on the way never reaches the backing.
	head -c 65536 /dev/zero | tr '\0' A >/tmp/letters
	damage_packets 1
	refuses 'error writing' dd if=/tmp/letters of="$disk" bs=64k oflag=direct
	mend_packets 1
	expect_target_error "^nsid=4 .* check=guard .* command=write .* host=$NQN_PREFIX:host "
	expect_data /dev/mapper/thin
	disconnect "$ctrl"
done
