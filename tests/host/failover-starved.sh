#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# A path that can get no integrity MR stands aside for one that can.
# vm: --kernel debian

# shellcheck source=tests/lib/test.sh
. "$(dirname "$0")/../lib/test.sh"

add_cable
add_link 1
TARGET_PI=1 serve
starved=$(connect --host-traddr "$(link_address 1)")

# The good path fills its pools before the device starts to refuse.
set_param nvme_rdma_pi mr_pools eager
good=$(connect --host-traddr "$(link_address 0)")
set_param rxe_pi refuse_integrity Y
round_robin
add_namespace lab 2
disk "$starved" 2 >/dev/null
disk=$(disk "$good" 2)

verify "$disk"
expect_log "$starved: .*no integrity MR"
expect_pi "$starved" integrity_mrs=0

# It is tried again later, and takes its share once it can.
set_param rxe_pi refuse_integrity N
start_load "$disk"
wait_for pi_above "$starved" integrity_mrs 16
stop_load
