#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# A port listens again when its RDMA device comes back, and until then doctor says that it is dead.
# A host that went without a shutdown keeps its terms, whatever other hosts do.
# vm: --kernel debian

# shellcheck source=tests/lib/test.sh
. "$(dirname "$0")/../lib/test.sh"

dead_ports() { { nvme-rdma-pi doctor --json || (($? == 1)); } | jq -r '.problems[] | select(.id == "target-port-dead").summary'; }
is_listening() { [[ -z $(dead_ports) ]]; }

offer_two_links
TARGET_PI=1 serve 2
ctrl=$(connect --host-traddr "$(link_address 1)" --nr-io-queues 1 --queue-size 16 --reconnect-delay 500)
round_trip "$(disk "$ctrl" 2)"
is_listening
rdma link delete rxe0
[[ $(dead_ports) == 'port 1 at 192.0.2.1:4420 is dead'* ]]
rdma link add rxe0 type rxe netdev lab0
wait_for is_listening
# The first host still has controller 1, and shares this kernel with the next.
echo 2 >"$NVMET/subsystems/$NQN_PREFIX:lab/attr_cntlid_min"

ctrl=$(connect --nr-io-queues 1 --queue-size 16 --hostnqn "$NQN_PREFIX:other" --hostid 11111111-2222-3333-4444-555555555555)
expect_data "$(disk "$ctrl" 2)"
disconnect "$ctrl"
set_param nvmet_rdma_pi protect_plain Y
[[ $(<$TARGET_FILES/exceptions) == 'wire_format=common protect_plain=N all_hosts=N '* ]]
