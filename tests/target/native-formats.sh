#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# With wire_format=native, our host serves the drive's own format, and QEMU's controller judges every
# tuple that is stored. A subsystem keeps its format while a host is connected or is coming back.
# vm: --kernel debian
# soak

# shellcheck source=tests/lib/test.sh
. "$(dirname "$0")/../lib/test.sh"

modprobe nvmet_rdma_pi wire_format=native
TARGET_PI=1 serve
modprobe nvme-rdma

# expect_native NSID FORMAT
expect_native() {
	local drive ctrl disk
	drive=$(backing_disk "$1")
	round_trip "$drive" 1
	add_namespace lab "$1"
	ctrl=$(connect --nr-io-queues 1 --queue-size 16)
	disk=$(disk "$ctrl" "$1")
	expect_pi "$ctrl" "formats=$1-$1 $2 host"
	expect_data "$disk" 1
	round_trip "$disk"
	expect_data "$drive"
	damage_stored "$drive" 3
	refuses 'error reading' read_block "$disk" 3
	[[ $(pi "$ctrl" last_error) == *' block=3 check=guard '* ]]
	disconnect "$ctrl"

	# Without an engine, the host leaves the tuples to the target.
	set_param nvme_rdma_pi pi_rules '*=off'
	ctrl=$(connect --nr-io-queues 1 --queue-size 16)
	round_trip "$(disk "$ctrl" "$1")"
	expect_data "$drive"
	set_param nvme_rdma_pi pi_rules '*=auto'
	disconnect "$ctrl"
	rmdir "$NVMET/subsystems/$NQN_PREFIX:lab/namespaces/$1"
}

cases=(4096+64:1:0 512+16:3:1)
[[ -z ${SOAK:-} ]] || cases=({512,4096}+{16,64}:{1,2,3}:{0,1})
for case in "${cases[@]}"; do
	IFS=: read -r format type is_first <<<"$case"
	echo "<6>the case is $case" >/dev/kmsg
	format_drive "$format" "$type" --pil="$is_first"
	expect_native 1 "$format"
done
expect_native 5 4096+16

# The stock host, where it has no offload, takes the 64-bit guard too.
use_host stock
set_param rxe_pi handover N
add_link 1
TARGET_PI=1 publish lab 1
add_namespace lab 5
first=$(LINK=1 connect)
disk=$(disk "$first" 5)
round_trip "$disk"
expect_data "$(backing_disk 5)"

# The controller claims extended LBA formats, so it lets a host enable them. SPDK's insists on that,
# and Linux has done it.
behavior() { nvme admin-passthru "/dev/$first" --opcode=10 --cdw10=0x16 --read --data-len="$1" --raw-binary; }
behavior 512 2>/dev/null | cmp - <(printf '\0\0\1' && head -c 509 /dev/zero)
refuses 'Length' behavior 64

# A change of the parameter reaches neither that host, nor its reset, nor its second path.
wire_format() { nvme-rdma-pi status --json | jq -r '.target.subsystems[0].wire_format'; }
metadata() { nvme id-ns "/dev/$1" --namespace-id=5 --output-format=json | jq '.lbafs[0].ms'; }
set_param nvmet_rdma_pi wire_format common
reset_controller "$first"
expect_data "$disk"
second=$(LINK=1 connect --duplicate-connect)
expect "what the host sees" "$(metadata "$first") $(metadata "$second") $(wire_format)" '16 16 native'
disconnect "$first"
disconnect "$second"
expect "what the next host sees" "$(metadata "$(LINK=1 connect)") $(wire_format)" '0 common'
