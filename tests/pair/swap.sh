#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# A host without offload swaps over the fabric, gets every page back, and fails no allocation.
# vm: --pair

HOG='
import mmap, struct, sys
count = int(sys.argv[1]) << 8
memory = mmap.mmap(-1, count << 12, mmap.MAP_PRIVATE)
for page in range(count):
    struct.pack_into("Q", memory, page << 12, ~page & 0xffffffff)
sys.exit(any(struct.unpack_from("Q", memory, page << 12)[0] != ~page & 0xffffffff for page in range(0, count, 8)))'

power_on host --mem 300M
drivers ours ours native
drives 1 nvme 4096+8 1 crc16 last
stack_on_target none pi
# Soft-RoCE allocates for each packet. With a smaller reserve, the stock drivers fail at times too.
on host sysctl -q vm.min_free_kbytes=8192
path 0 rdma plain plain
disk=$(on host recall disk)
on host mkswap -q "$disk"
on host swapon "$disk"

available=$(on host grep MemAvailable /proc/meminfo | awk '{ print int($2 / 1024) }')
PATIENCE=300 on host python3 -Sc "$HOG" $((available + 30))
requests=$(on host pi "$(on host recall path0)" software_requests)
((requests > 100)) || die "software protected only $requests requests, so the host hardly swapped"
! on host dmesg | grep 'allocation failure' || die "an allocation failed"
