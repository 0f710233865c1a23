#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# nvme-rdma-pi tune warms the pools of the controllers that match, and gives the MRs back.

# shellcheck source=tests/lib/test.sh
. "$(dirname "$0")/../lib/test.sh"

refuses 'no NVMe/RDMA controller is connected' nvme-rdma-pi tune --reserve 4
serve 1
add_subsystem other
publish other
ctrl=$(connect --queue-size 32)
other=$(SUBSYSTEM=other connect --queue-size 32)
disk=$(disk "$ctrl" 1)

expect "the table" "$(nvme-rdma-pi tune --subsystem '*:lab' --reserve 20 | tr -s ' ')" "CONTROLLER MR_RESERVE MR_IDLE_MS SUBSYSTEM
$ctrl 20 0 $NQN_PREFIX:lab"
wait_pi "$ctrl" plain_mrs 40
expect_pi "$other" mr_reserve=1 plain_mrs=2
verify "$disk" --size=1M

nvme-rdma-pi tune --reserve 3 --idle-ms 100 >/dev/null
wait_pi "$ctrl" plain_mrs 6
wait_pi "$other" plain_mrs 6

refuses "whole NQN matches \"lab\"" nvme-rdma-pi tune --subsystem lab --reserve 4
refuses 'not in 1\.\.' nvme-rdma-pi tune --reserve 0
refuses "$ctrl: changing mr_reserve needs root.*2 of 2 controllers" setpriv --reuid 65534 nvme-rdma-pi tune --reserve 4
expect "the values" "$(nvme-rdma-pi status --json | jq -c '[.controllers[].pi | .mr_reserve, .mr_idle_ms]')" '[3,100,3,100]'
