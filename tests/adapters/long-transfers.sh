#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# An adapter that reads one segment at a time needs more than 255 work requests for the longest write.

# shellcheck source=tests/lib/test.sh
. "$(dirname "$0")/../lib/test.sh"

add_adapter irdma
TARGET_PI=1 serve 1 2
ctrl=$(connect --nr-io-queues 1 --queue-size 16)
for nsid in 1 2; do
	round_trip "$(disk "$ctrl" $nsid)"
done
expect_no_retries "$ctrl"
