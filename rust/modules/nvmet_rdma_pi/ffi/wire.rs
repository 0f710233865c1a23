// SPDX-License-Identifier: GPL-2.0

//! The scatterlist that the adapter transfers for a command that software protects.

use super::header::*;
use kernel::{
    bindings::scatterlist,
    page::PAGE_SIZE,
    prelude::*, //
};
use kernel_ext::runs::Runs;
use pi_engine::{
    Bounce,
    Cursor,
    Layout, //
};

/// Two buffers that are mapped for a device to fill must not share a cache line.
const CACHE_LINE: usize = 128;

/// A command's blocks as they lie on the wire, where each block is followed by its metadata.
///
/// A wire is either a copy in bounce pages ([`Wire::copy`]), or is *in place* ([`Wire::in_place`]):
/// the data is in the command's own pages, and only the metadata is in bounce pages.
///
/// # Invariants
///
/// `list` is null, or is a terminated scatterlist of `entries` entries. That list and its memory
/// belong to `own`, to `bounce`, and to the command that was given to [`Wire::attach`].
pub(crate) struct Wire {
    list: *mut scatterlist,
    entries: usize,
    /// The entries of a wire that is in place, which alternate between the command's pages and
    /// `bounce`.
    own: KVec<scatterlist>,
    bounce: Option<Bounce>,
    /// Whether `bounce` holds the data too, and not only the metadata.
    is_copy: bool,
}

// SAFETY: The list and the pages are tied to no thread.
unsafe impl Send for Wire {}

impl Wire {
    fn new(bounce: Option<Bounce>, is_copy: bool) -> Self {
        // INVARIANT: The list is null.
        Self {
            list: core::ptr::null_mut(),
            entries: 0,
            own: KVec::new(),
            bounce,
            is_copy,
        }
    }

    /// A wire whose data and metadata are both in `bounce`.
    pub(crate) fn copy(bounce: Bounce) -> Self {
        Self::new(Some(bounce), true)
    }

    /// A wire whose data is in the command's own pages. `metadata` has [`Wire::room_for_metadata`]
    /// bytes, and is `None` if the wire has no metadata.
    pub(crate) fn in_place(metadata: Option<Bounce>) -> Self {
        Self::new(metadata, false)
    }

    /// The offset in `bounce` of the metadata of block `index`. Each block's metadata has its own
    /// cache lines. The driver maps the whole last page of a list, so the last block's metadata
    /// starts a page of its own.
    fn place_of_metadata(layout: &Layout, index: usize) -> usize {
        let slot = layout
            .wire
            .metadata_size
            .max(CACHE_LINE)
            .next_power_of_two();
        match index.saturating_mul(slot) {
            place if index.saturating_add(1) == layout.blocks => place.next_multiple_of(PAGE_SIZE),
            place => place,
        }
    }

    /// The bytes of bounce pages that [`Wire::in_place`] needs, if the wire has metadata.
    pub(crate) fn room_for_metadata(layout: &Layout) -> Option<usize> {
        let last = Self::place_of_metadata(layout, layout.blocks.saturating_sub(1));
        (layout.wire.metadata_size != 0).then_some(last.saturating_add(PAGE_SIZE))
    }

    /// Makes the scatterlist, and returns it with the number of its entries. For a wire that is in
    /// place, the core first allocates the command's memory. It sleeps.
    ///
    /// # Safety
    ///
    /// This thread holds `req`, which moves the blocks of `layout`, has its `metadata_len`, and has
    /// no memory yet. From now on, [`Wire::cursor`] is called only while `req` has that memory.
    pub(super) unsafe fn attach(
        &mut self,
        req: *mut nvmet_req,
        layout: &Layout,
    ) -> Result<(*mut scatterlist, usize)> {
        if let Some(bounce) = self.bounce.as_mut().filter(|_| self.is_copy) {
            // INVARIANT: Nothing resizes `bounce` while `self` has it.
            (self.list, self.entries) = bounce.pages.as_raw();
            return Ok((self.list, self.entries));
        }
        let parts = layout.wire.block_size.div_ceil(PAGE_SIZE).saturating_add(1);
        if self.bounce.is_some() {
            self.own.reserve(
                layout.blocks.saturating_mul(parts),
                GFP_KERNEL | __GFP_NOWARN,
            )?;
        }
        // SAFETY: The safety requirements are those of the helper.
        let entries = unsafe { rust_nvmet_req_alloc(req, layout.data_len()) };
        let entries = usize::try_from(entries).or(Err(ENOMEM))?;
        // SAFETY: The command now has a terminated list of so many entries.
        let data = unsafe { rust_nvmet_req_sg(req, false) };
        // INVARIANT: The list is the command's, or else `interleave` makes one.
        (self.list, self.entries) = (data, entries);
        // SAFETY: `data` is terminated, and stays while this thread holds the command.
        if unsafe { self.interleave(data, layout) }.is_none() {
            self.list = core::ptr::null_mut();
            // SAFETY: This thread holds the command, and nothing refers to its memory any more.
            unsafe { rust_nvmet_req_free(req) };
            return Err(ENOMEM);
        }
        Ok((self.list, self.entries))
    }

    /// Builds `own`, whose entries alternate between each block in `data` and its metadata in
    /// `bounce`, and points `list` at it. Does nothing if there is no `bounce`. Returns `None` if
    /// an entry cannot be made.
    ///
    /// # Safety
    ///
    /// `data` is a terminated list, which stays during the call.
    unsafe fn interleave(&mut self, data: *mut scatterlist, layout: &Layout) -> Option<()> {
        let Some(bounce) = &mut self.bounce else {
            return Some(());
        };
        let (mut data, mut metadata) = ((data, 0), (bounce.pages.as_raw().0, 0));
        let (size, part) = (
            layout.wire.block_size,
            layout.wire.block_size.min(PAGE_SIZE),
        );
        for index in 0..layout.blocks {
            let start = index.saturating_mul(size);
            for offset in (start..start.saturating_add(size)).step_by(part) {
                // SAFETY: `data` is in a terminated list, by the safety requirements.
                let entry = unsafe { slice(&mut data, offset, part) }?;
                self.own.push_within_capacity(entry).ok()?;
            }
            let (place, len) = (
                Self::place_of_metadata(layout, index),
                layout.wire.metadata_size,
            );
            // SAFETY: `metadata` is in the list of `bounce`, which is terminated.
            let entry = unsafe { slice(&mut metadata, place, len) }?;
            self.own.push_within_capacity(entry).ok()?;
        }
        // SAFETY: The entry is initialised.
        unsafe { rust_nvmet_sg_mark_end(self.own.last_mut()?) };
        (self.list, self.entries) = (self.own.as_mut_ptr(), self.own.len());
        Some(())
    }

    /// A cursor at the start of the wire, which is empty until [`Wire::attach`] has succeeded.
    pub(crate) fn cursor(&mut self) -> Cursor<'_> {
        // SAFETY: By the type invariants the list is null or terminated. The borrow keeps `own` and
        // `bounce`, and the caller of `attach` answers for the command's memory. Only cursors reach
        // any of it.
        unsafe { Runs::of_scatterlist(self.list) }.into()
    }

    /// Gives up the wire's bounce pages, if it has any.
    pub(crate) fn into_bounce(self) -> Option<Bounce> {
        self.bounce
    }
}

/// Makes an entry for the `len` bytes at `offset` of a scatterlist. Returns `None` unless one entry
/// of the list has them all.
///
/// `entry` is where the search begins, and `start` is that entry's offset in the list. Both are
/// advanced to the entry that has the bytes.
///
/// # Safety
///
/// `entry` is null, or belongs to a terminated list that stays during the call.
unsafe fn slice(
    (entry, start): &mut (*mut scatterlist, usize),
    offset: usize,
    len: usize,
) -> Option<scatterlist> {
    // SAFETY: By the safety requirements each entry is valid, and has a next one or is the last.
    // The helper writes only to `part`.
    unsafe {
        while let Some(size) = entry.as_ref().map(|entry| entry.length as usize) {
            let (skip, mut part) = (offset.checked_sub(*start)?, scatterlist::default());
            if skip.saturating_add(len) <= size {
                rust_nvmet_sg_slice(&mut part, *entry, skip as u32, len as u32);
                return Some(part);
            }
            (*entry, *start) = (rust_nvmet_sg_next(*entry), start.saturating_add(size));
        }
    }
    None
}
