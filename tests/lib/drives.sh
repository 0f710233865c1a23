# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# The target's drives, in formats other than those that the guest starts with.

TARGET_FILES=/sys/devices/faux/nvmet_rdma_pi/pi

# QEMU's numbers for its formats.
declare -A LBA_FORMATS=([512+0]=0 [512+8]=1 [512+16]=2 [512+64]=3 [4096+0]=4 [4096+8]=5 [4096+16]=6 [4096+64]=7)

has_format() {
	local dir=/sys/block/${1##*/}
	[[ $(<"$dir/queue/logical_block_size")+$(<"$dir/metadata_bytes") == "$2" ]]
}

# format_drive FORMAT TYPE [OPTION...]: gives QEMU's NSID 1 a format such as 512+16, until the test
# ends. The core has read the new format when the command returns.
format_drive() {
	local drive
	drive=$(backing_disk 1)
	echo "nvme format $drive --lbaf=0 --pi=0 --force >/dev/null" >/tmp/restore-drives
	nvme format "$drive" --lbaf="${LBA_FORMATS[$1]}" --pi="$2" --force "${@:3}" >/dev/null
	wait_for has_format "$drive" "$1"
}

# use_host ours|stock: changes the host's driver, while it has no controller.
use_host() {
	unload nvme_rdma nvme_rdma_pi
	modprobe -a nvme-fabrics rdma_cm
	if [[ $1 == ours ]]; then modprobe nvme-rdma; else load_stock nvme-rdma; fi
}

# use_target ours|stock: changes the target's driver, while it has no port.
use_target() {
	unload nvmet_rdma nvmet_rdma_pi
	modprobe -a nvme nvmet rdma_cm
	if [[ $1 == ours ]]; then modprobe nvmet-rdma; else load_stock nvmet-rdma; fi
}

# swap_target ours|stock: restarts the target with that driver, while its hosts wait.
swap_target() {
	withdraw lab
	rmdir "$NVMET/ports/1"
	use_target "$1"
	TARGET_PI=1 publish lab
}

# round_trip DISK [MIB]: writes new data to that MiB (0) in the longest requests, and reads it back.
round_trip() {
	busybox head -c 1048576 /dev/urandom >/tmp/data
	dd if=/tmp/data of="$1" bs=1M seek="${2:-0}" oflag=direct status=none
	expect_data "$@"
}

# expect_data DISK [MIB]: it holds what round_trip last wrote. On one of QEMU's disks, both its
# controller and the block layer check every tuple.
expect_data() { dd if="$1" bs=1M skip="${2:-0}" count=1 iflag=direct status=none | cmp - /tmp/data; }

# stored read|write DRIVE LBA PREFIX: moves one block and all of its metadata, unchecked.
stored() {
	local dir=/sys/block/${2##*/}
	[[ $1 == write ]] || rm -f "$4".{data,pi}
	blocks "$1" "$2" "$3" 1 "$4" 0 --metadata-len="$(<"$dir/metadata_bytes")" >/dev/null
}

# damage_stored DRIVE LBA: changes one bit of that block's data, in any format.
damage_stored() {
	stored read "$1" "$2" /tmp/block
	flip /tmp/block.data 100
	stored write "$1" "$2" /tmp/block
}

# expect_target_error PATTERN: the target's last error is like that.
expect_target_error() { [[ $(<$TARGET_FILES/last_error) =~ $1 ]] || die "the target's last error is '$(<$TARGET_FILES/last_error)', expected '$1'"; }

target_errors() { echo "$(<$TARGET_FILES/guard_errors) $(<$TARGET_FILES/reftag_errors) $(<$TARGET_FILES/apptag_errors)"; }

# with_tuples read|write DISK OFFSET PREFIX [APP_TAG]: moves as much as PREFIX.data and PREFIX.pi hold,
# through io_uring's PI attributes and with every check. The reference tags count from 7.
with_tuples() {
	python3 -S - "$@" <<-'END'
		import ctypes, mmap, os, struct, sys
		verb, disk, offset, prefix, *tag = sys.argv[1:]
		def load(name):
		    memory = mmap.mmap(-1, os.path.getsize(name))
		    if verb == "write":
		        memory[:] = open(name, "rb").read()
		    return memory
		def address(memory):
		    return ctypes.addressof(ctypes.c_char.from_buffer(memory))
		data, tuples, syscall = load(prefix + ".data"), load(prefix + ".pi"), ctypes.CDLL(None).syscall
		params = ctypes.create_string_buffer(120)
		ring = syscall(425, 1, params)
		sq_tail, cqes = struct.unpack_from("I", params, 44)[0], struct.unpack_from("I", params, 100)[0]
		rings, sqe = mmap.mmap(ring, 4096), mmap.mmap(ring, 64, offset=0x10000000)
		attribute = ctypes.create_string_buffer(struct.pack(
		    "HHIQQQ", 7 if tag else 3, int(*tag or "0", 0), len(tuples), address(tuples), 7, 0))
		sqe[:] = struct.pack("BxxxiQQI20xQQ", 22 if verb == "read" else 23, os.open(disk, os.O_RDWR | os.O_DIRECT),
		                     int(offset), address(data), len(data), address(attribute), 1)
		struct.pack_into("I", rings, sq_tail, 1)
		assert syscall(426, ring, 1, 1, 1, None, 0) == 1
		result = struct.unpack_from("i", rings, cqes + 8)[0]
		if result != len(data):
		    sys.exit(os.strerror(-result))
		open(prefix + ".data", "wb").write(data)
		open(prefix + ".pi", "wb").write(tuples)
	END
}
