#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# With the switch off the target inserts and strips the tuples, and is asked to check the guards.
# A target that refuses to is named for that.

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
refuses 'error reading' read_block "$disk"
read_block "$disk" 1
[[ $(pi "$ctrl" last_error) == *'block=0 check=guard blocks=1 found_by=target'* ]]

[[ -d $FAILSLAB ]] || skip 'the rest needs fault injection, which this kernel lacks'
# The core's fault injection stands in for a target that answers PRACT with status 0xf.
remove_target
TARGET_PI=1 serve 3
ctrl=$(connect)
disk=$(disk "$ctrl" 3)
path=$(path_of "$ctrl")
rejects() {
	FAILSLAB=/sys/kernel/debug/${path##*/}/fault_inject failslab status=0xf verbose=0 times=-1 "probability=$1"
	nvme ns-rescan "/dev/$ctrl"
}
rejects 100
wait_for logged "$ctrl: ${disk##*/} can be neither read nor written, because the target rejects PRACT.*pi_enable=1"
expect "the findings" "$({ nvme-rdma-pi doctor --json --since now || (($? == 1)); } | jq -c '[.problems[].id]')" '["pract-rejected"]'
refuses 'error reading' read_block "$disk"
rejects 0
wait_pi "$ctrl" formats '3-3 512+8 target'
read_block "$disk"
