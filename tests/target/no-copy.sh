#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# The target's software takes no bounce pages for data that its adapter can move in place: blocks of
# 4 KiB, and blocks that have no tuples on the wire. It still finds the damage in those.

# shellcheck source=tests/lib/test.sh
. "$(dirname "$0")/../lib/test.sh"

# pages_for COMMAND...: the bounce pages that the target allocates, once it has freed its idle ones.
pages_for() {
	sleep 3
	count_faults "$FAIL_PAGES" "$@"
}

modprobe rxe_pi handover=N
TARGET_PI=1 serve 2 4
ctrl=$(connect --nr-io-queues 1)
small=$(disk "$ctrl" 2) large=$(disk "$ctrl" 4)
aim_faults nvmet_rdma_pi
aim_bounce_faults nvmet_rdma_pi

# A MiB is 256 pages. In place, each block's tuple takes 128 bytes of a page.
(($(pages_for round_trip "$small") > 256)) || die "512-byte blocks were not copied, so this test counts nothing"
pages=$(pages_for round_trip "$large")
((pages > 0 && pages < 30)) || die "a MiB of 4 KiB blocks took $pages bounce pages"
expect_data "$(backing_disk 4)"
verify "$large" "$(all_sizes "$large")"
expect_good_tuples 4

damage_stored "$(backing_disk 4)" 5
refuses 'error reading' dd if="$large" of=/dev/null iflag=direct bs=64k count=1
expect_target_error '^nsid=4 block=5 check=guard '
blocks read "$large" 0 8 /tmp/bad >/dev/null
refuses 'Guard Check' blocks write "$large" 16 8 /tmp/bad 4
expect_target_error '^nsid=4 block=21 check=guard '
disconnect "$ctrl"

# This host leaves the tuples to the target, which must then offer PI to a host that is not ours.
set_param nvmet_rdma_pi pi_engine software
set_param nvme_rdma_pi pi_rules '*=off'
small=$(disk "$(connect --nr-io-queues 1)" 2)
expect "the bounce pages for PRACT" "$(pages_for round_trip "$small")" 0
expect_data "$(backing_disk 2)"
damage_block 2 9
refuses 'error reading' dd if="$small" of=/dev/null iflag=direct bs=64k count=1
expect_target_error '^nsid=2 block=9 check=guard '
