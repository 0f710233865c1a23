#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# With the switch off the target inserts and strips the tuples, and nobody checks them.

# shellcheck source=tests/lib/test.sh
. "$(dirname "$0")/../lib/test.sh"

TARGET_PI=1 serve 2
modprobe nvme-rdma pi_enable=0
ctrl=$(connect)
disk=$(disk "$ctrl" 2)
expect_file "/sys/block/${disk##*/}/integrity/format" none

# One warning for each namespace, however often it is scanned.
warning() { echo "$ctrl: ${1##*/} is formatted with PI.*pi_enable is N; protection now ends at the target, and pi_enable=1"; }
wait_for logged "$(warning "$disk")"
nvme ns-rescan "/dev/$ctrl"
add_namespace lab 1
add_namespace lab 3
wait_for logged "$(warning "$(disk "$ctrl" 3)")"
expect "the number of warnings" "$(log_lines 'is formatted with PI')" 2

verify "$disk" "$(all_sizes "$disk")" --size=1M
expect_good_tuples 2

damage_block 2 0
dd if="$disk" iflag=direct bs=512 count=1 status=none | cmp - /tmp/block.data
