#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# scrub --restamp mends the tuples that the stock drivers leave, so that a strict host reads them. It
# changes no data, even if it is killed, and hides other damage only when it is told to.
# vm: --kernel debian

# shellcheck source=tests/lib/test.sh
. "$(dirname "$0")/../lib/test.sh"

needs_unchecked_bios
unload nvmet_rdma
modprobe -a nvme nvmet rdma_cm
load_stock nvmet-rdma
use_host stock
HANDOVER=N offer_two_links
TARGET_PI=1 serve 2
attach() {
	ctrl=$(connect --host-traddr "$(link_address 1)" --nr-io-queues 1 --queue-size 16)
	disk=$(disk "$ctrl" 2)
}
restamp() { nvme-rdma-pi scrub "$disk" --length 1M --restamp "$@"; }
attach
round_trip "$disk"
disconnect "$ctrl"

use_host ours
set_param nvme_rdma_pi pi_rules '*=strict'
attach
refuses 'error reading' dd if="$disk" of=/dev/null bs=1M count=1 iflag=direct
map_disk held "0 8 linear $disk 0"
refuses 'is held' restamp tags
unmap_disk held

# It is killed once it has mended something.
nvme-rdma-pi scrub "$disk" --length 1M --restamp tags --rate 20K >/tmp/mended 2>/tmp/warning &
wait_for grep -q restamped /tmp/mended
kill -KILL $!
wait $! 2>/dev/null || true
grep -q 'every other host must be off' /tmp/warning

# A block with bad data, and eight that were written to the wrong place, are not the stock drivers'.
damage_block 2 2001
refuses 'block 2001, .*bad guard, on the medium'$'\n''.*bad blocks: [0-9]{3,}, of which' restamp tags
damage_block 2 2001
restamp tags >/dev/null 2>&1
expect_data "$disk"
expect_data "$(backing_disk 2)"

blocks read "$(backing_disk 2)" 64 8 /tmp/moved >/dev/null
blocks write "$(backing_disk 2)" 80 8 /tmp/moved >/dev/null
refuses 'bad blocks: 8$' restamp tags
restamp all >/dev/null 2>&1
dd if="$disk" bs=4k skip=10 count=1 iflag=direct status=none | cmp - /tmp/moved.data
