// SPDX-License-Identifier: GPL-2.0

//! What the driver knows of a request before it is sent.

use pi_engine::Command;

/// The opcode of Flush.
pub const FLUSH: u8 = 0x00;
/// The opcode of Write.
pub const WRITE: u8 = 0x01;
/// The opcode of Read.
pub const READ: u8 = 0x02;
/// The opcode of Compare.
pub const COMPARE: u8 = 0x05;
/// The opcode of Write Zeroes.
pub const WRITE_ZEROES: u8 = 0x08;
/// The opcode of Zone Append.
pub const ZONE_APPEND: u8 = 0x7d;

/// Who has chosen a request's path.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Sender {
    /// Nobody has chosen, because the disk has only this path.
    #[default]
    Direct,
    /// The NVMe core's multipath, which leaves out a path that is not ready.
    Multipath,
    /// dm-multipath, which leaves out a path that has answered with a path error.
    DeviceMapper,
    /// A program or the kernel built the command. Such a request is never sent down another path.
    Passthrough,
}

/// A copy of the fields of a `struct request` to a namespace, with the command that the NVMe core
/// or a program has built for it. The module's `ffi::nvme::Request` is the request itself.
#[derive(Clone, Copy, Debug, Default)]
pub struct RequestSnapshot {
    /// Who has chosen the request's path.
    pub sender: Sender,
    /// The request's start (`blk_rq_pos()`), in units of 512 bytes.
    pub sector: u64,
    /// The length of the request's data (`blk_rq_bytes()`).
    pub bytes: u32,
    /// Whether the request must be written whole or not at all (`REQ_ATOMIC`).
    pub is_atomic: bool,

    /// The command's opcode.
    pub opcode: u8,
    /// The command's namespace.
    pub nsid: u32,
    /// The command's first block.
    pub slba: u64,
    /// The command's other fields.
    pub command: Command,

    /// The log2 of the block size with which the core has built the command.
    pub lba_shift: u8,
    /// The size of a tuple in the integrity profile of the path's own disk, or 0 without a profile.
    pub path_tuple_size: u8,
    /// The size of a tuple in the profile of the disk that users see, or 0 without a profile. That
    /// is the path's own disk, unless the core's multipath manages the namespace.
    pub disk_tuple_size: u8,
    /// Whether the path has a profile, and its `read_verify` is 0.
    pub skips_verify: bool,
    /// Whether the disk has zones, whose blocks cannot be written twice.
    pub is_zoned: bool,
}

impl RequestSnapshot {
    /// Whether the request's sender built the command, as with an ioctl.
    #[inline]
    pub fn is_passthrough(&self) -> bool {
        self.sender == Sender::Passthrough
    }

    /// Whether the request's sender would choose another path after a path error.
    #[inline]
    pub fn can_fail_over(&self) -> bool {
        matches!(self.sender, Sender::Multipath | Sender::DeviceMapper)
    }
}

/// The integrity payloads of a request's bios.
#[derive(Clone, Copy, Debug, Default)]
pub struct Metadata {
    /// The total size of the payloads, in bytes.
    pub len: usize,
    /// Whether the block layer attached every payload, so that no file system or program will look
    /// at the tuples. Otherwise whoever attached them is their *owner*.
    pub from_block_layer: bool,
    /// The checks that the payloads ask for, as bits of the command's control field.
    pub checks: u16,
    /// The application tag that the payloads' owner expects.
    pub app_tag: u16,
}
