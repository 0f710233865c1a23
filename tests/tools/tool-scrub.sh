#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# scrub lists every bad block and where it was damaged: with any engine or none, on a disk that is in use,
# and on the target's own drive. It keeps to its range and its rate, and says where to go on.
# vm: --kernel debian

# shellcheck source=tests/lib/test.sh
. "$(dirname "$0")/../lib/test.sh"

# found DISK [OPTION...]: the bad blocks of the first MiB.
found() {
	{ nvme-rdma-pi scrub "$1" --length 1M --json "${@:2}" || (($? == 1)); } | jq -r '[.damaged[] | "\(.block):\(.check):\(.where)"] | join(" ")'
}

modprobe nvmet_rdma_pi pi_engine=any
two_paths
disconnect "$GOOD"
disk=$(disk "$BAD" 2)
round_trip "$disk"
round_trip "$disk" 1
expect "the report" "$(nvme-rdma-pi scrub "$disk" --offset 1m --length 1024K)" "${disk##*/}: 1048576 bytes read; bad blocks: 0"
for case in '--offset 100:multiples of its block size' '--offset 1T:it has only' '--length 0:must not be 0' '--rate 5MB:K, M, G or T' \
	'--offset 99999999T:too large' '--restamp some:tags, all'; do
	# shellcheck disable=SC2086 # It is an option and its value.
	refuses "${case#*:}" nvme-rdma-pi scrub "$disk" ${case%%:*}
done
refuses 'not a block device' nvme-rdma-pi scrub /tmp/data
refuses 'it has no PI' nvme-rdma-pi scrub "$(backing_disk 1)"
refuses 'needs root' setpriv --reuid 65534 nvme-rdma-pi scrub "$disk"

# Writes that race with it are not damage.
PASS=1M start_load "$disk" --offset=1M --size=1M
for _ in 1 2 3; do
	nvme-rdma-pi scrub "$disk" --offset 1M --length 1M >/dev/null
done
stop_load

# It cannot end before it is interrupted. A terminal shows how far it has come.
python3 -S - "$disk" >/tmp/terminal <<-'END'
	import os, pty, signal, sys
	pid, terminal = pty.fork()
	if not pid:
	    os.execvp("nvme-rdma-pi", ["nvme-rdma-pi", "scrub", sys.argv[1], "--length=2M", "--rate=5K"])
	text = os.read(terminal, 4096)
	os.kill(pid, signal.SIGINT)
	while b"--length" not in text:
	    text += os.read(terminal, 4096)
	print(text.decode(), os.waitstatus_to_exitcode(os.wait()[1]))
END
[[ $(</tmp/terminal) =~ 0%.*interrupted\;\ to\ go\ on,\ use\ --offset\ ([0-9]+)\ --length\ ([0-9]+).*\ 3$ ]]
((BASH_REMATCH[1] > 0 && BASH_REMATCH[1] + BASH_REMATCH[2] == 2 << 20))

# The cable damages what is sound on the medium.
write_letters "$disk"
damage_packets 0
[[ $(found "$disk") =~ ^([0-9]+:guard:$BAD ?)+$ ]]
refuses "damaged on the path $BAD" nvme-rdma-pi scrub "$disk" --length 1M --restamp all
mend_packets 0
read_letters "$disk"

# Three blocks have bad data, and one has its neighbour's tuple.
for block in 5 6 2047; do
	damage_block 2 $block
done
stored read "$(backing_disk 2)" 901 /tmp/moved
stored write "$(backing_disk 2)" 900 /tmp/moved
bad='5:guard:medium 6:guard:medium 900:reftag:medium 2047:guard:medium'
expect "the drive's bad blocks" "$(found "$(backing_disk 2)")" "$bad"
# Over the fabric, a drive that checks every bio does not tell which check has failed.
fault='bad reftag'
can_clear_checks || fault=unreadable bad='5:read:medium 6:read:medium 900:read:medium 2047:read:medium'
refuses "block 900, at byte 460800: $fault, on the medium.*bad blocks: 1\$" nvme-rdma-pi scrub "$disk" --offset 4K --length 512K
disconnect "$BAD"
set_param rxe_pi handover N
add_link 2
TARGET_PI=1 publish lab 2
for case in ours:0:auto ours:2:auto ours:0:off stock:0: stock:2:; do
	IFS=: read -r host link rule <<<"$case"
	use_host "$host"
	[[ -z $rule ]] || set_param nvme_rdma_pi pi_rules "*=$rule"
	ctrl=$(LINK=$link connect --nr-io-queues 1 --queue-size 16)
	expect "the bad blocks for $case" "$(found "$(disk "$ctrl" 2)")" "$bad"
	disconnect "$ctrl"
done

# Wide formats, and the 64-bit guard.
needs_unchecked_bios
use_host ours
set_param nvmet_rdma_pi wire_format native
format_drive 4096+64 1
for nsid in 1 5; do
	round_trip "$(backing_disk $nsid)"
	damage_stored "$(backing_disk $nsid)" 77
	add_namespace lab $nsid
	ctrl=$(connect --nr-io-queues 1 --queue-size 16)
	expect "the bad blocks of NSID $nsid" "$(found "$(disk "$ctrl" $nsid)" --restamp all 2>/dev/null)" 77:guard:medium
	expect "those that are left" "$(found "$(backing_disk $nsid)")" ''
	disconnect "$ctrl"
done
