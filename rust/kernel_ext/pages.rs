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

use crate::bindings;
use core::mem::ManuallyDrop;
use kernel::{
    alloc::Flags,
    bindings::scatterlist,
    page::{
        Page,
        PAGE_SIZE, //
    },
    prelude::*, //
};

/// Pages that need not be contiguous. They may be dropped in any context.
///
/// # Invariants
///
/// `list` is a flat scatterlist, and each entry owns a whole page of low memory or has none. The
/// first `used` have one, and the last of those ends the list. No device touches the pages while
/// `self` is borrowed or dropped: whoever gives [`Pages::as_raw`] to one sees to that.
pub struct Pages {
    list: KVec<scatterlist>,
    used: usize,
}

// SAFETY: The list and its pages are owned, and are tied to no thread.
unsafe impl Send for Pages {}

impl Pages {
    /// A buffer of `len` bytes. Without `__GFP_ZERO` they hold whatever the pages held before.
    pub fn new(len: usize, flags: Flags) -> Result<Self> {
        let flags = flags & !kernel::alloc::flags::__GFP_HIGHMEM | __GFP_NOWARN;
        let count = len.div_ceil(PAGE_SIZE).max(1);
        let mut list = KVec::from_elem(scatterlist::default(), count, flags)?;
        // SAFETY: The list has that many entries, and at least one.
        unsafe { kernel::bindings::sg_init_table(list.as_mut_ptr(), count.try_into()?) };
        // INVARIANT: No entry has a page yet, and none is used.
        let mut this = Self { list, used: 0 };
        for entry in this.list.iter_mut() {
            let page = ManuallyDrop::new(Page::alloc_page(flags)?);
            // SAFETY: The entry is initialised, and takes over the page.
            unsafe { bindings::rust_ext_sg_set_page(entry, page.as_ptr(), 0, false) };
        }
        this.set_len(len)?;
        Ok(this)
    }

    /// The greatest length that the buffer can be given.
    pub fn capacity(&self) -> usize {
        self.list.len().saturating_mul(PAGE_SIZE)
    }

    /// Makes the buffer its first `len` bytes, or fails with `E2BIG` if it has fewer.
    pub fn set_len(&mut self, len: usize) -> Result {
        let used = len.div_ceil(PAGE_SIZE).max(1);
        let mut left = len;
        for entry in self.list.get_mut(..used).ok_or(E2BIG)? {
            let size = left.min(PAGE_SIZE);
            left = left.saturating_sub(size);
            // SAFETY: The entry keeps its page, and `size` lies within that.
            unsafe {
                let page = bindings::rust_ext_sg_page(entry);
                bindings::rust_ext_sg_set_page(entry, page, size as u32, left == 0);
            }
        }
        // INVARIANT: `new` has given every entry a page, and the loop has marked the end.
        self.used = used;
        Ok(())
    }

    /// The bytes, a page at a time.
    #[inline]
    pub fn chunks_mut(&mut self) -> impl Iterator<Item = &mut [u8]> {
        self.list.iter_mut().take(self.used).map(|entry| {
            // SAFETY: By the invariants, the entry describes memory that only this borrow reaches.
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
            // SAFETY: The entry is initialised.
            let page = unsafe { bindings::rust_ext_sg_page(entry) };
            if !page.is_null() {
                // SAFETY: By the invariants, the page is ours and nothing uses it.
                unsafe { kernel::bindings::__free_pages(page, 0) };
            }
        }
    }
}
