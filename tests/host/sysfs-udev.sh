#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# The pi/ files are there when udev hears of a controller.
# vm: --kernel debian

# shellcheck source=tests/lib/test.sh
. "$(dirname "$0")/../lib/test.sh"

mkdir -p /run/udev/rules.d
echo 'ACTION=="add", SUBSYSTEM=="nvme", ATTR{pi/waits}=="0", RUN+="/bin/touch /tmp/seen-%k"' >/run/udev/rules.d/00-pi.rules
serve 1
modprobe nvme-rdma
/usr/lib/systemd/systemd-udevd --resolve-names=never 2>/dev/null &
wait_for test -S /run/udev/control

# The connect is still making the admin queue's MRs when the rule runs.
set_param rxe_pi cmd_delay_us 1000000
connect >/tmp/ctrl &
wait_for compgen -G '/tmp/seen-nvme*' >/dev/null
[[ ! -s /tmp/ctrl ]]
set_param rxe_pi cmd_delay_us 0
wait $!
udevadm control --exit

documented=$(sed -n 's|^What:.*/sys/class/nvme/nvmeN/pi/||p' /src/Documentation/ABI/testing/* | sort)
expect "the list of files" "$(ls "/sys/class/nvme/$(</tmp/ctrl)/pi")" "$documented"
