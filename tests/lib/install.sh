# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# Sourced by the tests of tests/install, which run on the host.

# shellcheck source=scripts/lib.sh
. scripts/lib.sh
# shellcheck source=tests/lib/expect.sh
. tests/lib/expect.sh

# new_system [PACKAGE_GLOB...]: a fresh Debian in $SYSTEM, with those of our packages.
new_system() {
	scripts/release/deb
	SYSTEM=$(scripts/system new test)
	# After a failure it stays, to be looked at.
	trap '(($?)) || rm -rf "$SYSTEM"' EXIT
	RELEASE=$(ls "$SYSTEM/usr/lib/modules")
	# shellcheck disable=SC2034 # The tests use it.
	SERIES=$(scripts/make/kernel series)
	(($# == 0)) || inside "apt-get install ${*/#//debs/}"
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

expect_stock_driver() {
	inside "modinfo -k $RELEASE -n nvme-rdma | grep /kernel/drivers/nvme/ && dpkg --verify linux-modules-$RELEASE"
	expect "our files in the initramfs" "$(inside 'lsinitramfs /boot/initrd.img-*' | grep -c nvme_rdma_pi || true)" 0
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
