#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# PI is on only if both modules allow it, and has integrity MRs only if the device does too.

# shellcheck source=tests/lib/test.sh
. "$(dirname "$0")/../lib/test.sh"

add_subsystem lab
add_namespace lab 1

# check OPTIONS_OF_nvme_rdma_pi OPTIONS_OF_nvme-rdma SYSFS INTEGRITY_MRS: by default, and with eager pools.
check() {
	modprobe nvme_rdma_pi ${1:+"$1"}
	modprobe nvme-rdma ${2:+"$2"}
	expect_switch "$3"
	ctrl=$(connect)
	expect_pi "$ctrl" "state=$([[ $3 == Y ]] && echo ready || echo off)" plain_mrs=2
	disconnect "$ctrl"

	set_param nvme_rdma_pi mr_pools eager
	ctrl=$(connect)
	expect_mrs $((288 + $4))
	expect "the integrity MR count" "$(rxe_counter integrity_mrs)" "$4"
	verify "$(disk "$ctrl" 1)" --size=1M
	disconnect "$ctrl"
	expect_mrs 0
	unload nvme_rdma nvme_rdma_pi
}

modprobe rxe_pi
for handover in Y N; do
	set_param rxe_pi handover $handover
	add_link
	publish lab
	check '' '' Y "$([[ $handover == Y ]] && echo 256 || echo 0)"
	check '' pi_enable=0 N 0
	check pi_enable=0 pi_enable=1 N 0
	withdraw lab
	remove_links
done
