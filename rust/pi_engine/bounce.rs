// SPDX-License-Identifier: GPL-2.0

//! Bounce pages for a caller that cannot sleep, and the kernel's side of the conversion.

use crate::convert::{
    Bytes,
    TooShort, //
};
use kernel::prelude::*;
use kernel_ext::{
    compat::{
        code,
        new_spinlock_irq,
        SpinLockIrq, //
    },
    crc,
    cursor::Cursor,
    pages::Pages,
    task::without_io, //
};

/// The kernel's implementations of both guards.
pub struct KernelCrc;

impl t10pi::Crc16 for KernelCrc {
    #[inline]
    fn update(guard: u16, bytes: &[u8]) -> u16 {
        crc::t10dif(guard, bytes)
    }
}

impl t10pi::Crc64 for KernelCrc {
    #[inline]
    fn update(guard: u64, bytes: &[u8]) -> u64 {
        crc::nvme64(guard, bytes)
    }
}

impl Bytes for Cursor<'_> {
    #[inline]
    fn read(&mut self, bytes: &mut [u8]) -> Result<(), TooShort> {
        Cursor::read(self, bytes).or(Err(TooShort))
    }

    #[inline]
    fn write(&mut self, bytes: &[u8]) -> Result<(), TooShort> {
        Cursor::write(self, bytes).or(Err(TooShort))
    }
}

/// The pages of one request. They go back through [`Reserve::give`].
pub struct Bounce {
    /// The pages themselves.
    pub pages: Pages,
    is_reserve: bool,
}

/// Pages for one request of the greatest size, for when the allocator has none.
///
/// A request takes the whole reserve or nothing, since two that each had a part would wait for
/// each other. So one request at a time always gets through.
#[pin_data]
pub struct Reserve {
    #[pin]
    pages: SpinLockIrq<Option<Pages>>,
}

impl Reserve {
    /// A reserve that has no pages until it is filled.
    pub fn new() -> impl PinInit<Self> {
        pin_init!(Self {
            pages <- new_spinlock_irq!(None),
        })
    }

    /// Makes sure of at least `len` bytes. It may sleep, and the reserve must not be lent.
    pub fn fill(&self, len: usize) -> Result {
        if self
            .pages
            .lock()
            .as_ref()
            .is_none_or(|pages| pages.capacity() < len)
        {
            let pages = without_io(|| Pages::new(len, GFP_KERNEL))?;
            let old = self.pages.lock().replace(pages);
            drop(old);
        }
        Ok(())
    }

    /// Gets `len` bytes, which are zeros if `zeroed`, from the allocator or else the reserve.
    ///
    /// It fails with `ENOBUFS` while another request has the reserve. Any context.
    pub fn take(&self, len: usize, zeroed: bool) -> Result<Bounce> {
        let flags = if zeroed {
            GFP_NOWAIT | __GFP_ZERO
        } else {
            GFP_NOWAIT
        };
        if let Ok(pages) = Pages::new(len, flags) {
            let is_reserve = false;
            return Ok(Bounce { pages, is_reserve });
        }
        let reserve = self.pages.lock().take_if(|pages| pages.capacity() >= len);
        let mut pages = reserve.ok_or_else(code::enobufs)?;
        pages.set_len(len)?;
        if zeroed {
            pages.chunks_mut().for_each(|chunk| chunk.fill(0));
        }
        let is_reserve = true;
        Ok(Bounce { pages, is_reserve })
    }

    /// Takes back pages that no key reaches any more. Any context.
    pub fn give(&self, bounce: Bounce) {
        if bounce.is_reserve {
            *self.pages.lock() = Some(bounce.pages);
        }
    }
}
