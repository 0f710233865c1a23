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
/// Each method fails with `EFAULT` at the end of the memory.
///
/// # Invariants
///
/// For `'a`, the `left` bytes at `at` and all runs in `rest` are valid for reads, and also for
/// writes if `is_writable`.
pub struct Cursor<'a> {
    at: *mut u8,
    left: usize,
    rest: Runs,
    is_writable: bool,
    _request: PhantomData<&'a ()>,
}

impl Cursor<'_> {
    fn new(rest: Runs, is_writable: bool) -> Self {
        Self {
            at: ptr::null_mut(),
            left: 0,
            rest,
            is_writable,
            _request: PhantomData,
        }
    }

    /// # Safety
    ///
    /// `iter` belongs to `vec`, and they and the memory that they describe meet the invariants.
    pub(crate) unsafe fn over_bvecs(vec: *const bio_vec, iter: bvec_iter, writable: bool) -> Self {
        Self::new(Runs::Bvecs(vec, iter), writable)
    }

    /// A cursor that can read and write the memory of a scatterlist. Null is an empty list.
    ///
    /// # Safety
    ///
    /// The list is terminated. While the cursor lives the list does not change, and its memory
    /// stays valid for reads and writes.
    pub unsafe fn over_scatterlist(first: *mut scatterlist) -> Self {
        Self::new(Runs::Scatterlist(first), true)
    }

    fn next_run(&mut self) -> Result {
        let mut len = 0;
        let at = match &mut self.rest {
            // SAFETY: By the invariants, and the iterator has bytes left.
            Runs::Bvecs(vec, iter) if iter.bi_size != 0 => unsafe {
                bindings::rust_ext_bvec_next(*vec, iter, &mut len)
            },
            // SAFETY: By the invariants, `entry` belongs to a terminated list.
            Runs::Scatterlist(entry) if !entry.is_null() => unsafe {
                let at = bindings::rust_ext_sg_virt(*entry);
                (len, *entry) = ((**entry).length, bindings::rust_ext_sg_next(*entry));
                at
            },
            _ => return Err(EFAULT),
        };
        // INVARIANT: The run has moved from `rest` to `at`.
        (self.at, self.left) = (at.cast(), len as usize);
        Ok(())
    }

    /// Moves past `len` bytes. Visits each contiguous part's memory, with its place in `0..len`.
    #[inline(always)]
    fn advance(&mut self, len: usize, mut visit: impl FnMut(*mut u8, Range<usize>)) -> Result {
        // This lets the compiler move a tuple as one word, when its length is a constant.
        if let Some(left) = self.left.checked_sub(len).filter(|_| len != 0) {
            visit(self.at, 0..len);
            (self.at, self.left) = (self.at.wrapping_add(len), left);
            return Ok(());
        }
        let mut done = 0;
        while done < len {
            if self.left == 0 {
                self.next_run()?;
            }
            // Nothing wraps, since `count` is at most what is left of the run and of `len`.
            let count = self.left.min(len.wrapping_sub(done));
            visit(self.at, done..done.wrapping_add(count));
            (self.at, self.left) = (self.at.wrapping_add(count), self.left.wrapping_sub(count));
            done = done.wrapping_add(count);
        }
        Ok(())
    }

    /// Moves past `len` bytes, and returns their CRC-16/T10-DIF.
    #[inline]
    pub fn crc_t10dif(&mut self, len: usize) -> Result<u16> {
        let mut crc = 0;
        self.advance(len, |memory, part| {
            // SAFETY: `memory` is valid for reads of the part's length, and only C reads it.
            crc = unsafe { bindings::crc_t10dif_update(crc, memory, part.len()) };
        })?;
        Ok(crc)
    }

    /// Fills `bytes` from the memory.
    #[inline(always)]
    pub fn read(&mut self, bytes: &mut [u8]) -> Result {
        self.advance(bytes.len(), |memory, part| {
            // SAFETY: `memory` is valid for the part's length, and the part lies within `bytes`.
            // No reference reaches that memory, so the two do not overlap.
            unsafe {
                ptr::copy_nonoverlapping(memory, bytes.as_mut_ptr().add(part.start), part.len())
            }
        })
    }

    /// Stores `bytes` in the memory, or fails with `EPERM` if it is the source of a write.
    #[inline(always)]
    pub fn write(&mut self, bytes: &[u8]) -> Result {
        if !self.is_writable {
            return Err(EPERM);
        }
        self.advance(bytes.len(), |memory, part| {
            // SAFETY: `memory` is writable for the part's length, and the part lies within `bytes`.
            // No reference reaches that memory, so the two do not overlap.
            unsafe { ptr::copy_nonoverlapping(bytes.as_ptr().add(part.start), memory, part.len()) }
        })
    }
}
