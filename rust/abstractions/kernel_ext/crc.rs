// SPDX-License-Identifier: GPL-2.0

//! The CRCs of protection information, with the CPU's instructions for them if it has any.
//!
//! The functions may be called in any context. They are inline, so that only a module that calls
//! one depends on the kernel's library for that CRC.
//!
//! # Examples
//!
//! ```
//! assert_eq!(crc::t10dif(crc::t10dif(0, b"1234"), b"56789"), 0xd0db);
//! ```

/// Extends a CRC-16/T10-DIF, which is 0 for no bytes, over `bytes`.
#[inline]
pub fn t10dif(crc: u16, bytes: &[u8]) -> u16 {
    // SAFETY: The pointer and the length are those of a slice.
    unsafe { raw::t10dif(crc, bytes.as_ptr(), bytes.len()) }
}

/// Checksums of memory that others may be changing. Rust allows no reference to such memory, so
/// these functions take raw pointers.
pub mod raw {
    use crate::bindings;

    /// Extends a CRC-16/T10-DIF, which is 0 for no bytes.
    ///
    /// # Safety
    ///
    /// `from` is ordinary memory that is valid for reads of `len` bytes.
    #[inline]
    pub unsafe fn t10dif(crc: u16, from: *const u8, len: usize) -> u16 {
        // SAFETY: The function only reads the `len` bytes at `from`, which are valid by the safety
        // requirements.
        unsafe { bindings::crc_t10dif_update(crc, from, len) }
    }

    /// Extends a CRC-64/NVME, which is 0 for no bytes.
    ///
    /// # Safety
    ///
    /// The requirements are those of [`t10dif`].
    #[inline]
    pub unsafe fn nvme64(crc: u64, from: *const u8, len: usize) -> u64 {
        // SAFETY: The function only reads the `len` bytes at `from`, which are valid by the safety
        // requirements.
        unsafe { crate::compat::crc64_nvme(crc, from.cast(), len) }
    }

    /// Adds bytes that start at `offset` of a message to its ones' complement sum (RFC 1071).
    ///
    /// # Safety
    ///
    /// The requirements are those of [`t10dif`].
    #[inline]
    pub unsafe fn ip_sum(sum: u16, from: *const u8, len: usize, offset: usize) -> u16 {
        // SAFETY: The helper only reads the `len` bytes at `from`, which are valid by the safety
        // requirements.
        unsafe { bindings::rust_ext_csum_add(sum, from.cast(), len, offset) }
    }
}
