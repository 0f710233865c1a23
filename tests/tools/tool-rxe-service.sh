#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# rxe_cfg.service waits for the network only on a machine that has a saved list.
# vm: --kernel debian

# shellcheck source=tests/lib/test.sh
. "$(dirname "$0")/../lib/test.sh"

# systemd boots in a container, with these few units and ours.
units=/tmp/units
trap 'rm -rf $units /var/lib/rxe' EXIT
unit() { install -D -m 644 /dev/stdin "$units/$1"; }
for name in sysinit basic network remote-fs-pre shutdown; do
	unit $name.target <<<$'[Unit]\nDefaultDependencies=no'
done
sed 's|/usr/bin|/src/build/bin|' /src/packaging/rxe_cfg.service | unit rxe_cfg.service
unit network-online.target <<<$'[Unit]\nWants=wait-online.service\nAfter=wait-online.service'
# The interface appears late, as it does under a network manager.
unit wait-online.service <<'END'
[Service]
Type=oneshot
ExecStart=sleep 2
ExecStart=ip link add lab0 type dummy
END
unit report.service <<'END'
[Unit]
Wants=rxe_cfg.service
After=rxe_cfg.service network-online.target
SuccessAction=exit-force
FailureAction=exit-force
[Service]
Type=oneshot
ExecStart=sh -c 'systemctl is-active rxe_cfg.service network-online.target remote-fs-pre.target | xargs >/tmp/states; ls /sys/class/infiniband >/tmp/devices'
END

boot() {
	rm -f /tmp/states
	container=test SYSTEMD_UNIT_PATH=$units SYSTEMD_GENERATOR_PATH=$units/none timeout -s KILL 120 \
		unshare --pid --kill-child --mount-proc --cgroup sh -c \
		'mount -t tmpfs none /run && exec /usr/lib/systemd/systemd --unit=report.service --log-target=null --show-status=no' </dev/null
}
modprobe -a dummy rdma_rxe

boot
expect "what starts on a storage host" "$(</tmp/states)" 'inactive inactive inactive'

install -D /dev/stdin /var/lib/rxe/rxe <<<lab0
boot
expect "what starts in a lab" "$(</tmp/states) $(</tmp/devices)" 'active active inactive rxe0'
