#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# An upgrade from the packages of the first release keeps the saved options and devices.

# shellcheck source=tests/lib/install.sh
. tests/lib/install.sh

RELEASED=9e5274a
git cat-file -e $RELEASED 2>/dev/null || { echo "this clone lacks commit $RELEASED" && exit 77; }
export LINUX=7.3
old=$TOP/build/released
mkdir -p "$old"
git archive $RELEASED | tar -x -C "$old"
make -C "$old" deb

# shellcheck disable=SC2119 # It starts with none of today's packages.
new_system
mkdir "$SYSTEM/old"
cp "$old"/build/deb/*{-modules-,-tools_}*.deb "$SYSTEM/old"
inside 'apt-get install /old/*.deb
	printf "options %s\n" "nvme-rdma pi_enable=0" "nvme_rdma_pi mr_reserve=5 pi_rules=*:scratch=off" >>/etc/modprobe.d/nvme-rdma-pi.conf
	mkdir /var/rxe; echo dummy0 >/var/rxe/rxe; echo dummy >/etc/modules-load.d/dummy.conf
	echo "options dummy numdummies=1" >/etc/modprobe.d/zz-dummy.conf'

expect_saved_state() {
	inside 'update-initramfs -u'
	boot <<-'END'
		systemctl is-active rxe_cfg.service
		expect_file /sys/class/infiniband/rxe0/parent dummy0
		modprobe nvme-rdma
		expect_file /sys/module/nvme_rdma/parameters/pi_enable N
		expect_file /sys/module/nvme_rdma_pi/parameters/mr_reserve 5
		expect_file /sys/module/nvme_rdma_pi/parameters/pi_rules '*:scratch=off'
	END
}

expect_saved_state
inside "apt-get install /debs/{nvme-rdma,rxe}-pi-modules-${RELEASE}_*.deb /debs/*-tools_*.deb"
inside "modinfo -k $RELEASE -p nvme_rdma_pi | grep ^pi_engine:"
expect_saved_state
