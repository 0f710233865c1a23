#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# The tunables have their defaults and modes, and refuse nonsense with a reason.

# shellcheck source=tests/lib/test.sh
. "$(dirname "$0")/../lib/test.sh"

modprobe -a nvme_rdma_pi nvmet_rdma_pi rxe_pi

# check MODULE NAME DEFAULT GOOD BAD...
check() {
	local file=/sys/module/$1/parameters/$2 bad
	expect_file "$file" "$3"
	expect "the mode of $file" "$(stat -c %a "$file")" 644
	set_param "$1" "$2" "$4"
	for bad in "${@:5}"; do
		refuses 'Invalid argument' set_param "$1" "$2" "$bad"
	done
	expect_file "$file" "$4"
}

for module in nvme_rdma_pi nvmet_rdma_pi; do
	check $module pi_engine auto any hardware ''
	check $module mr_pools on_demand eager lazy ''
	check $module mr_reserve 1 4 0 -1 two 4294967296
	check $module mr_idle_ms 0 60000 -1 1s
	expect_log " $module: pi_engine must be auto, offload, any or software"
	expect_log " $module: mr_reserve must be a number from 1 to"
done
check rxe_pi handover Y N 2
check rxe_pi cmd_delay_us 0 200 10000001
check rxe_pi cmd_slots 1 31 0 65
check rxe_pi charge_mrs Y N 2
check rxe_pi mr_limit 0 1000 -5
check rxe_pi check_local Y N 2
check rxe_pi refuse_integrity N Y maybe
expect_log 'mr_pools must be on_demand or eager'
expect_log ' rxe_pi: cmd_slots must be a number from 1 to 64'

rules=/sys/module/nvme_rdma_pi/parameters/pi_rules
check nvme_rdma_pi pi_rules '' 'nqn.a:*=off' 'nqn.b=auto,nqn.c=sometimes' 'nqn.b' "$(printf '%04097d=off' 0)"
expect_log 'pi_rules not changed: "nqn.c=sometimes" has a mode other than'
set_param nvme_rdma_pi pi_rules $' nqn.2014-08.org:a.b = Require ,\t*=OFF,\r'
expect_file $rules 'nqn.2014-08.org:a.b=require,*=off'
set_param nvme_rdma_pi pi_rules ''
expect_file $rules ''

unload nvme_rdma_pi
refuses 'Invalid argument' modprobe nvme_rdma_pi pi_rules=nqn.a
echo 'options nvme_rdma_pi pi_rules="nqn.a=off, nqn.b=auto"' >/etc/modprobe.d/test.conf
modprobe nvme-rdma
rm /etc/modprobe.d/test.conf
expect_file $rules nqn.a=off,nqn.b=auto
