#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# The runbook takes a stock target and a stock host to our drivers and back, by rebooting one at a time.
# The host's XFS is in use while the target is away, and keeps all that was written.
# vm: --pair
# soak only

protection() { on host nvme-rdma-pi status --json | jq -r '.controllers[0].namespaces[0].protection'; }

expect_protection() { [[ $(protection) == "$1" ]] || die "the protection is '$(protection)', expected '$1'"; }

drivers stock stock native
drives 1 nvme 4096+16 1 crc64 last
stack_on_target none pi
path 0 rdma offload plain
stack_on_host lvm xfs
expect_protection none

on target nvme-rdma-pi doctor --before-reboot
reboot target ours
expect_protection none
on host nvme-rdma-pi doctor --before-reboot
reboot host ours
expect_protection host
on target nvme-rdma-pi doctor

reboot target stock
expect_protection none
reboot host stock
finish
