#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# A controller without PI holds no bounce pages, and a steady load by software allocates nothing.
# Memory reclaim takes the idle pages at both ends.

# shellcheck source=tests/lib/test.sh
. "$(dirname "$0")/../lib/test.sh"

PAGE=$(python3 -Sc 'import mmap; print(mmap.PAGESIZE)')
modprobe rxe_pi handover=N
modprobe nvme-rdma
aim_faults nvme_rdma_pi
aim_page_faults nvme_rdma_pi
attach() { disk "$(connect --nr-io-queues 1 --queue-size 16)" "$1" >/tmp/disk; }

# The reserve would be 256 pages here. The few that are counted are slabs.
serve 1
pages=$(count_faults $FAIL_PAGES attach 1)
((pages < 100)) || die "a connect without PI allocated $pages pages"
remove_target

TARGET_PI=1 serve 2
pages=$(count_faults $FAIL_PAGES attach 2)
((pages * PAGE >= 128 << 10)) || die "a connect with PI allocated only $pages pages"
load() { fio --name=steady --filename="$(</tmp/disk)" --direct=1 --rw=rw --bs=64k --size=8M >/dev/null; }
bytes=$(count_faults $FAILSLAB load)
((bytes < 16384)) || die "the host allocated $bytes bytes of slabs"
for module in nvme_rdma_pi nvmet_rdma_pi; do
	aim_faults $module
	aim_bounce_faults $module
	sleep 3
	# The first of the 128 requests has to allocate its 17 pages.
	pages=$(count_faults $FAIL_PAGES load)
	((pages > 0 && pages < 64)) || die "$module allocated $pages pages"
done

# reclaimed MODULE: the pages that its shrinker has freed.
reclaimed() { awk -v name="$1" '$0 ~ "shrink_slab_end: .*\\[" name "\\]" { sum += $NF } END { print sum + 0 }' $TRACING/trace; }
echo 1 >$TRACING/events/vmscan/mm_shrink_slab_end/enable
start_load "$(</tmp/disk)"
has_reclaimed() { echo 2 >/proc/sys/vm/drop_caches && (($(reclaimed nvme_rdma_pi) > 0 && $(reclaimed nvmet_rdma_pi) > 0)); }
wait_for has_reclaimed
stop_load
echo 0 >$TRACING/events/vmscan/mm_shrink_slab_end/enable
