#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# Each of many controllers adds the same MRs, and the tools list them all.
# soak

# shellcheck source=tests/lib/test.sh
. "$(dirname "$0")/../lib/test.sh"

count=$(size 6 480)
# Every controller brings lock classes of its own, and lockdep's table of their
# dependencies is full at about 400.
if [[ -n ${SOAK:-} && -e /proc/sys/kernel/prove_locking ]]; then
	sysctl -q kernel.prove_locking=0
	trap 'sysctl -q kernel.prove_locking=1' EXIT
fi
add_link
modprobe nvme-rdma
backing=$(backing_disk 1)
for ((n = 0; n < count; n++)); do
	echo "<4>controller $n" >/dev/kmsg
	add_subsystem "s$n"
	add_namespace "s$n" 1 "$backing"
	publish "s$n"
	SUBSYSTEM=s$n connect_directly nr_io_queues=1,queue_size=16
done
expect_mrs $((count * (2 + 1)))
expect "the controllers listed" "$(nvme-rdma-pi status --json | jq '[.controllers[] | select(.rdma_device == "rxe0")] | length')" "$count"
verify "$(disk "$CTRL" 1)" --size=1M

# The tool copes with those that vanish as it reads, which a slow device makes sure of.
set_param rxe_pi cmd_delay_us "$(size 20000 0)"
remove_target &
partial=0
while [[ -d /proc/$! ]]; do
	listed=$(nvme-rdma-pi status --json | jq -e '.controllers | select(all(.pi != null)) | length')
	((listed == 0 || listed == count)) || partial=$((partial + 1))
	sleep "$(size 0 20)"
done
wait $!
((partial > 0)) || die "no listing was made while the controllers went"
echo "$count controllers"
