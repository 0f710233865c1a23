#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# The target loses its power while the host writes to XFS, and no acknowledged write is lost. Nor is one
# when the cable is cut. Afterwards the host still refuses a rotten block.
# vm: --pair

drivers ours ours native
drives 1 nvme 512+8 1 crc16 last
stack_on_target none pi
path 0 rdma plain offload
stack_on_host none xfs
reboot target ours
cut 0
[[ $(rot all) == 'outcome rot refused' ]] || die "the rotten block was not refused"
finish
