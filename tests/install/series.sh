#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# The series applies to Linux, is clean for checkpatch, passes under kunit.py when
# built in, builds as modules, and leaves the stock drivers when it is off.

# shellcheck source=tests/lib/install.sh
. tests/lib/install.sh

[[ -n ${NVME_RDMA_PI_ROOT:-} ]] || exec scripts/in-root bash "$0"
export GIT_{AUTHOR,COMMITTER}_{NAME=nvme-rdma-pi,EMAIL=test@example.org}
scripts/series "$GIT_AUTHOR_NAME" "$GIT_AUTHOR_EMAIL"
source=$(scripts/kernel source)
env -C / "$source/scripts/checkpatch.pl" --root="$source" --quiet --no-signoff --show-types "$TOP"/build/series/*.patch

# The source keeps its times, so that a second run builds only what has changed.
mkdir -p build/tree/out
rm -rf build/tree/linux
cp -a "$source" build/tree/linux
cd build/tree/linux
git init -q
git add -f MAINTAINERS Documentation/nvme drivers/nvme drivers/infiniband
git commit -qm base
git am -q "$TOP"/build/series/*.patch

kmake() { make -s -j"$(nproc)" O=../out "$@"; }
# configure OPTION=VALUE...: a small kernel, with these beside the suites' own options.
configure() {
	{ grep -E 'SLUB_TINY|XZ|64BIT|SMP|ACPI=|TTY|SERIAL|PRINTK=|CONFIG_BUG|MODULES|SYSFS|HIGH_RES|BLK_DEV_INTEGRITY|ORC' \
		"$TOP/scripts/config/test.config" && cat drivers/infiniband/pi/.kunitconfig && printf 'CONFIG_%s\n' "$@"; } >/tmp/options
	kmake KCONFIG_ALLCONFIG=/tmp/options allnoconfig 2>/dev/null
	for option; do
		[[ $option == *=n ]] || grep -qx "CONFIG_$option" ../out/.config
	done
}

configure {NVME_RDMA,RDMA_RXE}{,_PI}=y
rm -f ../out/last_used_kunitconfig
tools/testing/kunit/kunit.py run --arch=x86_64 --build_dir=../out --kunitconfig=drivers/infiniband/pi --timeout=900 \
	--kernel_args=rxe_pi_test.batches=1 --qemu_args='-nic none' | tee /tmp/kunit
grep -E 'Ran ([1-9][0-9]+) tests: passed: \1\b' /tmp/kunit
grep -E 'PASSED.* rxe_pi_patterns' /tmp/kunit
grep -aF 'nvme_rdma_pi.parmtype=pi_rules' ../out/modules.builtin.modinfo >/dev/null

configure {NVME_RDMA,RDMA_RXE}{,_PI}=m
kmake vmlinux modules
expect "the modules" "$(grep -cE '/(nvme-rdma|rdma_rxe|nvme_rdma_pi|rxe_pi)\.o$' ../out/modules.order)" 4

configure {NVME_RDMA,RDMA_RXE}=m {NVME_RDMA,RDMA_RXE}_PI=n
kmake vmlinux modules
expect "the traces of it" "$(grep -laE 'pi_enable|nvme_rdma_pi_|rxe_pi_' ../out/drivers/{nvme/host/nvme-rdma,infiniband/sw/rxe/rdma_rxe}.ko || true)" ''
