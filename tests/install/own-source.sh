#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# When the archive offers no supported kernel, the demo, the tests and `make port` work
# on a plain kernel.org tree. Debian's upstream tarball of the series before the newest is that tree.

# shellcheck source=tests/lib/install.sh
. tests/lib/install.sh

fetch() {
	# shellcheck disable=SC2016 # The inner shell expands it.
	LINUX=${SUPPORTED[1]} scripts/in-root --share "$1" bash -c '. scripts/lib.sh; . scripts/make/archive.sh
		version=$(<"$CACHE/packages-$(scripts/make/kernel series)/version")
		NVME_RDMA_PI_ARCHIVE=$(archive_source / | tail -n 1 | sed "s/^deb /deb-src /")
		cd /tmp
		archive apt-get source --download-only "linux=$version"
		tar -xf linux_*.orig.tar.xz -C /job --strip-components=1 --no-same-owner'
}
tree=$CACHE/upstream-${SUPPORTED[1]}
cached "$tree" fetch

empty=$TOP/build/empty-archive
mkdir -p "$empty"
: >"$empty/Packages"
export NVME_RDMA_PI_ARCHIVE='deb [trusted=yes] file:/src/build/empty-archive ./'

make demo KSRC="$tree" | grep -E '^0 +eager +offload +none +plain +288 +0 +verified'
make test KSRC="$tree" T='kunit pi-io engines failover'
expect "the modules that build" "$(make port KSRC="$tree" | grep -c ^builds)" 6
refuses 'not the top folder' make demo KSRC=/tmp

changed=$TOP/build/changed-linux
rm -rf "$changed"
cp -a "$tree" "$changed"
sed -i s/pi_capable/can_offload/ "$changed/drivers/nvme/host/rdma.c"
refuses 'applies +patches/nvme-rdma/.*0001.*FAILS +patches/nvme-rdma/.*0012.*applies +patches/rxe' make port KSRC="$changed"
rm -r "$changed"
