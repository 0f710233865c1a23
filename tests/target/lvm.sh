#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# LVM takes a snapshot of an exported volume, extends it and moves it to another drive, while a host
# verifies its I/O. The host is the stock one, and in a soak also ours, with and without a profile.
# vm: --kernel debian
# soak only

# shellcheck source=tests/lib/test.sh
. "$(dirname "$0")/../lib/test.sh"

export DM_DISABLE_UDEV=1 LVM_SYSTEM_DIR=/tmp/lvm LVM_SUPPRESS_FD_WARNINGS=1
modprobe -a dm-snapshot dm-mirror
format_drive 512+8 1
drives=("$(backing_disk 1)" "$(backing_disk 2)")
mkdir -p /tmp/lvm
cat >/tmp/lvm/lvm.conf <<END
devices { filter = ["a|^${drives[0]}$|", "a|^${drives[1]}$|", "r|.|"] }
activation { monitoring = 0 }
global { use_lvmpolld = 0 }
END

hosts=(stock)
[[ -z ${SOAK:-} ]] || hosts+=(ours:auto ours:any)
for host in "${hosts[@]}"; do
	use_host "${host%:*}"
	[[ $host == stock ]] || set_param nvme_rdma_pi pi_engine "${host#*:}"
	vgcreate -qq --yes --physicalextentsize 1M lab "${drives[@]}"
	lvcreate -qq --yes --name volume --size 4M lab "${drives[0]}"
	TARGET_PI=1 serve
	add_namespace lab 1 /dev/lab/volume
	ctrl=$(connect --nr-io-queues 1 --queue-size 16)
	disk=$(disk "$ctrl" 1)
	expect_protected "$ctrl" 1
	round_trip "$disk" 3

	PASS=1M start_load "$disk" --size=1M
	lvcreate -qq --yes --snapshot --name backup --size 5M lab/volume
	lvremove -qq --yes lab/backup
	lvextend -qq --size +2M lab/volume "${drives[0]}"
	pvmove -qq --interval 1 "${drives[@]}" >/dev/null
	stop_load

	expect_data "$disk" 3
	expect "the target's errors" "$(target_errors)" '0 0 0'
	remove_target
	vgremove -qq --force lab
	pvremove -qq "${drives[@]}"
done
