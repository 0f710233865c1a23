# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# Sourced by the tests of tests/install, which run on the host.

# shellcheck source=scripts/lib.sh
. scripts/lib.sh
# shellcheck source=tests/lib/expect.sh
. tests/lib/expect.sh

# new_system [PACKAGE_GLOB...]: a fresh Debian in $SYSTEM, with those of our packages. A glob that ends in
# -modules takes the package for the system's kernel, which is $WITH_RELEASE or else the default one.
new_system() {
	scripts/release/deb
	SYSTEM=$(scripts/system new test ${WITH_RELEASE:+"$WITH_RELEASE"})
	# After a failure it stays, to be looked at.
	trap '(($?)) || rm -rf "$SYSTEM"' EXIT
	RELEASE=$(ls "$SYSTEM/usr/lib/modules")
	# shellcheck disable=SC2034 # The tests use it.
	SERIES=$(scripts/make/kernel series)
	set -- "${@/%-modules/-modules-${RELEASE}_*.deb}"
	(($# == 0)) || inside "apt-get install ${*/#//debs/}"
}

# install_headers RELEASE: as linux-headers-amd64 would have, when that kernel was its newest.
install_headers() {
	mkdir -p "$SYSTEM/tmp/headers/DEBIAN"
	printf '%s\n' 'Package: headers-of-the-test' 'Version: 1' 'Architecture: all' "Depends: linux-headers-$1" \
		'Provides: linux-headers-generic' 'Maintainer: none <none@example.org>' 'Description: made up' \
		>"$SYSTEM/tmp/headers/DEBIAN/control"
	inside 'dpkg-deb --build /tmp/headers && apt-get install /tmp/headers.deb'
}

# inside COMMANDS
inside() { scripts/system run "$SYSTEM" bash -euo pipefail -c "$1"; }

# boot [OPTION...]: runs standard input in a guest of $SYSTEM, with lab.sh and expect.sh.
boot() {
	local job
	job=$(mktemp -d)
	cat scripts/guest/lab.sh tests/lib/expect.sh - >"$job/job"
	scripts/vm --system "$SYSTEM" --timeout 600 "$@" "$job/job"
	rm -r "$job"
}

# Connects with pi_enable=0 from modprobe.d, to a link that has integrity handover.
expect_main_job() {
	printf 'options %s\n' 'nvme-rdma pi_enable=0' 'nvme_rdma_pi mr_pools=eager' >"$SYSTEM/etc/modprobe.d/test.conf"
	inside 'update-initramfs -u'
	boot <<-'END'
		[[ ! -e /src ]]
		# The connection outlives udev's work on the new interface, however late that comes.
		udevadm control --stop-exec-queue
		serve 1
		ctrl=$(connect)
		mac=$(</sys/class/net/lab0/address)
		udevadm control --start-exec-queue
		udevadm settle
		expect_file /sys/class/net/lab0/address "$mac"
		expect_file /sys/module/nvme_rdma/parameters/pi_enable N
		expect "the reason" "$(nvme-rdma-pi status --json | jq -r '.controllers[0].pi.reason')" pi_enable
		[[ -d /sys/module/nvmet_rdma_pi ]]
		expect "the MRs" "$(count_mrs)" 288
		verify "$(disk "$ctrl" 1)"
		expect "the verdict" "$(nvme-rdma-pi doctor)" 'No problems found.'
	END
}

# Prints the name of the package that has the kernel's own modules.
stock_package() { inside "dpkg --search /usr/lib/modules/$RELEASE/modules.order" | cut -d: -f1; }

expect_stock_driver() {
	inside "modinfo -k $RELEASE -n nvme-rdma | grep /kernel/drivers/nvme/ && dpkg --verify $(stock_package)"
	expect "our files in the initramfs" "$(inside 'ls /boot/initrd.img-* | xargs -n1 lsinitramfs' | grep -c nvme_rdma_pi || true)" 0
	boot <<-'END'
		serve 1
		ctrl=$(connect)
		[[ ! -e /sys/module/nvme_rdma_pi && ! -e /sys/module/nvmet_rdma_pi ]]
		verify "$(disk "$ctrl" 1)" --size=1M
	END
}

# Applies the series to a copy of Linux's source, and goes there. The files keep
# their times, so that a build tree made from the original is still up to date.
enter_patched_linux() {
	export GIT_{AUTHOR,COMMITTER}_{NAME=nvme-rdma-pi,EMAIL=test@example.org}
	scripts/release/series "$GIT_AUTHOR_NAME" "$GIT_AUTHOR_EMAIL"
	mkdir -p build/tree
	rm -rf build/tree/linux
	cp -a "$(scripts/make/kernel source)" build/tree/linux
	cd build/tree/linux || exit
	git init -q
	git add -f MAINTAINERS Documentation/nvme drivers/nvme drivers/infiniband
	git commit -qm base
	git am -q "$TOP"/build/series/*.patch
}
