#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# selftest passes on a sound fabric and leaves its settings as they were. It fails when data is
# damaged or a check is skipped, and touches no disk that may be in use.
# vm: --kernel debian

# shellcheck source=tests/lib/test.sh
. "$(dirname "$0")/../lib/test.sh"

try() { nvme-rdma-pi selftest --destroy-data "$@"; }

HANDOVER=N offer_two_links
TARGET_PI=1 serve 1 2 3
first=$(connect --nr-io-queues 1 --host-traddr "$(link_address 0)")
disk=$(disk "$first" 2)

refuses 'required.*--destroy-data' nvme-rdma-pi selftest
refuses 'will not test /dev/none: No such file' try /dev/none
refuses 'not a block device' try /dev/null
refuses 'not a namespace of an NVMe/RDMA controller' try "$(backing_disk 4)"
refuses 'needs root' setpriv --reuid 1 nvme-rdma-pi selftest --destroy-data "$disk"
map_disk holder "0 8 linear $disk 0"
refuses 'is mounted, or is held' try "$disk"
unmap_disk holder
make_xfs "$disk"
mount "$disk" /mnt
refuses 'is mounted, or is held' try "$disk"
umount /mnt
refuses 'signature of xfs' try "$disk"
damage_block 2 0
refuses 'may have a signature: cannot read' try "$disk"
blkdiscard --force "$disk" 2>/dev/null

# One path has offload and one has not. The disk is named through a link, as users do.
second=$(connect --nr-io-queues 1 --host-traddr "$(link_address 1)")
disk "$second" 2 >/dev/null
ln -s "$disk" '/tmp/-my disk'
selftest '/tmp/-my disk'
# A drive that checks every bio does not let the test store a bad block.
if can_clear_checks; then passed=' bad-read' skipped=''; else passed='' skipped=' bad-read'; fi
expect "the checks skipped" "$(checks skip)" "offload:$second$skipped"
both() { echo "$1:$first $1:$second"; }
expect "the checks passed" "$(checks pass)" "sizes depth protection:$first offload:$first software:$first \
protection:$second software:$second $(both bad-guard) $(both bad-ref-tag)$passed $(both reset)"
expect "the resets" "$(log_lines 'creating 1 I/O queues')" 4
expect "the kernel" "$(jq -r .kernel /tmp/report)" "$(uname -r)"
policy=$(echo /sys/class/nvme-subsystem/*/"${disk##*/}")/../iopolicy
expect_file "$policy" numa
expect_pi "$first" mr_idle_ms=0 mr_reserve=1
# The blocks that it damaged are whole again.
dd if="$(backing_disk 2)" of=/dev/null iflag=direct bs=1M skip=8 count=1 status=none

# An interrupt restores them too.
nvme-rdma-pi selftest --destroy-data "$disk" &
wait_for holds "$policy" round-robin
kill $!
wait $! || expect "the status after a signal" $? 143
expect_file "$policy" numa
disconnect "$first"

damage_packets 1 all
selftest "$disk" 1
[[ $(checks fail) == 'sizes depth '* ]]
mend_packets 1
disconnect "$second"

needs_unchecked_bios
ctrl=$(connect --nr-io-queues 1)
set_param rxe_pi check_local N
report=$(try "$(disk "$ctrl" 3)") && die "it passed with a target that checks nothing"
[[ $report =~ bad-guard\ +$ctrl\ +FAIL\ +a\ bad\ block\ was\ accepted.*bad-ref-tag\ +all\ +skip\ +Type\ 3.*\ 1\ failed ]] || die "$report"
[[ $report != *192.0.2* && $report != *"$NQN_PREFIX"* ]]

# Soft-RoCE has none of the files that name an adapter, so these stand in.
mkdir -p /tmp/adapter/device
printf '%s\n' fw_ver=22.39.1002 hca_type=MT4125 board_id=MT_0359 device/vendor=0x15b3 device/device=0x101d |
	while IFS='=' read -r file value; do echo "$value" >"/tmp/adapter/$file"; done
ln -s ../drivers/mlx5_core /tmp/adapter/device/driver
mount --bind /tmp/adapter /sys/class/infiniband/rxe0
selftest "$(disk "$ctrl" 1)" 1
umount /sys/class/infiniband/rxe0
expect "the adapter" "$(jq -r '.paths[] | [.rdma_device, .driver, .adapter, .firmware] | join(",")' /tmp/report)" \
	'rxe0,mlx5_core,MT4125 MT_0359 0x15b3:0x101d,22.39.1002'
expect "the checks failed without PI" "$(checks fail)" "protection:$ctrl"
