#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# Software protects requests whose memory is that of another PCI device, at any alignment.
# vm: --p2p --append swiotlb=16384,1,force

# shellcheck source=tests/lib/test.sh
. "$(dirname "$0")/../lib/test.sh"

# Only a link with real DMA is given such requests.
modprobe rxe_pi dma=real
add_adapter bnxt_re
TARGET_PI=1 serve 2
disk=$(disk "$(connect --queue-size 32)" 2)
head -c 64k /dev/urandom >/tmp/data
dd if=/tmp/data of="$disk" bs=64k oflag=direct status=none

[[ -d /sys/class/nvme/nvme0/device/p2pmem ]] || skip 'this kernel has no peer-to-peer memory'

# The program never touches that memory. It reads blocks into it, and writes them from it.
python3 -S - "$disk" /sys/class/nvme/nvme0/device/p2pmem/allocate <<-'END'
	import mmap, os, sys
	disk = os.open(sys.argv[1], os.O_RDWR | os.O_DIRECT)
	memory = memoryview(mmap.mmap(os.open(sys.argv[2], os.O_RDWR), 1 << 17))
	for index, skew in enumerate([0, 4, 4092], 1):
	    buffer = memory[skew : skew + (1 << 16)]
	    assert os.preadv(disk, [buffer], 0) == os.pwritev(disk, [buffer], index << 16) == 1 << 16
END
for index in 1 2 3; do
	dd if="$(backing_disk 2)" bs=64k skip=$index count=1 iflag=direct status=none | cmp - /tmp/data
done
