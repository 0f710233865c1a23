#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# A controller holds only its reserves, and integrity MRs only where it has carried PI.

# shellcheck source=tests/lib/test.sh
. "$(dirname "$0")/../lib/test.sh"

trace_events grow
TARGET_PI=1 serve 1
ctrl=$(connect)
plain=$(disk "$ctrl" 1)
expect_pi "$ctrl" state=ready reason=default engine=offload mode=auto plain_mrs=2 integrity_mrs=0 software_requests=0
expect_mrs $((2 + 2))

# The first read of a PI namespace waits for no MR, however slow the device is.
set_param rxe_pi cmd_slots 64
set_param rxe_pi cmd_delay_us 2000000
add_namespace lab 2
protected=$(disk "$ctrl" 2)
read_block "$protected"
expect_pi "$ctrl" state=active integrity_mrs=0 waits=0
expect_above "$ctrl" software_requests 0
set_param rxe_pi cmd_delay_us 0

# A pool outgrows its reserve only under load, and the slow commands for that reserve may
# still be running. So the loads go on until the pools have grown.
PASS=4M start_load "$plain"
PASS=1M start_load "$protected" --size=1M
wait_for pi_above "$ctrl" plain_mrs 4
wait_for pi_above "$ctrl" integrity_mrs 4
stop_load
wait_for mrs_agree "$ctrl"
expect_quiet_log

# The parameters were read once.
set_param nvme_rdma_pi mr_pools eager
set_param nvme_rdma_pi pi_engine software
nvme reset "/dev/$ctrl"
expect_pi "$ctrl" state=active engine=offload
! pi_above "$ctrl" integrity_mrs 255 || die "the reset filled the pools"
expect_damage_caught "$ctrl"
