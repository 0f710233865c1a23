// SPDX-License-Identifier: GPL-2.0

//! Copies blocks and computes their guards without the vector instructions of `x86` and `arm64`.
//!
//! This file serves a CPU that lacks those instructions, a context that may not use them, a PCI
//! device's memory, and the kinds of [`Guard`] that are not CRCs.

use crate::{
    cursor::{
        Cursor,
        TooShort, //
    },
    platform, //
};

/// A kind of checksum for a block.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Guard {
    /// CRC-16/T10-DIF.
    Crc16,
    /// CRC-64/NVME.
    Crc64,
    /// The Internet checksum of RFC 1071.
    IpChecksum,
    /// No checksum. Each guard is 0.
    None,
}

impl Guard {
    /// The guard of no bytes.
    fn start(self) -> u64 {
        if self == Self::IpChecksum {
            0xffff
        } else {
            0
        }
    }

    /// Extends `guard`, which covers `offset` bytes so far, over `len` more at `from`.
    ///
    /// # Safety
    ///
    /// `from` is ordinary memory that is valid for reads of `len` bytes.
    unsafe fn extend_raw(self, guard: u64, offset: usize, from: *const u8, len: usize) -> u64 {
        // SAFETY: `crc16`, `crc64` and `ip_sum` only read the `len` bytes at `from`, which are
        // valid by the safety requirements.
        unsafe {
            match self {
                Self::Crc16 => platform::crc16(guard as u16, from, len).into(),
                Self::Crc64 => platform::crc64(guard, from, len),
                Self::IpChecksum => (!platform::ip_sum(!guard as u16, from, len, offset)).into(),
                Self::None => 0,
            }
        }
    }

    /// Extends `guard`, which covers `offset` bytes so far, over `bytes`. In the kernel this calls
    /// the kernel's own routines.
    pub fn extend(self, guard: u64, offset: usize, bytes: &[u8]) -> u64 {
        // SAFETY: The pointer and the length are those of a slice.
        unsafe { self.extend_raw(guard, offset, bytes.as_ptr(), bytes.len()) }
    }
}

/// Moves both cursors past a block of `len` bytes, copies the block if there is a `to`, and returns
/// its guard.
pub(crate) fn block(
    kind: Guard,
    len: usize,
    from: &mut Cursor<'_>,
    mut to: Option<&mut Cursor<'_>>,
) -> Result<u64, TooShort> {
    to.as_deref().map_or(Ok(()), Cursor::check_writable)?;
    let (mut guard, mut done) = (kind.start(), 0);
    while let left @ 1.. = len.saturating_sub(done) {
        let (source, readable) = from.peek();
        let (target, writable) = to.as_mut().map_or((source, readable), |to| to.peek());
        let mut count = left.min(readable).min(writable);
        if count != 0 && (target == source || kind == Guard::None) {
            // SAFETY: By the invariants of `Cursor`, both addresses are ordinary memory that is
            // valid for `count` bytes, and `check_writable` has accepted `to`.
            unsafe {
                guard = kind.extend_raw(guard, done, source, count);
                if target != source {
                    platform::copy(target, source, count);
                }
            }
            from.skip(count)?;
            to.as_mut().map_or(Ok(()), |to| to.skip(count))?;
        } else {
            (guard, count) = through_buffer(kind, (guard, done), left, from, to.as_deref_mut())?;
        }
        done = done.saturating_add(count);
    }
    Ok(guard)
}

/// Copies up to `len` bytes through a buffer on the stack. Returns `guard` extended over those
/// bytes, and how many they were. Others may change either side's memory, so only the guard of a
/// private copy is sure to match the bytes that were stored.
#[inline(never)]
fn through_buffer(
    kind: Guard,
    (guard, offset): (u64, usize),
    len: usize,
    from: &mut Cursor<'_>,
    to: Option<&mut Cursor<'_>>,
) -> Result<(u64, usize), TooShort> {
    let mut buffer = [0; 512];
    let bytes = buffer.get_mut(..len.min(512)).ok_or(TooShort)?;
    from.read(bytes)?;
    to.map_or(Ok(()), |to| to.write(bytes))?;
    Ok((kind.extend(guard, offset, bytes), bytes.len()))
}
