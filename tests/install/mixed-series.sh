#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# A host of the oldest series that is supported works with a target of the newest, and the other way round.

# shellcheck source=tests/lib/install.sh
. tests/lib/install.sh

job=$(mktemp -d)
trap 'rm -r "$job"' EXIT
cat >"$job/job" <<-'END'
	power_on host --linux "$1"
	power_on target --linux "$2"
	drivers ours ours native
	[[ $(on host uname -r) == "$1".* && $(on target uname -r) == "$2".* ]] || die "a guest has the wrong kernel"
	drives 1 nvme 4096+8 1 crc16 last
	stack_on_target lvm pi
	path 0 rdma offload plain
	stack_on_host none xfs
	reset 0
	[[ $(rot all) == 'outcome rot refused' ]] || die "the rotten block was not refused"
	finish
END

mapfile -t series < <(grep -xE '[0-9.]+' scripts/config/series | sort -V)
scripts/vm --pair "$job/job" "${series[0]}" "${series[-1]}"
scripts/vm --pair "$job/job" "${series[-1]}" "${series[0]}"
