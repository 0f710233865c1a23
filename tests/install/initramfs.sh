#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# A connect from the initramfs obeys the options and the rules, with both
# initramfs-tools and dracut, and doctor notices an image that is out of date.

# shellcheck source=tests/lib/install.sh
. tests/lib/install.sh

new_system '*-modules' '*-tools_*.deb'
MODULES='dummy rdma_rxe nvmet-rdma nvme-rdma'
echo 'options nvme_rdma_pi pi_rules="*:a=off, *:b=require" mr_reserve=3' >"$SYSTEM/etc/modprobe.d/test.conf"

install -D /dev/stdin "$SYSTEM/usr/local/bin/early-connect" <<END
#!/bin/sh -e
modprobe -a $MODULES
END
cat >>"$SYSTEM/usr/local/bin/early-connect" <<'END'
[ -d /sys/kernel/config/nvmet ] || mount -t configfs none /sys/kernel/config
/usr/local/bin/ip link set lo up
/usr/local/bin/ip link add lab0 address 02:00:c0:00:02:01 up type dummy
/usr/local/bin/ip address add 192.0.2.1/32 dev lab0
rdma link add rxe0 type rxe netdev lab0
cd /sys/kernel/config/nvmet
mkdir ports/1
for pair in trtype=rdma adrfam=ipv4 traddr=192.0.2.1 trsvcid=4420; do
	echo "${pair#*=}" >"ports/1/addr_${pair%=*}"
done
for nqn in nqn.test:a nqn.test:b; do
	mkdir subsystems/$nqn
	echo 1 >subsystems/$nqn/attr_allow_any_host
	ln -s "$PWD/subsystems/$nqn" ports/1/subsystems/
	echo "transport=rdma,traddr=192.0.2.1,nqn=$nqn,nr_io_queues=1,keep_alive_tmo=600" >/dev/nvme-fabrics
done
END
# BusyBox's ip would win otherwise.
cp "$SYSTEM/usr/bin/ip" "$SYSTEM/usr/local/bin/ip"

expect_early_connect() {
	boot <<-'END'
		expect "the controllers" "$(nvme-rdma-pi status --json | jq -c '[.controllers[].pi | [.state, .reason, .plain_mrs]]')" \
			'[["off","rule",3],["ready","rule",3]]'
		expect "the verdict" "$(nvme-rdma-pi doctor)" 'No problems found.'
		sed -i s/a=off/a=auto/ /etc/modprobe.d/test.conf
		refuses 'but the initramfs .* sets mr_reserve=3 pi_rules=\*:a=off' nvme-rdma-pi doctor
	END
}

install /dev/stdin "$SYSTEM/etc/initramfs-tools/hooks/test" <<END
#!/bin/sh
[ "\$1" != prereqs ] || exit 0
. /usr/share/initramfs-tools/hook-functions
manual_add_modules $MODULES
for program in /usr/local/bin/early-connect /usr/local/bin/ip /usr/bin/rdma; do copy_exec \$program; done
END
install /dev/stdin "$SYSTEM/etc/initramfs-tools/scripts/init-premount/test" <<'END'
#!/bin/sh
[ "$1" = prereqs ] || /usr/local/bin/early-connect
END
inside 'update-initramfs -u'
expect_early_connect

install -D /dev/stdin "$SYSTEM/usr/lib/dracut/modules.d/90test/module-setup.sh" <<'END'
install() {
	inst_multiple /usr/local/bin/early-connect /usr/local/bin/ip rdma
	echo /usr/local/bin/early-connect >/tmp/hook.sh
	inst_hook pre-mount 10 /tmp/hook.sh
}
END
# An image that is not made for this host alone has to be told of /etc/modprobe.d.
inside "apt-get purge initramfs-tools initramfs-tools-core dracut+
	dracut --force --no-hostonly --drivers '$MODULES virtio_pci virtio_blk' --filesystems ext4 \
		--install '/etc/modprobe.d/*.conf' /boot/initrd.img-$RELEASE $RELEASE"
expect_early_connect
