#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# pi_enable takes the kernel's booleans and nothing else, and is read-only.

# shellcheck source=tests/lib/test.sh
. "$(dirname "$0")/../lib/test.sh"

# Each loop would otherwise load and unload these too.
modprobe -a nvme-fabrics rdma_cm

for module in nvme_rdma_pi nvme_rdma; do
	file=/sys/module/$module/parameters/pi_enable
	modinfo -p $module | grep -q '^pi_enable:.*(bool)$'
	[[ $module == nvme_rdma_pi ]] || modprobe nvme_rdma_pi
	path=$(modinfo -n $module)

	for spelling in '':Y ={1,y,Y,on,true}:Y ={0,n,N,off,false}:N; do
		insmod "$path" "pi_enable${spelling%:*}"
		expect_file "$file" "${spelling#*:}"
		rmmod $module
	done

	for value in 2 maybe -1 ''; do
		refuses 'Invalid argument' modprobe $module "pi_enable=$value"
		expect_log "$module: .$value' invalid for parameter .pi_enable"
		[[ ! -d /sys/module/$module ]]
	done

	modprobe $module
	expect "the mode of $file" "$(stat -c %a "$file")" 444
	refuses 'Permission denied' set_param $module pi_enable N
	expect_file "$file" Y
	rmmod $module
done

# Unloading nvme-rdma forgets the value that it was given.
modprobe nvme-rdma pi_enable=0
expect_switch N
rmmod nvme_rdma
expect_file /sys/module/nvme_rdma_pi/parameters/pi_enable Y
modprobe nvme-rdma
expect_switch Y
