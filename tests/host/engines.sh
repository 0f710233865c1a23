#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# The same seeded requests, good and damaged, give the same data, tuples, statuses and
# counters by offload and by software, at either end.
# soak

# shellcheck source=tests/lib/test.sh
. "$(dirname "$0")/../lib/test.sh"

needs_profiles
TARGET_PI=1 serve 2 3 4
modprobe nvme-rdma
head -c 1M /dev/urandom >/tmp/noise

# outcome COMMAND...: what it says, on one line. Many are meant to fail.
outcome() { { "$@" || true; } | tr '\n' ' '; }

# Writes a run of blocks and reads it back, with damage in the request, on the medium or nowhere.
# The first blocks are spared, because the next connect's partition scan reads them.
request() {
	local nsid=$((2 + RANDOM % 3)) lba=$((64 + RANDOM % 800)) count=$((1 + RANDOM % 29)) kind=$((RANDOM % 6))
	local disk=${disks[nsid]} size=$((nsid == 4 ? 4096 : 512)) checks=$((nsid == 3 ? 4 : 4 + RANDOM % 2)) part=pi at
	dd if=/tmp/noise of="$disk" bs=$((count * size)) skip=$((RANDOM % 8)) seek=$((lba * size)) count=1 oflag=direct,seek_bytes status=none
	blocks read "$disk" $lba $count /tmp/io $checks >/dev/null
	at=$((RANDOM % (count * 8)))
	((RANDOM % 2)) || part=data at=$((RANDOM % (count * size)))
	echo -n "$nsid $lba+$count $kind: "
	((kind == 0)) || flip /tmp/io.$part $at
	case $kind in
	1 | 2) outcome blocks write "$disk" $lba $count /tmp/io $((checks | 2)) --cdw15=0xffff0000 ;;
	3 | 4 | 5) blocks write "${backing[nsid]}" $lba $count /tmp/io >/dev/null ;;
	esac
	# With the target blind, only the host can find the damage.
	set_param rxe_pi check_local $((kind < 4 || !can_blind))
	rm /tmp/io.*
	outcome blocks read "$disk" $lba $count /tmp/io $checks
	cat /dev/null /tmp/io.* | sha256sum
	set_param rxe_pi check_local 1
}

# run HOST_ENGINE TARGET_ENGINE: eager pools leave no request to software by chance.
run() {
	local nsid n can_blind=1 disks=() backing=()
	[[ $2 == offload ]] || can_blind=0
	write_all eager /sys/module/nvme{,t}_rdma_pi/parameters/mr_pools
	set_param nvme_rdma_pi pi_engine "$1"
	set_param nvmet_rdma_pi pi_engine "$2"
	ctrl=$(connect --nr-io-queues 1 --queue-size 16)
	for nsid in 2 3 4; do
		disks[nsid]=$(disk "$ctrl" $nsid) backing[nsid]=$(backing_disk $nsid)
	done
	before=$(software_requests)
	RANDOM=${SEED:-0}
	for ((n = 0; n < $(size 18 300); n++)); do
		# Every other write has its tuples inserted for it.
		set_checks "$ctrl" $((n % 2))
		request
	done >"/tmp/$1-$2"
	cat /sys/class/nvme/"$ctrl"/pi/{guard,reftag,apptag}_errors >>"/tmp/$1-$2"
	expect "whether software was used" $(($(software_requests) > before)) "$([[ $1$2 == *software* ]] && echo 1 || echo 0)"
	disconnect "$ctrl"
}

run offload offload
grep -q 'Guard Check' /tmp/offload-offload
# At the quick size, the two mixed pairs give each end both engines.
for pair in software:offload offload:software ${SOAK:+software:software}; do
	run "${pair%:*}" "${pair#*:}"
	diff /tmp/offload-offload "/tmp/${pair/:/-}"
done
