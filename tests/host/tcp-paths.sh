#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# A TCP path beside one with a profile works in either order, through resets and failovers, and the
# RDMA path stays protected.
# soak only

# shellcheck source=tests/lib/test.sh
. "$(dirname "$0")/../lib/test.sh"

TARGET_PI=1 serve 4
publish_tcp lab
use_profiles

for order in 'connect_tcp connect' 'connect connect_tcp'; do
	for how in $order; do
		ctrl=$($how)
		disk=$(disk "$ctrl" 4)
		if [[ $how == connect ]]; then rdma=$ctrl; else tcp=$ctrl; fi
		[[ $order != "$how "* ]] || PASS=2M start_load "$disk" --size=2M
	done
	round_robin
	expect_in_use "$rdma" "$tcp"
	wait_for holds "$(path_of "$rdma")/integrity/format" none
	reset_controller "$tcp"
	reset_controller "$rdma"
	expect_in_use "$rdma" "$tcp"
	expect_profile "$disk" none
	expect "the protection" "$(protection "$rdma")" host
	refuses "paths to ${disk##*/} .* disagree.*none on $tcp \(tcp\)" nvme-rdma-pi doctor
	disconnect "$tcp"
	stop_load
	check_medium 4 2

	# With no profile the driver makes and checks the tuples, still by offload.
	wait_for is_offloaded "$disk"
	damage_block 4 3
	refuses 'error reading' read_block "$disk" 3
	blkdiscard --force "$(backing_disk 4)" 2>/dev/null
	disconnect "$rdma"
done

# A read that has the block layer's tuples is stuck on the RDMA path when TCP takes over.
remove_target
remove_links
offer_two_links
TARGET_PI=1 serve 4
publish_tcp lab
rdma=$(connect --host-traddr "$(link_address 1)")
disk=$(disk "$rdma" 4)
verify "$disk" --size=64k
tc qdisc add dev lab0 root netem loss 100%
dd if="$disk" of=/tmp/data bs=64k count=1 iflag=direct status=none &
wait_for grep -qE '^ +1 ' "$(path_of "$rdma")/inflight"
connect_tcp >/dev/null
wait $!
tc qdisc del dev lab0 root
cmp -n 65536 /tmp/data "$(backing_disk 4)"
expect_file "$(path_of "$rdma")/diag/multipath_failover_count" 1
