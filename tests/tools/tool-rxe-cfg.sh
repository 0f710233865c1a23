#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# rxe_cfg manages real devices, with our rdma_rxe and with the stock one.
# vm: --kernel debian

# shellcheck source=tests/lib/test.sh
. "$(dirname "$0")/../lib/test.sh"

links() { rdma link show | awk '{ print $2, $NF }' | sort | xargs -d '\n' echo; }
# pi_engine LINK
pi_engine() {
	ctrl=$(LINK=$1 connect)
	pi "$ctrl" engine
}
# shellcheck disable=SC2016 # No shell may expand it.
odd='a;$(id)'
trap 'for n in "$odd" bond-a; do ip link delete "$n"; done' EXIT
unload rdma_rxe
for name in lab0 lab1 bond-a "$odd"; do
	ip link add "$name" type dummy
done
ip link add link lab0 name lab0.100 type vlan id 100
for n in 0 1; do
	ip address add "$(link_address $n)/32" dev lab$n
done
ip link set lab1 mtu 2127
rxe_cfg | grep -x 'rdma_rxe module not loaded' >/dev/null
refuses 'needs root' setpriv --reuid 65534 rxe_cfg start

mkdir -p /var/rxe
printf '\xef\xbb\xbf# lab\r\n\r\n  lab0 9000\r\ngone0\r\nlab0.100\r\nlab0\r\nlab1 no-pi' >/var/rxe/rxe
refuses 'no network interface "gone0".*lab0.100 is a VLAN' rxe_cfg -f -p 17 start
expect "the links" "$(links)" 'rxe0/1 lab0 rxe1/1 lab1'
expect "the status" "$(rxe_cfg -l status rxe1 | tr -s ' ')" "Name Link Driver Speed NMTU IPv4_addr RDEV RMTU
lab1 yes dummy 2127 192.0.2.2 rxe1 $(ibv_devinfo -d rxe1 | sed -n 's/.*active_mtu:\s*//p')"
expect "the links that are up" "$(rxe_cfg -l | grep -c bond-a || true)/$(rxe_cfg | grep -c bond-a)" 0/1
add_subsystem lab
publish lab 0
publish lab 1
expect "what the two links offer" "$(pi_engine 0) $(pi_engine 1)" 'offload software'
expect_file /sys/module/rxe_pi/parameters/handover Y
remove_target

expect "debug" "$(rxe_cfg debug; rxe_cfg debug 3; rxe_cfg debug off)" $'Debug is OFF\nDebug is ON\nDebug is OFF'
refuses 'no network interface' rxe_cfg add missing
for _ in 1 2; do
	rxe_cfg remove rxe0 2>/dev/null
done
for _ in 1 2; do
	rxe_cfg add "$odd" &
	rxe_cfg add --no-pi bond-a
	wait $!
done
rxe_cfg -n add lab0
rxe_cfg remove -n lab1
expect "the saved list" "$(rxe_cfg persistent | sort | xargs -d '\n' echo)" "$odd bond-a no-pi gone0 lab0.100 lab1 no-pi"
expect "the devices" "$(cd /sys/class/infiniband && echo *)" 'rxe0 rxe2 rxe3'
rxe_cfg remove all
expect "what is left" "$(links)$(cat -v /var/rxe/rxe)" $'M-oM-;M-?# lab^M\n^M'

rxe_cfg add lab0
rxe_cfg stop
rxe_cfg stop
[[ ! -d /sys/module/rdma_rxe ]]
modprobe -a ib_uverbs udp_tunnel ip6_udp_tunnel
load_stock rdma_rxe
rxe_cfg start >/dev/null
rxe_cfg add --no-pi lab1
expect "the stock driver's links" "$(links)" 'rxe0/1 lab0 rxe1/1 lab1'
rxe_cfg stop
