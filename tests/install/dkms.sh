#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# DKMS builds and signs the host's and the target's modules for the stock kernel, and changes no other
# package's files. Where it cannot build, it says why and the stock driver stays.

# shellcheck source=tests/lib/install.sh
. tests/lib/install.sh

new_system 'rxe-pi-modules' '*-tools_*.deb'
install_headers "$RELEASE"
inside "apt-get install linux-source-$SERIES=\$(dpkg-query -Wf '\${Version}' linux-headers-$RELEASE)"

# expect_refusal REASON COMMANDS
expect_refusal() {
	local output
	output=$(inside "$2" 2>&1) || die "failed: $output"
	grep "^nvme-rdma-pi: cannot build.*keeps its stock driver: .*$1" <<<"$output" || die "no such reason: $output"
	expect "the errors" "$(grep -i '^error' <<<"$output" || true)" ''
	inside "modinfo -k $RELEASE -n nvme-rdma | grep /kernel/drivers/nvme/"
}

tarball=$SYSTEM/usr/src/linux-source-$SERIES.tar.xz
mv "$tarball" "$SYSTEM/tarball"
expect_refusal 'its source is missing' 'apt-get install /debs/nvme-rdma-pi-dkms_*.deb'
mv "$SYSTEM/tarball" "$tarball"
install /dev/stdin "$SYSTEM/tmp/rustc" <<<$'#!/bin/sh\necho rustc 1.70.0'
expect_refusal "PATH has rustc 1.70.0" "PATH=/tmp:\$PATH dkms autoinstall -k $RELEASE"
expect_refusal "only Linux .*$SERIES" "mkdir /lib/modules/6.1.0; ln -s ../$RELEASE/build /lib/modules/6.1.0/
	dkms autoinstall -k 6.1.0; rm -r /lib/modules/6.1.0"
vendor=/lib/modules/$RELEASE/updates/vendor
expect_refusal "vendor's RDMA stack" "install -D -t $vendor \$(modinfo -k $RELEASE -n ib_core); depmod $RELEASE
	dkms autoinstall -k $RELEASE; rm -r $vendor; depmod $RELEASE"

inside "apt-get install /debs/nvmet-rdma-pi-dkms_*.deb; dkms autoinstall -k $RELEASE"
expect "the packages that DKMS has built" "$(inside 'dkms status' | grep -c installed)" 2
expect "the files changed" "$(inside "dpkg --verify $(stock_package) linux-headers-$RELEASE linux-source-$SERIES")" ''
expect_main_job

# This guest has no firmware in which to enrol the key.
boot --append module.sig_enforce=1 <<'END'
expect "the signer" "$(modinfo -F signer nvme_rdma_pi)" 'DKMS module signing key'
refuses 'Key was rejected' modprobe nvme-rdma
refuses "does not know 'DKMS module signing key'.*mokutil" nvme-rdma-pi doctor
END

inside 'apt-get purge nvme{,t}-rdma-pi-dkms; rm /etc/modprobe.d/test.conf'
expect_stock_driver
