#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# The modules and the tools work on arm64, with pages of 4 KiB and of 64 KiB.

# shellcheck source=tests/lib/install.sh
. tests/lib/install.sh

job=$(mktemp -d)
trap 'rm -r "$job"' EXIT
# A device that is not coherent has the short tails of its buffers bounced, and no others.
cat >"$job/job" <<-'END'
	. /src/tests/lib/test.sh
	expect "the machine" "$(uname -m) $(python3 -Sc "import mmap; print(mmap.PAGESIZE)")" "aarch64 $1"
	modprobe rxe_pi dma=real
	for adapter in mlx5 cxgb4; do
		clear_log
		add_adapter $adapter
		main_job 1 2 4
		selftest_job 4
		remove_links
	done
END

for case in arm64:4096 arm64-64k:65536; do
	KERNEL=${case%:*} scripts/test kunit pi-io defaults bounce-pages no-copy dma peer-memory siw
	scripts/vm --kernel "${case%:*}" --threads single --append ib_core.force_mr=1 "$job/job" "${case#*:}"
done

# The property tests of crc_copy, on PMULL.
program=$(scripts/cargo --arm64 test --no-run --package crc_copy --test variants --message-format json |
	grep -oP '"executable":"\K[^"]+')
echo "VARIANT=pmull $program" >"$job/pmull"
scripts/vm --kernel arm64 "$job/pmull"
