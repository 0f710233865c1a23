#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# With made-up archives, the build takes the newest supported series that is offered
# whole, and otherwise says what there is and how to build from one's own source.
# vm: none

# shellcheck source=scripts/lib.sh
. scripts/lib.sh
# shellcheck source=tests/lib/expect.sh
. tests/lib/expect.sh

newest=${SUPPORTED[0]} oldest=${SUPPORTED[-1]}
unset LINUX NVME_RDMA_PI_KSRC

# offer [VERSION...]: a new archive and an empty cache. Of VERSION-only, there is only the source.
offer() {
	local dir version name release series
	dir=$(mktemp -d)
	export NVME_RDMA_PI_CACHE=$dir/cache NVME_RDMA_PI_ARCHIVE="deb [trusted=yes] file:$dir ./"
	mkdir "$dir/cache"
	for version; do
		release=${version%-only}+deb13-amd64 series=${version%.*}
		mkdir -p "$dir"/tree/{DEBIAN,usr/src} "$dir/linux"
		tar -cJf "$dir/tree/usr/src/linux-source-$series.tar.xz" -C "$dir" linux
		for name in "linux-source-$series" linux-{binary-unsigned,modules,base,headers}-"$release" \
			"linux-headers-${release%-*}-common" "linux-kbuild-${release%-*}"; do
			printf '%s\n' "Package: $name" "Version: ${version%-only}-1~bpo13+1" 'Architecture: all' \
				'Maintainer: none <none@example.org>' 'Description: made up' >"$dir/tree/DEBIAN/control"
			dpkg-deb --root-owner-group --build "$dir/tree" "$dir" >/dev/null
			[[ $version != *-only ]] || break
		done
	done
	(cd "$dir" && dpkg-scanpackages --multiversion . >Packages 2>/dev/null)
}

taken() { basename "$(scripts/make/kernel source 2>/dev/null)"; }

offer "$oldest.9" "$newest.9" "$newest.10" "$newest.11-only" 99.1.0
expect "the kernel taken" "$(taken)" "linux-$newest.10-1-bpo13-1"
expect "the kernel taken when asked for" "$(LINUX=$oldest taken)" "linux-$oldest.9-1-bpo13-1"
expect "the kernel taken later, with no archive" "$(NVME_RDMA_PI_ARCHIVE='deb file:/gone ./' taken)" "linux-$newest.10-1-bpo13-1"
LINUX=6.1 refuses "'6.1' is not supported; choose $newest or" scripts/make/kernel source

offer "$oldest.9" 99.1.0
expect "the kernel taken when the newest has gone" "$(taken)" "linux-$oldest.9-1-bpo13-1"
LINUX=$newest refuses "offers no Linux $newest; it has 99.1 $oldest" scripts/make/kernel source

offer 99.1.0 99.2.3
refuses "offers no Linux $newest or .*it has 99.2 99.1.*make demo KSRC=DIR" scripts/make/kernel test
