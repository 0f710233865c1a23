#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# One port or adapter never changes another. A stock host's PRACT writes get the right reference tags.
# vm: --kernel debian

# shellcheck source=tests/lib/test.sh
. "$(dirname "$0")/../lib/test.sh"

use_host stock
modprobe nvmet_rdma_pi pi_engine=offload
add_link 0
set_param rxe_pi handover N
set_param rxe_pi adapter qedr
add_link 1
set_param rxe_pi adapter rxe
set_param rxe_pi handover Y

# add_port ID SETTING...: it listens on every address.
add_port() {
	local setting
	mkdir "$NVMET/ports/$1"
	for setting in addr_trtype=rdma addr_adrfam=ipv4 addr_traddr=0.0.0.0 "addr_trsvcid=$((4419 + $1))" "${@:2}"; do
		echo "${setting#*=}" >"$NVMET/ports/$1/${setting%=*}"
	done
	publish lab $(($1 - 1))
}
identify() { nvme id-ctrl "/dev/$1" --output-format=json | jq -r "$2"; }
TARGET_PI=1 add_subsystem lab
add_namespace lab 2

# A host on the adapter that has no engine gets no PI, and takes it from nobody else.
add_port 1 param_pi_enable=1
nvme discover -t rdma -a "$(link_address 1)" -s 4420 "${HOST[@]}" >/dev/null
ctrl=$(LINK=1 connect --nr-io-queues 1 --queue-size 16)
has_format "$(disk "$ctrl" 2)" 512+0
refuses 'NSID 2 .*pi_engine is offload' nvme-rdma-pi doctor --ignore driver-not-loaded
disconnect "$ctrl"
expect_file "$NVMET/ports/1/param_pi_enable" 1
ctrl=$(connect --nr-io-queues 1 --queue-size 16)
expect_profile "$(disk "$ctrl" 2)" T10-DIF-TYPE1-CRC
expect "the MDTS, and whether tuples count" "$(identify "$ctrl" '"\(.mdts) \(.ctratt / 65536 % 2)"')" '8 1'
disconnect "$ctrl"

# Ports of two inline sizes share each adapter. qedr's four entries hold a command and 12 KiB.
add_port 2
add_port 3 param_inline_data_size=16384
small=$(connect -s 4421 --nr-io-queues 1 --queue-size 16 --hostnqn "$NQN_PREFIX:other" --hostid 6e766d65-7264-4d61-8070-690000000002)
for case in 1:12288 0:16384; do
	ctrl=$(LINK=${case%:*} connect -s 4422 --nr-io-queues 1 --queue-size 16)
	expect "the inline size" "$(identify "$ctrl" '.ioccsz * 16 - 64')" "${case#*:}"
	round_robin
	verify "$(disk "$ctrl" 2)" --bsrange=4k-16k --size=512k
	disconnect "$ctrl"
done
disconnect "$small"
expect_quiet_log
remove_target
remove_links

# The host is on a link without offload, and so leaves the tuples to the target.
HANDOVER=N offer_two_links
set_param nvmet_rdma_pi mr_pools eager
TARGET_PI=1 serve 2
ctrl=$(connect --host-traddr "$(link_address 1)" --nr-io-queues 1 --queue-size 16)
verify "$(disk "$ctrl" 2)" --size=1M
expect_good_tuples 2
