// SPDX-License-Identifier: GPL-2.0

//! The scattered memory of an I/O request, one contiguous run at a time.
//!
//! A program or a device may use that memory at the same time, so no Rust reference is made to it,
//! and C does the copying: Rust's own copies assume that nothing else changes the memory meanwhile.
//!
//! # Examples
//!
//! ```
//! let mut runs = bio.data();
//! let size: usize = core::iter::from_fn(|| runs.next_run()).map(|run| run.len).sum();
//! ```

use crate::bindings;
use core::marker::PhantomData;
use kernel::bindings::{
    bio_vec,
    bvec_iter,
    scatterlist, //
};

/// Contiguous memory, which is not empty.
pub struct Run {
    /// The address of the first byte.
    pub start: *mut u8,
    /// The number of bytes.
    pub len: usize,
    /// Whether the memory is a PCI device's, which only [`load`] and [`store`] may touch.
    pub is_device: bool,
}

/// The position of the next run: in a bio's vector, or in a scatterlist, where null is the end.
#[derive(Clone)]
enum List {
    Bvecs(*const bio_vec, bvec_iter),
    Scatterlist(*mut scatterlist),
}

/// The runs of a request's memory that are yet to come.
///
/// # Invariants
///
/// For `'a`, the vector or the terminated scatterlist in `list` is valid and does not change. The
/// memory that `list` describes is valid for reads, and also for writes if `is_writable`. No
/// reference points into that memory.
#[derive(Clone)]
pub struct Runs<'a> {
    list: List,
    is_writable: bool,
    _request: PhantomData<&'a ()>,
}

impl Runs<'_> {
    /// The memory that `iter` has left of `vec`, the vector of a bio or of an integrity payload.
    ///
    /// # Safety
    ///
    /// `iter` belongs to `vec`, and they and the memory that they describe meet the invariants.
    #[inline]
    pub(crate) unsafe fn of_bvecs(vec: *const bio_vec, iter: bvec_iter, is_writable: bool) -> Self {
        // INVARIANT: The safety requirements are the invariants.
        Self {
            list: List::Bvecs(vec, iter),
            is_writable,
            _request: PhantomData,
        }
    }

    /// The memory of a scatterlist, to be read and written. Null is an empty list.
    ///
    /// # Safety
    ///
    /// The list is terminated. While the result or a clone of it lives, the list does not change,
    /// its memory stays valid for reads and writes, and no reference points into that memory.
    #[inline]
    pub unsafe fn of_scatterlist(first: *mut scatterlist) -> Self {
        // INVARIANT: The safety requirements are the invariants.
        Self {
            list: List::Scatterlist(first),
            is_writable: true,
            _request: PhantomData,
        }
    }

    /// Whether the runs may be written. The memory of a write request may not.
    #[inline(always)]
    pub fn is_writable(&self) -> bool {
        self.is_writable
    }

    /// Takes the next run, which stays valid for the lifetime of `self`.
    #[inline]
    pub fn next_run(&mut self) -> Option<Run> {
        let (mut start, mut len, mut is_device) = (core::ptr::null_mut(), 0, false);
        while len == 0 {
            start = match &mut self.list {
                // SAFETY: By the type invariants `vec` is valid for all the bytes that `iter` has
                // left. `bi_size` is not 0, so the helper reads an entry that exists.
                List::Bvecs(vec, iter) if iter.bi_size != 0 => unsafe {
                    bindings::rust_ext_bvec_next(*vec, iter, &mut len, &mut is_device)
                },
                // SAFETY: By the type invariants `entry` belongs to a terminated list.
                List::Scatterlist(entry) if !entry.is_null() => unsafe {
                    bindings::rust_ext_sg_advance(entry, &mut len, &mut is_device)
                },
                _ => return None,
            };
        }
        Some(Run {
            start: start.cast(),
            len: len as usize,
            is_device,
        })
    }
}

/// Copies between two places in ordinary memory, which others may be changing.
///
/// # Safety
///
/// `from` is valid for reads of `len` bytes, and `to` for writes.
#[inline]
pub unsafe fn copy(to: *mut u8, from: *const u8, len: usize) {
    // SAFETY: The safety requirements are those of `memmove()`.
    unsafe { bindings::rust_ext_memmove(to.cast(), from.cast(), len) }
}

/// Copies from a run to ordinary memory.
///
/// # Safety
///
/// The requirements are those of [`copy`], and `is_device` is the run's [`Run::is_device`].
#[inline]
pub unsafe fn load(to: *mut u8, from: *const u8, len: usize, is_device: bool) {
    // SAFETY: By the safety requirements both addresses are valid for `len` bytes, and `from` is a
    // device's memory, for `memcpy_fromio()`, just when `is_device` is set.
    unsafe {
        match is_device {
            true => bindings::rust_ext_memcpy_fromio(to.cast(), from.cast(), len),
            false => copy(to, from, len),
        }
    }
}

/// Copies from ordinary memory to a run.
///
/// # Safety
///
/// The requirements are those of [`copy`], and `is_device` is the run's [`Run::is_device`].
#[inline]
pub unsafe fn store(to: *mut u8, from: *const u8, len: usize, is_device: bool) {
    // SAFETY: By the safety requirements both addresses are valid for `len` bytes, and `to` is a
    // device's memory, for `memcpy_toio()`, just when `is_device` is set.
    unsafe {
        match is_device {
            true => bindings::rust_ext_memcpy_toio(to.cast(), from.cast(), len),
            false => copy(to, from, len),
        }
    }
}
