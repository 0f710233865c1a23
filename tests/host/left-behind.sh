#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# A disconnect leaves the MRs above the reserve to a worker, at both ends, and a connect does not wait
# for them. The removal of their device does.

# shellcheck source=tests/lib/test.sh
. "$(dirname "$0")/../lib/test.sh"

held() { echo $(($(rxe_counter plain_mrs) + $(rxe_counter integrity_mrs))); }

is_warm() { burst "$disk" && pi_above "$ctrl" integrity_mrs 200 && (($(mrs_of nvmet_rdma) > 40)); }

TARGET_PI=1 serve 2
ctrl=$(connect)
disk=$(disk "$ctrl" 2)
wait_for is_warm

# At this pace the host's integrity MRs alone would take 50 seconds.
set_param rxe_pi cmd_delay_us 50000
disconnect "$ctrl"
wait_for holds /sys/kernel/debug/rxe_pi/rxe0/qp_destroy_cmds "$(rxe_counter qp_create_cmds)"
(($(mrs_of nvmet_rdma) > 0)) || die "the target's queues waited for their MRs"
ctrl=$(connect)
read_block "$(disk "$ctrl" 2)"
(($(held) > 100)) || die "only $(held) MRs are left, so the disconnect or the connect waited for them"

disconnect "$ctrl"
set_param rxe_pi cmd_delay_us 1000
remove_target
rdma link delete rxe0
expect_mrs 0
