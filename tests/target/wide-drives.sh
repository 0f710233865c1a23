#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# A drive with PI of any format is offered as its block size plus 8: to our host with nothing
# configured, and to the stock one with pi_engine=any. QEMU's controller judges each stored tuple.
# vm: --kernel debian
# soak

# shellcheck source=tests/lib/test.sh
. "$(dirname "$0")/../lib/test.sh"

TARGET_PI=1 serve
modprobe nvme-rdma

# serve_host ours|stock
serve_host() {
	use_host "$1"
	set_param nvmet_rdma_pi pi_engine "$([[ $1 == ours ]] && echo auto || echo any)"
}

# expect_common NSID TYPE
expect_common() {
	local drive block ctrl disk before
	drive=$(backing_disk "$1")
	block=$(<"/sys/block/${drive##*/}/queue/logical_block_size")
	round_trip "$drive" 1
	add_namespace lab "$1"
	ctrl=$(connect --nr-io-queues 1 --queue-size 16)
	disk=$(disk "$ctrl" "$1")
	has_format "$disk" "$block+8"
	expect_protected "$ctrl" "$1"
	expect "the PI type" $(($(nvme id-ns "$disk" -o json | jq .dps) & 7)) "$2"
	expect_data "$disk" 1
	round_trip "$disk"
	expect_data "$drive"

	# The application tag reaches the drive and comes back. A bad guard does neither.
	rm -f /tmp/own.{data,pi}
	blocks read "$disk" 0 2 /tmp/own >/dev/null
	flip /tmp/own.pi 11
	blocks write "$disk" 0 2 /tmp/own 4 >/dev/null
	blocks read "$disk" 0 2 /tmp/again 4 >/dev/null
	cmp -n 16 /tmp/{own,again}.pi
	flip /tmp/own.data $((block + 1))
	refuses 'Guard Check' blocks write "$disk" 0 2 /tmp/own 4
	expect_target_error "^nsid=$1 block=1 check=guard .* command=write"
	expect_data "$drive"

	# Damage on the medium is found by whoever checks: the target, or else only the host.
	damage_stored "$drive" 3
	refuses 'error reading' read_block "$disk" 3
	expect_target_error "^nsid=$1 block=3 check=guard .* command=read"
	if can_clear_checks; then
		before=$(target_errors)
		rm /tmp/own.{data,pi}
		blocks read "$disk" 3 1 /tmp/own >/dev/null
		expect "the errors of a read that asked for no check" "$(target_errors)" "$before"
		refuses 'Guard Check' blocks write "$disk" 3 1 /tmp/own 4
	fi
	disconnect "$ctrl"
	rmdir "$NVMET/subsystems/$NQN_PREFIX:lab/namespaces/$1"
}

# Each case is the host, the drive's format, its type, whether the tuple is first, and the type offered.
cases=(ours:4096+64:1:0:1 ours:512+16:3:1:3 stock:512+64:2:0:1)
[[ -z ${SOAK:-} ]] || cases=({ours,stock}:{512,4096}+{16,64}:{1:{0,1}:1,2:{0,1}:1,3:{0,1}:3})
for case in "${cases[@]}"; do
	IFS=: read -r host format type is_first offered <<<"$case"
	echo "<6>the case is $case" >/dev/kmsg
	serve_host "$host"
	format_drive "$format" "$type" --pil="$is_first"
	expect_common 1 "$offered"
done
for host in stock ours; do
	serve_host $host
	expect_common 5 1
done

# A stock host without offload leaves the tuples to the target, which checks them unasked.
serve_host stock
set_param rxe_pi handover N
add_link 1
TARGET_PI=1 publish lab 1
add_namespace lab 5
disk=$(disk "$(LINK=1 connect)" 5)
expect_profile "$disk" none
round_trip "$disk" 2
expect_data "$(backing_disk 5)" 2
damage_stored "$(backing_disk 5)" 513
refuses 'error reading' read_block "$disk" 513

# One that has not learnt of the PI yet, as after an upgrade of its target, is served all the same.
nvme io-passthru "$disk" --write --opcode=1 --namespace-id=5 --cdw10=513 --data-len=4096 --input-file=/tmp/data >/dev/null 2>&1
read_block "$(backing_disk 5)" 513
