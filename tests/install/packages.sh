#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# The prebuilt packages work, the saved Soft-RoCE devices come up at boot, and
# removing the packages brings the stock driver back, which udev keeps from breaking a rule.

# shellcheck source=tests/lib/install.sh
. tests/lib/install.sh

new_system 'nvme-rdma-pi-modules' '*-tools_*.deb'
expect "the lab's and the target's modules on a storage host" "$(find "$SYSTEM/usr/lib/modules" -name 'rxe_pi*' -o -name 'nvmet_rdma_pi*')" ''
inside "apt-get install /debs/{rxe,nvmet-rdma}-pi-modules-${RELEASE}_*.deb; man -w nvme-rdma-pi rxe_cfg"
expect "the modules with KUnit code" "$(grep -li kunit "$SYSTEM/usr/lib/modules/$RELEASE"/updates/*/*.ko 2>&1 || true)" ''
expect_main_job

inside 'mkdir /var/rxe; echo dummy0 >/var/rxe/rxe; echo dummy >/etc/modules-load.d/dummy.conf
	echo "options dummy numdummies=1" >/etc/modprobe.d/zz-dummy.conf'
boot <<'END'
systemctl is-active rxe_cfg.service
expect "the timers" "$(systemctl is-enabled nvme-rdma-pi-{scrub,metrics}.timer | xargs)" 'disabled disabled'
test -s /usr/share/nvme-rdma-pi/alerts.yml
expect_file /sys/class/infiniband/rxe0/parent dummy0
END

boot --append module.sig_enforce=1 <<'END'
refuses 'Key was rejected' modprobe nvme-rdma
refuses 'nvme_rdma_pi.ko is unsigned.*sig_enforce' nvme-rdma-pi doctor
END

inside "apt-get purge nvme-rdma-pi-modules-$RELEASE; rm /var/rxe/rxe
	echo 'options nvme_rdma_pi pi_rules=*:lab=strict' >/etc/modprobe.d/test.conf"
boot <<'END'
serve 1
ctrl=$(connect)
wait_for test ! -e "/sys/class/nvme/$ctrl"
udevadm settle
dmesg | grep "$ctrl: disconnected from .*:lab, because" >/dev/null
END

inside "apt-get purge nvmet-rdma-pi-modules-$RELEASE rxe-pi-modules-$RELEASE nvme-rdma-pi-tools; rm /etc/modprobe.d/test.conf"
expect_stock_driver
