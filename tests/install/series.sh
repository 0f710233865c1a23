#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# The series applies to Linux, is clean for checkpatch, and passes under kunit.py
# with everything built in.

# shellcheck source=tests/lib/install.sh
. tests/lib/install.sh

[[ -n ${NVME_RDMA_PI_ROOT:-} ]] || exec scripts/in-root bash "$0"
source=$(scripts/make/kernel source)
enter_patched_linux
env -C / "$source/scripts/checkpatch.pl" --root="$source" --quiet --no-signoff --show-types "$TOP"/build/series/*.patch

tools/testing/kunit/kunit.py run --arch=x86_64 --build_dir=../out --kunitconfig=drivers/infiniband/pi --timeout=900 \
	--kernel_args=rxe_pi_test.batches=1 --qemu_args='-nic none' | tee /tmp/kunit
grep -E 'Ran ([1-9][0-9]+) tests: passed: \1\b' /tmp/kunit
grep -E 'PASSED.* rxe_pi_patterns' /tmp/kunit
grep -aF 'nvme_rdma_pi.parmtype=pi_rules' ../out/modules.builtin.modinfo >/dev/null
