// SPDX-License-Identifier: GPL-2.0

//! CPU access, from start to end, to the scattered memory of an I/O request.
//!
//! # Examples
//!
//! ```
//! let mut header = [0; 16];
//! bio.data().read(&mut header)?;
//! ```

use crate::bindings;
use core::{
    marker::PhantomData,
    ops::Range,
    ptr, //
};
use kernel::{
    bindings::{
        bio_vec,
        bvec_iter,
        scatterlist, //
    },
    prelude::*, //
};

/// The contiguous runs of memory that a cursor has yet to reach.
enum Runs {
    Bvecs(*const bio_vec, bvec_iter),
    Scatterlist(*mut scatterlist),
}

/// A position in a request's memory.
///
/// A program or a device may use that memory at the same time, so no reference is made to it.
/// It may be another PCI device's, which is not cached and on arm64 faults at an unaligned access.
/// Each method fails with `EFAULT` at the end of the memory.
///
/// # Invariants
///
/// For `'a`, the `left` or `left_io` bytes at `at` and all runs in `rest` are valid for reads, and
/// also for writes if `is_writable`. No reference points into them. The vector or the terminated
/// list in `rest` is valid and does not change. `left` is 0 in a device's memory, and `left_io`
/// elsewhere.
pub struct Cursor<'a> {
    at: *mut u8,
    left: usize,
    left_io: usize,
    rest: Runs,
    is_writable: bool,
    _request: PhantomData<&'a ()>,
}

impl Cursor<'_> {
    fn new(rest: Runs, is_writable: bool) -> Self {
        Self {
            at: ptr::null_mut(),
            left: 0,
            left_io: 0,
            rest,
            is_writable,
            _request: PhantomData,
        }
    }

    /// # Safety
    ///
    /// `iter` belongs to `vec`, and they and the memory that they describe meet the invariants.
    pub(crate) unsafe fn over_bvecs(vec: *const bio_vec, iter: bvec_iter, writable: bool) -> Self {
        // INVARIANT: The safety requirements cover `rest`, and there are no bytes at `at` yet.
        Self::new(Runs::Bvecs(vec, iter), writable)
    }

    /// A cursor that can read and write the memory of a scatterlist. Null is an empty list.
    ///
    /// # Safety
    ///
    /// The list is terminated. While the cursor lives the list does not change, its memory stays
    /// valid for reads and writes, and no reference points into that.
    pub unsafe fn over_scatterlist(first: *mut scatterlist) -> Self {
        // INVARIANT: The safety requirements cover `rest`, and there are no bytes at `at` yet.
        Self::new(Runs::Scatterlist(first), true)
    }

    #[inline(always)]
    fn left_in(&mut self, is_io: bool) -> &mut usize {
        match is_io {
            true => &mut self.left_io,
            false => &mut self.left,
        }
    }

    fn next_run(&mut self) -> Result {
        let (mut len, mut is_io) = (0, false);
        let at = match &mut self.rest {
            // SAFETY: By the type invariants `vec` is valid for all that `iter` has left. That is
            // not nothing, so the helper reads an entry that exists.
            Runs::Bvecs(vec, iter) if iter.bi_size != 0 => unsafe {
                bindings::rust_ext_bvec_next(*vec, iter, &mut len, &mut is_io)
            },
            // SAFETY: By the invariants, `entry` belongs to a terminated list.
            Runs::Scatterlist(entry) if !entry.is_null() => unsafe {
                let at = bindings::rust_ext_sg_virt(*entry);
                is_io = bindings::rust_ext_sg_is_io(*entry);
                (len, *entry) = ((**entry).length, bindings::rust_ext_sg_next(*entry));
                at
            },
            _ => return Err(EFAULT),
        };
        // INVARIANT: The run has moved from `rest` to `at`.
        self.at = at.cast();
        *self.left_in(is_io) = len as usize;
        Ok(())
    }

    /// Moves past `len` bytes. Visits each contiguous part's memory, with its place in `0..len`
    /// and whether it is a device's.
    #[inline(always)]
    fn advance(
        &mut self,
        len: usize,
        mut visit: impl FnMut(*mut u8, Range<usize>, bool),
    ) -> Result {
        // Nearly every tuple and block lies within the present run.
        if let Some(left) = self.left.checked_sub(len).filter(|_| len != 0) {
            visit(self.at, 0..len, false);
            (self.at, self.left) = (self.at.wrapping_add(len), left);
            return Ok(());
        }
        let mut done = 0;
        while done < len {
            if self.left == 0 && self.left_io == 0 {
                self.next_run()?;
            }
            // Nothing wraps, since `count` is at most what is left of the run and of `len`.
            let is_io = self.left_io != 0;
            let left = self.left_in(is_io);
            let count = len.wrapping_sub(done).min(*left);
            *left = left.wrapping_sub(count);
            visit(self.at, done..done.wrapping_add(count), is_io);
            self.at = self.at.wrapping_add(count);
            done = done.wrapping_add(count);
        }
        Ok(())
    }

    /// Moves past `len` bytes, and shows `visit` the address of each part of them in ordinary
    /// memory, with its place in `0..len`. The address is valid for reads during that call.
    #[inline(always)]
    fn inspect(&mut self, len: usize, mut visit: impl FnMut(*const u8, Range<usize>)) -> Result {
        self.advance(len, |memory, part, is_io| match is_io {
            // SAFETY: `advance` gives memory that is valid for reads of the part's length.
            true => unsafe { inspect_io(memory, part, &mut visit) },
            false => visit(memory, part),
        })
    }

    /// Moves past `len` bytes, and returns their CRC-16/T10-DIF.
    #[inline]
    pub fn crc_t10dif(&mut self, len: usize) -> Result<u16> {
        let mut crc = 0;
        self.inspect(len, |memory, part| {
            // SAFETY: `inspect` gives memory that is valid for reads of the part's length, and only
            // C reads it.
            crc = unsafe { bindings::crc_t10dif_update(crc, memory, part.len()) };
        })?;
        Ok(crc)
    }

    /// Moves past `len` bytes, and returns their Internet checksum (RFC 1071).
    #[inline]
    pub fn ip_checksum(&mut self, len: usize) -> Result<u16> {
        let mut sum = 0;
        self.inspect(len, |memory, part| {
            let (memory, len) = (memory.cast(), part.len());
            // SAFETY: `inspect` gives memory that is valid for reads of the part's length, and only
            // C reads it.
            sum = unsafe { bindings::rust_ext_csum_add(sum, memory, len, part.start) };
        })?;
        Ok(!sum)
    }

    /// Fills `bytes` from the memory.
    #[inline(always)]
    pub fn read(&mut self, bytes: &mut [u8]) -> Result {
        self.advance(bytes.len(), |memory, part, is_io| {
            // SAFETY: `memory` is valid for the part's length, and the part lies within `bytes`.
            // No reference reaches that memory, so the two do not overlap.
            unsafe {
                let to = bytes.as_mut_ptr().add(part.start);
                match is_io {
                    true => bindings::rust_ext_memcpy_fromio(to.cast(), memory.cast(), part.len()),
                    false => bindings::rust_ext_memcpy(to.cast(), memory.cast(), part.len()),
                }
            }
        })
    }

    /// Stores `bytes` in the memory, or fails with `EPERM` if it is the source of a write.
    #[inline(always)]
    pub fn write(&mut self, bytes: &[u8]) -> Result {
        if !self.is_writable {
            return Err(EPERM);
        }
        self.advance(bytes.len(), |memory, part, is_io| {
            // SAFETY: `memory` is writable for the part's length, and the part lies within `bytes`.
            // No reference reaches that memory, so the two do not overlap.
            unsafe {
                let from = bytes.as_ptr().add(part.start);
                match is_io {
                    true => bindings::rust_ext_memcpy_toio(memory.cast(), from.cast(), part.len()),
                    false => bindings::rust_ext_memcpy(memory.cast(), from.cast(), part.len()),
                }
            }
        })
    }
}

/// Shows `visit` copies of a device's memory, a piece at a time, each with its place in `part`.
///
/// # Safety
///
/// `memory` is valid for reads of the part's length.
#[cold]
unsafe fn inspect_io(
    memory: *const u8,
    part: Range<usize>,
    visit: &mut dyn FnMut(*const u8, Range<usize>),
) {
    let mut piece = [0u8; 256];
    for start in part.clone().step_by(piece.len()) {
        let (offset, end) = (
            start.wrapping_sub(part.start),
            part.end.min(start.saturating_add(piece.len())),
        );
        // SAFETY: The bytes from `start` to `end` lie within the part, and `piece` has room for
        // them.
        unsafe {
            let from = memory.add(offset).cast();
            bindings::rust_ext_memcpy_fromio(
                piece.as_mut_ptr().cast(),
                from,
                end.wrapping_sub(start),
            );
        }
        visit(piece.as_ptr(), start..end);
    }
}
