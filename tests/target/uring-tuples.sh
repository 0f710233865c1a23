#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# A program's own tuples, passed through io_uring's PI attributes, reach the drive and come back:
# with either width of guard, and through the target's conversion from one to the other.
# vm: --kernel debian

# shellcheck source=tests/lib/test.sh
. "$(dirname "$0")/../lib/test.sh"

TARGET_PI=1 serve 4 5

# Each case is the host, wire_format, the NSID, and the bytes of a tuple on the wire.
for case in ours:common:4:8 ours:common:5:8 ours:native:5:16 stock:common:5:8; do
	IFS=: read -r host wire_format nsid size <<<"$case"
	use_host "$host"
	if [[ $host == stock ]]; then set_param nvmet_rdma_pi pi_engine any; else use_profiles; fi
	set_param nvmet_rdma_pi wire_format "$wire_format"
	ctrl=$(connect --nr-io-queues 1 --queue-size 16)
	disk=$(disk "$ctrl" "$nsid") drive=$(backing_disk "$nsid")
	round_trip "$disk"
	rm -f /tmp/{own,stored}.{data,pi}
	truncate -s 8k /tmp/{own,stored}.data
	truncate -s $((2 * size)) /tmp/own.pi
	truncate -s $((2 * $(<"/sys/block/${drive##*/}/metadata_bytes"))) /tmp/stored.pi
	with_tuples read "$disk" 0 /tmp/own

	# The application tag follows the guard. Both blocks get the tag 1, and go to another place.
	tag=$((size == 8 ? 3 : 9))
	flip /tmp/own.pi $tag
	flip /tmp/own.pi $((size + tag))
	with_tuples write "$disk" 65536 /tmp/own 1
	with_tuples read "$drive" 65536 /tmp/stored 1
	cmp /tmp/{own,stored}.data
	with_tuples read "$disk" 65536 /tmp/own 1
	refuses 'Invalid or incomplete' with_tuples read "$disk" 65536 /tmp/own 2

	flip /tmp/own.data 5000
	refuses 'Invalid or incomplete' with_tuples write "$disk" 65536 /tmp/own 1
	with_tuples read "$drive" 65536 /tmp/stored 1
	disconnect "$ctrl"
done
