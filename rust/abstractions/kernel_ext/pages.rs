// SPDX-License-Identifier: GPL-2.0

//! A buffer of single pages, with the scatterlist that a device needs.
//!
//! # Examples
//!
//! ```
//! let mut pages = Pages::new(8 * 520, GFP_NOWAIT)?;
//! pages.chunks_mut().for_each(|chunk| chunk.fill(0xff));
//! let (scatterlist, entries) = pages.as_raw();
//! ```

use crate::{
    bindings,
    runs::Runs, //
};
use kernel::{
    alloc::Flags,
    bindings::scatterlist,
    page::PAGE_SIZE,
    prelude::*, //
};

/// The number of pages of memory that the machine has, `totalram_pages()`.
pub fn total() -> usize {
    // SAFETY: The helper only reads a counter.
    unsafe { bindings::rust_ext_totalram_pages() }
}

/// Pages that need not be contiguous. They may be dropped in any context.
///
/// # Invariants
///
/// `list` is a scatterlist without chaining. Each entry owns a whole page of low memory, all of
/// whose bytes are initialised, and describes the start of that page. The last of the first `used`
/// entries ends the list. No device touches the pages while `self` is borrowed or dropped: the
/// `unsafe` code that maps [`Pages::as_raw`] for a device must ensure that.
#[derive(Default)]
pub struct Pages {
    list: KVec<scatterlist>,
    used: usize,
}

// SAFETY: The list and its pages are owned, and are tied to no thread.
unsafe impl Send for Pages {}

/// Makes an entry that owns a new page of zeros, which is not from the emergency reserves. The
/// allocation waits for memory only if `flags` include `GFP_KERNEL`.
#[cold]
fn new_entry(flags: Flags) -> Result<scatterlist> {
    let mut entry = scatterlist::default();
    // SAFETY: `entry` can be written.
    let has_page =
        unsafe { bindings::rust_ext_sg_alloc_page(&mut entry, flags.contains(GFP_KERNEL)) };
    has_page.then_some(entry).ok_or(ENOMEM)
}

/// Gives up an entry's page, which is freed once nobody else refers to it.
///
/// # Safety
///
/// The entry came from [`new_entry`], and is not used again.
unsafe fn release(entry: &mut scatterlist) {
    // SAFETY: By the safety requirements the entry owns a reference to a page of order 0, which is
    // given up only here.
    unsafe { kernel::bindings::__free_pages(bindings::rust_ext_sg_page(entry), 0) };
}

impl Pages {
    /// A buffer of `len` zeros.
    pub fn new(len: usize, flags: Flags) -> Result<Self> {
        let mut this = Self::default();
        this.resize(len, flags)?;
        Ok(this)
    }

    /// The greatest length that the buffer can be given without more pages.
    pub fn capacity(&self) -> usize {
        self.list.len().saturating_mul(PAGE_SIZE)
    }

    /// Adds `pages` new pages to the list. Those that were allocated before a failure are kept.
    #[cold]
    fn grow(&mut self, pages: usize, flags: Flags) -> Result {
        self.list.reserve(pages, flags | __GFP_NOWARN)?;
        for _ in 0..pages {
            // `reserve` has made room, so the push cannot fail and leak the new page.
            self.list.push_within_capacity(new_entry(flags)?)?;
        }
        Ok(())
    }

    /// Sets the buffer's length to `len` bytes. The buffer keeps its pages and their contents, and
    /// new pages hold zeros. After a failure the buffer is empty, and has lost no capacity.
    ///
    /// A page that someone else still refers to is left to them, and replaced. This happens with
    /// siw, which hands pages to TCP and completes the transfer before they have been sent.
    pub fn resize(&mut self, len: usize, flags: Flags) -> Result {
        let used = len.div_ceil(PAGE_SIZE);
        self.used = 0;
        if let Some(missing @ 1..) = used.checked_sub(self.list.len()) {
            self.grow(missing, flags)?;
        }
        let mut left = len;
        for entry in self.list.iter_mut().take(used) {
            // SAFETY: The entry is initialised, and owns a reference to its page.
            if unsafe { bindings::rust_ext_sg_is_shared(entry) } {
                // SAFETY: The old entry has left the list, and is not used again.
                unsafe { release(&mut core::mem::replace(entry, new_entry(flags)?)) };
            }
            let size = left.min(PAGE_SIZE);
            left = left.wrapping_sub(size);
            // SAFETY: The entry is initialised, and `size` lies within its page.
            unsafe { bindings::rust_ext_sg_reset(entry, size as u32, left == 0) };
        }
        // INVARIANT: The loop has marked the last of the first `used` entries as the end of the
        // list.
        self.used = used;
        Ok(())
    }

    /// The buffer's bytes, as runs that can be read and written.
    #[inline]
    pub fn runs(&mut self) -> Runs<'_> {
        let first = (self.used != 0).then_some(self.list.as_mut_ptr());
        // SAFETY: By the type invariants the list is terminated unless `used` is 0, when null is
        // passed. The result borrows `self` uniquely, so the list and its pages stay as they are,
        // and no reference points into the pages.
        unsafe { Runs::of_scatterlist(first.unwrap_or(core::ptr::null_mut())) }
    }

    /// The buffer's bytes, a page at a time.
    #[inline]
    pub fn chunks_mut(&mut self) -> impl Iterator<Item = &mut [u8]> {
        self.list.iter_mut().take(self.used).map(|entry| {
            // SAFETY: By the invariants, the entry describes initialised memory that only this
            // borrow reaches.
            unsafe {
                let start = bindings::rust_ext_sg_virt(entry);
                core::slice::from_raw_parts_mut(start.cast(), entry.length as usize)
            }
        })
    }

    /// The scatterlist and its number of entries, to be mapped for a device. Moving `self` does
    /// not move the list.
    pub fn as_raw(&mut self) -> (*mut scatterlist, usize) {
        (self.list.as_mut_ptr(), self.used)
    }
}

impl Drop for Pages {
    fn drop(&mut self) {
        for entry in self.list.iter_mut() {
            // SAFETY: By the type invariants the entry came from `new_entry` and no device uses its
            // page. The list is freed next, so the entry is not used again.
            unsafe { release(entry) };
        }
    }
}
