#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# The target fails no command for want of pages, its own or the core's.

# shellcheck source=tests/lib/test.sh
. "$(dirname "$0")/../lib/test.sh"

modprobe rxe_pi handover=N
TARGET_PI=1 serve 2
# The host leaves the tuples to the target, which must still know that when it tries again.
modprobe nvme_rdma_pi 'pi_rules=*=off'
unprotected=$(connect)
disk=$(disk "$unprotected" 2)
set_param nvme_rdma_pi pi_rules ''
ctrl=$(connect --duplicate-connect)
disk "$ctrl" 2 >/dev/null
round_robin
aim_faults nvmet_rdma_pi
trap 'fail_pages 0' EXIT

# The reserve alone is enough for bounce pages. For the core's, a command waits.
for case in nvmet_rdma_pi:100 nvmet:10; do
	if [[ $case == nvmet:* ]]; then aim_page_faults nvmet; else aim_bounce_faults nvmet_rdma_pi; fi
	# The pages that earlier commands left are freed meanwhile.
	sleep 3
	FAILSLAB=$FAIL_PAGES failslab times=1000000
	fail_pages "${case#*:}"
	verify "$disk" --size=2M
	fail_pages 0
	(($(<$FAIL_PAGES/times) < 1000000)) || die "no allocation of ${case%:*} failed"
done
(($(target_counter waits) > 0)) || die "no command waited for the reserve"
expect "the host's retries" "$(cat /sys/class/nvme/nvme*/nvme*c*n*/diag/command_retries_count | sort -u)" 0
expect_good_tuples 2
