// SPDX-License-Identifier: GPL-2.0

//! Bounce pages for a caller that cannot sleep, and the kernel's side of the conversion.

use crate::{
    check::Damage,
    command::Layout,
    convert::Converter,
    in_place::Summed,
    memory::{
        Bytes,
        TooShort, //
    }, //
};
use kernel::{
    prelude::*,
    static_lock_class,
    sync::Arc,
    time::Delta, //
};
use kernel_ext::{
    compat::{
        code,
        new_spinlock_irq,
        SpinLockIrq, //
    },
    crc,
    cursor::Cursor,
    pages::Pages,
    task::without_io,
    work::{
        Job,
        WorkQueue,
        Worker, //
    }, //
};
use t10pi::{
    Field,
    Format,
    GuardKind,
    Mismatch, //
};
use verbs::signature::{
    self,
    SigError, //
};

/// Buffers that no request has needed for a whole period of this length are freed.
const IDLE_PERIOD: Delta = Delta::from_millis(1000);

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
    #[inline(always)]
    fn read(&mut self, bytes: &mut [u8]) -> Result<(), TooShort> {
        Cursor::read(self, bytes).or(Err(TooShort))
    }

    #[inline(always)]
    fn write(&mut self, bytes: &[u8]) -> Result<(), TooShort> {
        Cursor::write(self, bytes).or(Err(TooShort))
    }
}

impl Summed for Cursor<'_> {
    #[inline]
    fn guard(&mut self, kind: GuardKind, len: usize) -> Result<u16, TooShort> {
        let guard = match kind {
            GuardKind::Crc => self.crc_t10dif(len),
            GuardKind::IpChecksum => self.ip_checksum(len),
        };
        guard.or(Err(TooShort))
    }
}

impl Damage {
    /// What an integrity MR found in blocks of that format.
    pub fn of_offload(error: SigError, format: Format) -> Option<Self> {
        let field = match error.err_type {
            signature::IB_SIG_BAD_GUARD => Field::Guard,
            signature::IB_SIG_BAD_REFTAG => Field::RefTag,
            _ => Field::AppTag,
        };
        let (expected, actual) = (error.expected.into(), error.actual.into());
        Some(Self {
            block: (error.sig_err_offset as usize).checked_div(format.stride())?,
            mismatch: Mismatch {
                field,
                expected,
                actual,
            },
        })
    }
}

/// The pages of one request. They go back through [`Cache::give`].
///
/// They hold zeros, or what earlier requests with the same reserve left in them.
pub struct Bounce {
    /// The pages themselves.
    pub pages: Pages,
    is_reserve: bool,
}

impl Bounce {
    /// Starts at the first block in the pages.
    #[inline]
    pub fn converter(
        &mut self,
        layout: Layout,
    ) -> Converter<'_, KernelCrc, impl Iterator<Item = &mut [u8]>> {
        Converter::new(layout, self.pages.chunks_mut())
    }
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

    /// Makes sure of at least `len` bytes. It may sleep.
    pub fn fill(&self, len: usize) -> Result {
        if self.capacity() < len {
            self.put(without_io(|| Pages::new(len, GFP_KERNEL))?);
        }
        Ok(())
    }

    /// The bytes that it holds, which are none while it is lent.
    pub fn capacity(&self) -> usize {
        self.pages.lock().as_ref().map_or(0, Pages::capacity)
    }

    fn put(&self, pages: Pages) {
        let old = self.pages.lock().replace(pages);
        drop(old);
    }
}

#[derive(Default)]
struct Idle {
    buffers: KVec<Pages>,
    /// The fewest that there have been in this period.
    least: usize,
    is_period_running: bool,
}

struct Trimmer(Pin<KBox<SpinLockIrq<Idle>>>);

impl Job for Trimmer {
    fn run(&self) -> Option<Delta> {
        let unneeded = || {
            let mut idle = self.0.lock();
            idle.least = idle.least.checked_sub(1)?;
            idle.buffers.remove(0).ok()
        };
        core::iter::from_fn(unneeded).for_each(drop);
        let mut idle = self.0.lock();
        (idle.least, idle.is_period_running) = (idle.buffers.len(), !idle.buffers.is_empty());
        idle.is_period_running.then_some(IDLE_PERIOD)
    }
}

/// The buffers that a queue's requests have finished with, so that a steady load allocates and
/// clears nothing. Dropping it may sleep.
pub struct Cache(Pin<KBox<Worker<Trimmer>>>);

impl Cache {
    /// An empty cache, which frees idle buffers on `queue`.
    pub fn new(queue: &Arc<WorkQueue>) -> Result<Self> {
        let idle = KBox::pin_init(new_spinlock_irq!(Idle::default()), GFP_KERNEL)?;
        Worker::new(queue, static_lock_class!(), Trimmer(idle)).map(Self)
    }

    /// Gets `len` bytes from the cache, the allocator or else the reserve.
    ///
    /// It fails with `ENOBUFS` while another request has the reserve. Any context.
    pub fn take(&self, reserve: &Reserve, len: usize) -> Result<Bounce> {
        let mut idle = self.0.job().0.lock();
        let mut pages = idle.buffers.pop().unwrap_or_default();
        idle.least = idle.least.min(idle.buffers.len());
        drop(idle);
        let is_reserve = pages.resize(len, GFP_NOWAIT).is_err();
        if is_reserve {
            let whole = reserve.pages.lock().take_if(|it| it.capacity() >= len);
            pages = whole.ok_or_else(code::enobufs)?;
            // It allocates only to replace pages that the network has yet to let go of.
            if pages.resize(len, GFP_NOWAIT).is_err() {
                reserve.put(pages);
                return Err(code::enobufs());
            }
        }
        Ok(Bounce { pages, is_reserve })
    }

    /// Takes back pages that no key reaches any more. Any context.
    pub fn give(&self, reserve: &Reserve, bounce: Bounce) {
        if bounce.is_reserve {
            return reserve.put(bounce.pages);
        }
        let mut idle = self.0.job().0.lock();
        // Pages that find no room are freed.
        let _ = idle.buffers.push(bounce.pages, GFP_NOWAIT | __GFP_NOWARN);
        if !core::mem::replace(&mut idle.is_period_running, true) {
            self.0.run_after(IDLE_PERIOD);
        }
    }
}
