#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# On a plain Debian 13, with no backports, one command installs the driver. It catches damage after a
# reboot, follows the kernel to its next point release, stays in both kernels through an upgrade of its
# own, and is purged without a trace.

# shellcheck source=tests/lib/install.sh
. tests/lib/install.sh

series=${SUPPORTED[-1]}
# shellcheck disable=SC2016 # The inner shell expands it.
mapfile -t kernels < <(scripts/in-root bash -c '. scripts/lib.sh; . scripts/make/archive.sh; offered' | grep "^$series\." | head -n 2)
((${#kernels[@]} == 2)) || { echo "the archive has only one point release of $series" && exit 77; }
read -r new_version new <<<"${kernels[0]}"
read -r old_version old <<<"${kernels[1]}"

# The system is as it was when the older point release was the newest.
# shellcheck disable=SC2119 # It starts with none of our packages.
WITH_RELEASE=$old new_system
expect "the sources that name backports" "$(grep -rl backports "$SYSTEM/etc/apt" || true)" ''
install_headers "$old"
printf '%s\n' "Package: linux-source-$series" "Pin: version $old_version" 'Pin-Priority: 1001' >"$SYSTEM/etc/apt/preferences.d/old"

expect_ours() { inside "modinfo -k $1 -n nvme-rdma | grep /updates/dkms/"; }

expect_damage_caught() {
	boot <<-END
		expect "the kernel" "\$(uname -r)" $1
		TARGET_PI=1 serve 2
		ctrl=\$(connect)
		disk=\$(disk "\$ctrl" 2)
		verify "\$disk" --size=1M
		expect "the protection" "\$(nvme-rdma-pi status --json | jq -r '.controllers[0].namespaces[0].protection')" host
		expect "the verdict" "\$(nvme-rdma-pi doctor)" 'No problems found.'
		damage_block 2 9
		refuses 'error reading' dd if="\$disk" of=/dev/null bs=64k count=1 iflag=direct
		refuses 'block 9, .*bad blocks: 1' nvme-rdma-pi scrub "\$disk" --length 1M
	END
}

inside 'apt-get install /debs/nvme-rdma-pi-dkms_*.deb /debs/nvme-rdma-pi-tools_*.deb'
expect_ours "$old"
# The guest is its own target, and without offload only our target has PI.
inside 'apt-get install /debs/nvmet-rdma-pi-dkms_*.deb'
expect_damage_caught "$old"
inside 'apt-get purge nvmet-rdma-pi-dkms'

# The next point release arrives, and its source last.
output=$(inside "apt-get install linux-image-$new linux-headers-$new" 2>&1)
grep "cannot build for Linux $new, which keeps its stock driver: its source is missing" <<<"$output"
rm "$SYSTEM/etc/apt/preferences.d/old"
inside "apt-get install linux-source-$series=$new_version"
expect_ours "$new"

# The older kernel's source has gone by now.
inside "apt-get install --reinstall /debs/nvme-rdma-pi-dkms_*.deb /debs/nvmet-rdma-pi-modules-${new}_*.deb"
expect_ours "$old"
expect_ours "$new"
expect_damage_caught "$new"

inside "apt-get purge nvme-rdma-pi-dkms nvme-rdma-pi-tools nvmet-rdma-pi-modules-$new"
expect "the files left" "$(find "$SYSTEM"/{usr/lib/modules,usr/src,var/lib} -path '*/dpkg' -prune -o -name 'nvme*rdma?pi*' -print)" ''
for RELEASE in "$old" "$new"; do
	inside "modinfo -k $RELEASE -n nvme-rdma | grep /kernel/drivers/nvme/"
done
