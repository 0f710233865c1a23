// SPDX-License-Identifier: GPL-2.0

//! The statuses of the NVMe specification that the engine gives or acts on.

use t10pi::Field;

/// The controller does not know the command.
pub const INVALID_OPCODE: u16 = 0x001;
/// A field of the command is invalid.
pub const INVALID_FIELD: u16 = 0x002;
/// The length of the data does not fit the command.
pub const BAD_LENGTH: u16 = 0x00f;
/// The command names no namespace that exists.
pub const INVALID_NAMESPACE: u16 = 0x00b;
/// An internal error.
pub const INTERNAL: u16 = 0x006;
/// The blocks reach past the end of the namespace.
pub const OUT_OF_RANGE: u16 = 0x080;
/// A thin namespace has no room for the blocks.
pub const CAPACITY_EXCEEDED: u16 = 0x081;
/// The blocks may not be accessed.
pub const ACCESS_DENIED: u16 = 0x286;
/// The PI fields of the command do not fit the format.
pub const INVALID_PI: u16 = 0x181;
/// The bits with which a target asks for a pause before a retry.
pub const RETRY_DELAY: u16 = 0x1800;
/// The flag DNR, which says not to retry the command.
pub const DO_NOT_RETRY: u16 = 0x4000;

/// The status for a failed check of each field of a tuple.
const FAILED_CHECKS: [(Field, u16); 3] = [
    (Field::Guard, 0x282),
    (Field::AppTag, 0x283),
    (Field::RefTag, 0x284),
];

/// Whether `status` is one with which a target refuses the form of a read or a write: an
/// invalid field, a bad length or invalid PI settings.
pub fn is_refusal(status: u16) -> bool {
    [INVALID_FIELD, BAD_LENGTH, INVALID_PI].contains(&code(status))
}

/// Whether `status` is path-related (status code type 3), as in `nvme_is_path_error()`: the command
/// did not get through its path.
pub fn is_of_path(status: u16) -> bool {
    code(status) >> 8 == 3
}

/// Returns the status code and its type, without [`RETRY_DELAY`], [`DO_NOT_RETRY`] or other flags.
pub fn code(status: u16) -> u16 {
    status & 0x7ff
}

/// Returns the status of a command whose check of `field` failed.
pub fn of(field: Field) -> u16 {
    let entry = FAILED_CHECKS.iter().find(|entry| entry.0 == field);
    entry.map_or(INTERNAL, |entry| entry.1)
}

/// Returns the field whose check failed, or `None` if `status` does not report a failed check.
pub fn field(status: u16) -> Option<Field> {
    let entry = FAILED_CHECKS.iter().find(|entry| entry.1 == code(status));
    entry.map(|entry| entry.0)
}
