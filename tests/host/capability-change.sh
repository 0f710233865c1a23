#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# The decision outlasts a link that comes back with another capability.

# shellcheck source=tests/lib/test.sh
. "$(dirname "$0")/../lib/test.sh"

relink() {
	withdraw lab
	wait_state "$ctrl" connecting
	# No address means no attempt that the removal of the link could catch.
	ip address flush dev lab0
	wait_for has_mrs 0
	remove_links
	set_param rxe_pi handover "$1"
	add_link
	publish lab
}

modprobe rxe_pi handover=N
serve 1
modprobe nvme_rdma_pi mr_pools=eager pi_engine=offload
modprobe nvme-rdma

# Off stays off.
ctrl=$(connect)
relink Y
wait_state "$ctrl" live
expect_mrs 288
verify "$(disk "$ctrl" 1)"
disconnect "$ctrl"

# On goes on in software while the device lacks the offload.
ctrl=$(connect)
relink N
wait_state "$ctrl" live
expect_pi "$ctrl" engine=software reason=default
expect_log "$ctrl: the RDMA device now in use has no integrity handover"
expect_mrs 288
relink Y
wait_state "$ctrl" live
expect_pi "$ctrl" engine=offload
expect_mrs 544
verify "$(disk "$ctrl" 1)"
