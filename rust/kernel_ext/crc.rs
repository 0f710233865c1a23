// SPDX-License-Identifier: GPL-2.0

//! The CRCs of protection information, with the CPU's instructions for them if it has any.
//!
//! They may be called in any context. They are inline, so that only a module that calls one
//! depends on the kernel's library for it.
//!
//! # Examples
//!
//! ```
//! assert_eq!(crc::t10dif(crc::t10dif(0, b"1234"), b"56789"), 0xd0db);
//! ```

use crate::bindings;

/// Extends a CRC-16/T10-DIF, which is 0 for no bytes, over `bytes`.
#[inline]
pub fn t10dif(crc: u16, bytes: &[u8]) -> u16 {
    // SAFETY: The pointer and the length are those of a slice.
    unsafe { bindings::crc_t10dif_update(crc, bytes.as_ptr(), bytes.len()) }
}

/// Extends a CRC-64/NVME, which is 0 for no bytes, over `bytes`.
#[inline]
pub fn nvme64(crc: u64, bytes: &[u8]) -> u64 {
    // SAFETY: The pointer and the length are those of a slice.
    unsafe { bindings::crc64_nvme(crc, bytes.as_ptr().cast(), bytes.len()) }
}
