#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# Under systemd, the timers start the metrics and the scrub. The scrub goes on after a reboot, and its
# results are exported.
# vm: --kernel debian

# shellcheck source=tests/lib/test.sh
. "$(dirname "$0")/../lib/test.sh"

# systemd boots in a container, with these few units and ours.
units=/tmp/units records=/var/lib/nvme-rdma-pi metrics=/var/lib/prometheus/node-exporter/nvme-rdma-pi.prom
trap 'rm -rf $units $records /var/lib/prometheus' EXIT
unit() { install -D -m 644 /dev/stdin "$units/$1"; }
for name in sysinit basic timers shutdown; do
	unit $name.target <<<$'[Unit]\nDefaultDependencies=no'
done
for name in nvme-rdma-pi-{scrub,metrics}.{service,timer}; do
	sed 's|/usr/bin|/src/build/bin|' "/src/packaging/$name" | unit "$name"
done
unit nvme-rdma-pi-scrub.timer.d/now.conf <<<$'[Timer]\nOnActiveSec=0\nRandomizedDelaySec=0\nAccuracySec=1ms'

# boot TIMER COMMANDS: the machine runs with that timer until the commands have ended.
boot() {
	echo "$2" >/tmp/commands
	unit report.service <<-END
		[Unit]
		Wants=nvme-rdma-pi-$1.timer
		SuccessAction=exit-force
		FailureAction=exit-force
		[Service]
		Type=oneshot
		ExecStart=bash /tmp/commands
	END
	container=test SYSTEMD_UNIT_PATH=$units SYSTEMD_GENERATOR_PATH=$units/none timeout -s KILL 60 \
		unshare --pid --kill-child --mount-proc --cgroup sh -c \
		'mount -t tmpfs none /run && exec /usr/lib/systemd/systemd --unit=report.service --log-target=null --show-status=no' </dev/null
}
record() { jq -c "$1" "$records/scrub/$(<"/sys/block/${disk##*/}/wwid").json"; }
metric() { awk -v name="^nvme_rdma_pi_$1" '$1 ~ name && !/nvme0n/ { print $NF }' $metrics; }

drive=$(backing_disk 4)
map_disk small "0 8192 linear $drive 0"
dd if=/dev/zero of=/dev/mapper/small bs=1M count=4 oflag=direct status=none
TARGET_PI=1 serve 1
add_namespace lab 2 /dev/mapper/small
ctrl=$(connect --nr-io-queues 1)
disk=$(disk "$ctrl" 2)
# The guest's own drives have PI too. They are large, so they count as read.
mkdir -p $records/scrub
for file in /sys/block/nvme0n*/wwid; do
	jq -n '{next_offset: 0, bad_blocks_so_far: 0, completed_at: (now | floor), bad_blocks: 0}' >"$records/scrub/$(<"$file").json"
done
damage_block 4 1
damage_block 4 1023

# The first boot's scrub is slow, and is stopped as a shutdown would stop it.
sed 's/--rate 100M/--rate 64K/' -i $units/nvme-rdma-pi-scrub.service
boot scrub "until awk '{ exit \$1 + \$5 < $(($(requests_done "$drive") + 50)) }' /sys/block/${drive##*/}/stat; do sleep 0.5; done
	systemctl stop nvme-rdma-pi-scrub.service"
expect "the record of the unfinished pass" "$(record '[.next_offset > 0, .bad_blocks_so_far, .completed_at]')" '[true,1,0]'

# This block is behind the scrub, so only a scrub that started afresh would count it.
damage_block 4 0
sed 's/--rate 64K/--rate 100M/' -i $units/nvme-rdma-pi-scrub.service
boot scrub 'until systemctl --quiet is-failed nvme-rdma-pi-scrub.service; do sleep 0.5; done'
expect "the record of the whole pass" "$(record '[.next_offset, .bad_blocks, now - .completed_at < 120]')" '[0,2,true]'
expect "what the next run reads" "$(nvme-rdma-pi scrub --all --every 30 --json | jq .bytes_read)" 0
refuses 'block 0, .*block 1023, .*bad blocks: 3' nvme-rdma-pi scrub "$disk"

boot metrics "until [[ -f $metrics ]]; do sleep 0.5; done"
expect "the scrub's metrics" "$(metric scrub_bad_blocks) $(metric scrub_last_complete)" "2 $(record .completed_at)"
(($(metric host_last_error_age) < 900))

disconnect "$ctrl"
remove_target
dd if=/dev/zero of=/dev/mapper/small bs=1M count=4 oflag=direct status=none
unmap_disk small
