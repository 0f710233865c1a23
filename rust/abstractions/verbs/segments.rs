// SPDX-License-Identifier: GPL-2.0

//! CPU access to scatterlists, for a provider that is all software.
//!
//! Such a device has no DMA engine, so the CPU must find the memory behind a DMA address. A DMA
//! address is the memory's kernel address (`ib_uses_virt_dma()`), or lies at a fixed distance from
//! the kernel address.
//!
//! # Examples
//!
//! ```
//! segments.load(&scatterlist)?;
//! // SAFETY: This request bears the MR's current key, so the consumer is keeping the memory.
//! let memory = unsafe { segments.memory() };
//! memory.read(0, &mut packet)?;
//! ```

use crate::bindings;
use core::{
    marker::PhantomData,
    ops::Range,
    ptr, //
};
use kernel::prelude::*;

/// A scatterlist that a consumer is mapping.
///
/// # Invariants
///
/// `first` is the first of `count` entries, mapped for a device whose DMA addresses count from the
/// kernel address `base`. The entries do not change for `'a`. The memory that they describe need
/// not be valid.
pub struct Scatterlist<'a> {
    first: *mut bindings::scatterlist,
    count: usize,
    skip: u32,
    base: usize,
    _list: PhantomData<&'a bindings::scatterlist>,
}

impl Scatterlist<'_> {
    /// Borrows a list from C, less the first `skip` bytes of its first entry.
    ///
    /// # Safety
    ///
    /// The arguments meet the type's invariants.
    pub unsafe fn from_raw(
        first: *mut bindings::scatterlist,
        count: usize,
        skip: u32,
        base: usize,
    ) -> Self {
        // INVARIANT: The safety requirements are the invariants.
        Self {
            first,
            count,
            skip,
            base,
            _list: PhantomData,
        }
    }
}

/// One contiguous piece of an MR's memory. The structure is packed, because an MR holds a thousand
/// segments and a device very many MRs.
#[derive(Clone, Copy)]
#[repr(C, packed(4))]
struct Segment {
    /// The kernel address of the first byte.
    address: usize,
    /// The length of this segment and all before it.
    end: u32,
}

impl Segment {
    #[inline(always)]
    fn at(&self, offset: usize) -> *mut u8 {
        self.address.wrapping_add(offset) as *mut u8
    }
}

/// The addresses of scattered memory, as an adapter keeps them for an MR. They are only numbers,
/// and may outlast the memory. Only [`Segments::new`] allocates.
///
/// # Invariants
///
/// Each segment came from a [`Scatterlist`], and `end` never falls from one to the next.
pub struct Segments {
    list: KVec<Segment>,
    limit: usize,
}

impl Segments {
    /// An empty list with room for `limit` segments.
    pub fn new(limit: usize) -> Result<Self> {
        Ok(Self {
            list: KVec::with_capacity(limit, GFP_KERNEL)?,
            limit,
        })
    }

    /// The number of bytes in all the segments.
    #[inline]
    pub fn size(&self) -> usize {
        self.list.last().map_or(0, |last| last.end as usize)
    }

    /// Forgets every segment.
    pub fn clear(&mut self) {
        self.list.clear();
    }

    /// Replaces the segments with those of `source`. Like mlx5, it fails with `ENOMEM` if `source`
    /// has more entries than the limit that [`Segments::new`] was given.
    pub fn load(&mut self, source: &Scatterlist<'_>) -> Result {
        self.clear();
        if source.count > self.limit {
            return Err(ENOMEM);
        }
        let (mut entry, mut skip, mut end) = (source.first, source.skip, 0u32);
        for _ in 0..source.count {
            if entry.is_null() {
                return Err(EINVAL);
            }
            // SAFETY: By the invariants of `Scatterlist` its first `count` entries are valid and
            // mapped, and `entry` is one of them, since the loop has passed fewer than `count`.
            let (address, len, next) = unsafe {
                (
                    bindings::rust_verbs_sg_dma_address(entry),
                    bindings::rust_verbs_sg_dma_len(entry),
                    bindings::rust_verbs_sg_next(entry),
                )
            };
            let len = len.checked_sub(skip).ok_or(EINVAL)?;
            end = end.checked_add(len).ok_or(EINVAL)?;
            // INVARIANT: The segment is the part of the entry after `skip`.
            self.list.push_within_capacity(Segment {
                address: source
                    .base
                    .wrapping_add(address as usize)
                    .wrapping_add(skip as usize),
                end,
            })?;
            (entry, skip) = (next, 0);
        }
        Ok(())
    }

    /// Replaces the segments with those of `other`.
    pub fn copy_from(&mut self, other: &Self) -> Result {
        self.clear();
        for segment in other.list.iter() {
            self.list.push_within_capacity(*segment)?;
        }
        Ok(())
    }

    /// Gives access to the memory.
    ///
    /// # Safety
    ///
    /// The memory that the segments describe, as last set by [`Segments::load`] or
    /// [`Segments::copy_from`], stays valid for as long as the result lives, for the reads and
    /// writes that are made through the result.
    pub unsafe fn memory(&self) -> Memory<'_> {
        // INVARIANT: The safety requirements keep the memory valid for as long as the result lives.
        Memory(self)
    }
}

/// Scattered memory as one run of bytes.
///
/// Others may use the memory at the same time, as with any DMA, so it is only ever copied.
///
/// # Invariants
///
/// The memory of the segments is valid.
pub struct Memory<'a>(&'a Segments);

impl Memory<'_> {
    /// Fills `bytes` from the memory at `offset`. Fails with `EFAULT` if the memory ends too soon.
    #[inline(always)]
    pub fn read(&self, offset: usize, bytes: &mut [u8]) -> Result {
        self.for_each(offset, bytes.len(), |memory, part| {
            // SAFETY: `memory` is valid for the part's length, and the part lies within `bytes`.
            unsafe { ptr::copy(memory, bytes.as_mut_ptr().add(part.start), part.len()) }
        })
    }

    /// Stores `bytes` in the memory at `offset`. Fails with `EFAULT` if the memory ends too soon.
    #[inline(always)]
    pub fn write(&mut self, offset: usize, bytes: &[u8]) -> Result {
        self.for_each(offset, bytes.len(), |memory, part| {
            // SAFETY: `memory` is valid for the part's length, and the part lies within `bytes`.
            unsafe { ptr::copy(bytes.as_ptr().add(part.start), memory, part.len()) }
        })
    }

    /// Splits the `len` bytes at `offset` where segments end. Calls `visit` with the address of
    /// each part, and with the part's place in `0..len`.
    #[inline(always)]
    fn for_each(
        &self,
        offset: usize,
        len: usize,
        mut visit: impl FnMut(*mut u8, Range<usize>),
    ) -> Result {
        let end = offset.checked_add(len).filter(|&end| end <= self.0.size());
        let end = end.ok_or(EFAULT)?;
        let first = self.0.list.partition_point(|s| s.end as usize <= offset);
        let (before, rest) = self.0.list.split_at_checked(first).ok_or(EFAULT)?;

        // No subtraction wraps: `start <= position` and `offset <= position <= stop`.
        let mut start = before.last().map_or(0, |s| s.end as usize);
        // Usually one segment has all the bytes. Passing `0..len` then keeps a constant `len`
        // constant after inlining, so that a tuple is copied by one instruction.
        if let Some(only) = rest.first().filter(|s| end <= s.end as usize) {
            visit(only.at(offset.wrapping_sub(start)), 0..len);
            return Ok(());
        }
        let mut position = offset;
        for segment in rest {
            if position == end {
                break;
            }
            let stop = end.min(segment.end as usize);
            let part = position.wrapping_sub(offset)..stop.wrapping_sub(offset);
            visit(segment.at(position.wrapping_sub(start)), part);
            (start, position) = (segment.end as usize, stop);
        }
        Ok(())
    }
}
