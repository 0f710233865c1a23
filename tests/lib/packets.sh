# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# Changes NVMe's messages on the cable, so that one end sees what the other would never send.
# The target's messages leave link 0, and the host's link 1. `mend_packets` ends it.
#
# Offsets count from the IP header. A command starts at byte 40, and so does a completion unless it
# invalidates a key. The data of an Identify starts at byte 56.

swap_bytes() { echo $((($1 & 0xff) << 24 | ($1 & 0xff00) << 8 | $1 >> 8 & 0xff00 | $1 >> 24)); }

# alter_packets LINK OFFSET BITS SPARE MATCH...: flips BITS of the word at OFFSET, in each packet that
# fits tc's MATCH. The word at SPARE, which nobody reads, changes so that RoCE's CRC-32 still holds.
alter_packets() {
	local crc bit
	crc=$(swap_bytes "$3")
	for ((bit = $2 * 8; bit < $4 * 8; bit++)); do
		crc=$((crc >> 1 ^ (crc & 1) * 0xedb88320))
	done
	for ((bit = $4 * 8; bit < $2 * 8; bit++)); do
		crc=$((crc >> 31 ? (crc ^ 0xedb88320) << 1 | 1 : crc << 1))
	done
	tc qdisc replace dev "lab$1" clsact
	printf -v crc %#x "$(swap_bytes "$crc")"
	tc filter add dev "lab$1" egress protocol ip u32 "${@:5}" action pedit \
		munge offset "$2" u32 invert retain "$(printf %#x "$3")" munge offset "$4" u32 invert retain "$crc" continue
}

# alter_status FROM TO: in every completion. Both have their flags, such as 0x4000 for "do not retry".
alter_status() {
	local start from=$(($(swap_bytes $(($1 << 1))) >> 16)) to=$(($(swap_bytes $(($2 << 1))) >> 16))
	for start in 40 44; do
		alter_packets 0 $((start + 12)) $((from ^ to)) $start \
			match u16 $((start + 20)) 0xffff at 2 match u16 $from 0xffff at $((start + 14))
	done
}

# alter_commands OPCODE NSID BYTE BITS: flips those bits of that byte of the command.
alter_commands() {
	alter_packets 1 $((40 + $3 / 4 * 4)) $(($4 << 24 - $3 % 4 * 8)) 48 \
		match u16 108 0xffff at 2 match u8 "$1" 0xff at 40 match u32 "$(swap_bytes "$2")" 0xffffffff at 44
}

# alter_controller BYTE BITS: the same in the Identify Controller of a target whose model is Linux.
alter_controller() {
	alter_packets 0 $((56 + $1 / 4 * 4)) $(($2 << 24 - $1 % 4 * 8)) $((56 + 104)) match u32 0x4c696e75 0xffffffff at 80
}

# alter_namespace BYTE BITS: the same in each Identify Namespace that has our target's field.
alter_namespace() {
	alter_packets 0 $((56 + $1 / 4 * 4)) $(($2 << 24 - $1 % 4 * 8)) $((56 + 400)) match u32 0x2d72646d 0xffffffff at $((56 + 388))
}

# Our target no longer says that it is ours.
hide_vendor() { alter_namespace 384 0x20; }

# Nor that its largest transfer does not count metadata, which only ours does in the lab.
pose_as_stranger() {
	hide_vendor
	alter_controller 98 1
}
