#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# scrub reads through every path, and calls nothing damage that is not: not a reservation, an ANA
# state, a lost connection or a namespace that has gone.
# vm: --kernel debian
# soak

# shellcheck source=tests/lib/test.sh
. "$(dirname "$0")/../lib/test.sh"

# expect_stop CAUSE [OPTION...]
expect_stop() {
	local status=0
	nvme-rdma-pi scrub "$disk" --length 64K "${@:2}" >/tmp/said 2>&1 || status=$?
	[[ $status == 3 && $(</tmp/said) =~ $1 && ! $(</tmp/said) =~ bad\ blocks:\ [1-9] ]] || die "scrub gave $status, and not '$1': $(</tmp/said)"
}
# stop_with CAUSE COMMAND...: COMMAND runs in the middle of a scrub.
stop_with() {
	local before
	before=$(count_passthrough)
	expect_stop "$1.*--offset [1-9]" --rate 8K &
	wait_for has_read "$before"
	"${@:2}"
	wait $!
}
count_passthrough() { count_requests "/sys/block/$(basename "$(backing_disk 2)")"; }
has_read() { (($(count_passthrough) > $1 + 8)); }
blamed() { { nvme-rdma-pi scrub "$disk" --length 64K --json "$@" || (($? == 1)); } | jq -r '[.damaged[].where] + ["unread:" + .unread_paths[]] | unique | join(" ")'; }

two_paths
disk=$(disk "$GOOD" 2)
write_letters "$disk"
expect "the paths that are blamed" "$(blamed)" ''
damage_packets 0
expect "the paths that are blamed" "$(blamed)" "$BAD"
expect "those that a scrub through $GOOD blames" "$(blamed --path "$GOOD")" ''
expect "those that a scrub through $BAD blames" "$(blamed --path "$BAD")" "$BAD"
expect_stop 'nvme99 is no path' --path nvme99
mend_packets 0
expect "those that are blamed once it is mended" "$(blamed --path "$BAD")" ''
disconnect "$BAD"

subsystem=$NVMET/subsystems/$NQN_PREFIX:lab
set_ana() { write_all "$1" "$NVMET"/ports/*/ana_groups/1/ana_state; }
stop_with 'ANA state inaccessible' set_ana inaccessible
expect_stop 'ANA state inaccessible'
set_ana optimized
wait_for holds "$(path_of "$GOOD")/ana_state" optimized
stop_with 'has gone' write_all 0 "$subsystem/namespaces/2/enable"
disconnect "$GOOD"

# The target of Linux 6.12 has no reservations.
if [[ -e $subsystem/namespaces/2/resv_enable ]]; then
	write_all 1 "$subsystem"/namespaces/2/{resv_enable,enable}
	ctrl=$(connect)
	disk=$(disk "$ctrl" 2)
	nvme resv-register "$disk" --nrkey=1 >/dev/null
	nvme resv-acquire "$disk" --crkey=1 --rtype=2 >/dev/null
	disconnect "$ctrl"
	ctrl=$(connect --hostnqn "$NQN_PREFIX:standby" --hostid 6e766d65-7264-4d61-8070-690000000002)
	disk=$(disk "$ctrl" 2)
	expect_stop 'reservation'
	disconnect "$ctrl"
else
	write_all 1 "$subsystem/namespaces/2/enable"
fi

# The target's drive has a part that cannot be read, and then fails altogether.
drive=$(backing_disk 2)
map_disk failing "0 8 linear $drive 0"$'\n'"8 2 error"$'\n'"10 118 linear $drive 10"
set_param nvmet_rdma_pi protect_plain Y
add_namespace lab 3 /dev/mapper/failing
ctrl=$(connect)
disk=$(disk "$ctrl" 3)
refuses 'block 8, .*unreadable.*block 9, .*bad blocks: 2' nvme-rdma-pi scrub "$disk"
dmsetup wipe_table --noudevsync failing
expect_stop 'its drive has failed'
disconnect "$ctrl"
write_all 0 "$subsystem/namespaces/3/enable"
unmap_disk failing

ctrl=$(connect --ctrl-loss-tmo "$(size 2 600)")
disk=$(disk "$ctrl" 2)
stop_with "$(size 'connection has been given up' 'lost its connection')" withdraw lab
