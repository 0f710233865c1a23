#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# An exported volume can be suspended, and can lose and regain its integrity profile, under every kind
# of command that must carry its tuples. Its hosts see no error, and are told how far PI reaches.
# vm: --kernel debian

# shellcheck source=tests/lib/test.sh
. "$(dirname "$0")/../lib/test.sh"

modprobe -a dm-snapshot rxe_pi
drive=$(backing_disk 2)

# reload TARGET ARGUMENTS...: gives the volume a new table, as a snapshot or lvextend does.
reload() {
	dmsetup load volume --table "0 16384 $*"
	dmsetup suspend --noudevsync volume
	sleep 0.3
	dmsetup resume --noudevsync volume
}

# Writes and reads blocks with an application tag of their own, until it is told to stop.
tagged_load() {
	until [[ -e /tmp/stop ]]; do
		blocks write "$disk" 16000 2 /tmp/own 5 >/dev/null
		blocks read "$disk" 16000 2 /tmp/again 0 >/dev/null
		cmp -n 1024 /tmp/{own,again}.data
	done
}

for case in auto:Y any:Y any:N; do
	set_param rxe_pi handover "${case#*:}"
	use_host ours
	set_param nvme_rdma_pi pi_engine "${case%:*}"
	map_disk volume "0 16384 linear $drive 0"
	TARGET_PI=1 serve
	add_namespace lab 1 /dev/mapper/volume
	ctrl=$(connect --nr-io-queues 1 --queue-size 16)
	disk=$(disk "$ctrl" 1)
	expect "the reach" "$(nvme-rdma-pi status --json | jq -c '[.controllers[].namespaces[].reach, (.target.subsystems[].namespaces[] | .coverage, .reach)]')" \
		'["relayed","target","relayed"]'

	round_trip "$disk" 7
	rm -f /tmp/stop /tmp/own.{data,pi}
	blocks read "$disk" 16000 2 /tmp/own >/dev/null
	flip /tmp/own.pi 11
	tagged_load &
	tagged=$!
	PASS=1M start_load "$disk" --size=1M
	for _ in 1 2; do
		reload snapshot-origin "$drive"
		expect_file "/sys/block/$(dmsetup info -c --noheadings -o blkdevname volume)/integrity/format" none
		reload linear "$drive" 0
	done
	stop_load
	touch /tmp/stop
	wait $tagged

	blocks write "$disk" 16000 2 /tmp/own 5 >/dev/null
	blocks read "$drive" 16000 2 /tmp/again 5 >/dev/null
	cmp -i 8 -n 8 /tmp/{own,again}.pi
	expect "the target's errors" "$(target_errors)" '0 0 0'
	expect_protected "$ctrl" 1
	disconnect "$ctrl"
	remove_target
	remove_links
	unmap_disk volume
done
