// SPDX-License-Identifier: GPL-2.0

//! Bounce pages for a caller that cannot sleep.
//!
//! A request takes its pages from its queue's [`Cache`], or from the allocator while its device's
//! [`Store`] is under its limit, or else from a [`Reserve`]. A cache sorts its buffers by size, so
//! that small requests do not keep the pages of large ones. It gives back whatever has been idle
//! for a second, and whatever memory reclaim asks for.
//!
//! The lock of a store's list is taken before that of a cache.

use crate::{
    command::Layout,
    convert::Converter, //
};
use crc_copy::Cursor;
use kernel::{
    new_mutex,
    page::PAGE_SIZE,
    prelude::*,
    static_lock_class,
    sync::{
        atomic::{
            Atomic,
            Relaxed, //
        },
        Arc,
        Mutex, //
    },
    time::Delta, //
};
use kernel_ext::{
    compat::{
        code,
        new_spinlock_irq,
        SpinLockIrq, //
    },
    pages::{
        self,
        Pages, //
    },
    shrinker::{
        Reclaim,
        Shrinker, //
    },
    task::without_io,
    work::{
        Job,
        WorkQueue,
        Worker, //
    }, //
};

/// Buffers that no request has needed for a whole period of this length are freed.
const IDLE_PERIOD: Delta = Delta::from_millis(1000);
/// Shelf N has the buffers of up to 2 to the power of N pages, and the last any that are larger.
const SHELVES: usize = 10;

/// The pages of one request. They go back through [`Cache::give`].
///
/// They hold zeros, or what earlier requests with the same reserve left in them.
pub struct Bounce {
    /// The pages themselves.
    pub pages: Pages,
    /// What they count against, unless they are a reserve.
    account: Option<Arc<Account>>,
}

impl Bounce {
    /// The start of the pages.
    #[inline]
    pub fn cursor(&mut self) -> Cursor<'_> {
        self.pages.runs().into()
    }

    /// Starts at the first block in the pages.
    #[inline]
    pub fn converter(&mut self, layout: Layout) -> Converter<'_> {
        Converter::new(layout, self.cursor())
    }

    fn count(&self) -> usize {
        self.pages.capacity() / PAGE_SIZE
    }

    /// Readies `len` bytes, unless that needs pages which the account or the allocator refuses.
    fn resize(&mut self, len: usize, account: &Account) -> bool {
        let (before, needed) = (self.count(), len.div_ceil(PAGE_SIZE));
        let Some(missing @ 1..) = needed.checked_sub(before) else {
            return self.pages.resize(len, GFP_NOWAIT).is_ok();
        };
        let is_allowed = account
            .held
            .fetch_add(missing, Relaxed)
            .saturating_add(missing)
            <= account.limit;
        let is_ready = is_allowed && self.pages.resize(len, GFP_NOWAIT).is_ok();
        account
            .held
            .fetch_sub(needed.saturating_sub(self.count()), Relaxed);
        is_ready
    }
}

impl Drop for Bounce {
    fn drop(&mut self) {
        if let Some(account) = &self.account {
            account.held.fetch_sub(self.count(), Relaxed);
        }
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

/// The pages of one device's requests and caches.
struct Account {
    held: Atomic<usize>,
    limit: usize,
}

/// The idle buffers of one size.
#[derive(Default)]
struct Shelf {
    buffers: KVec<Bounce>,
    /// The fewest that there have been in this period.
    least: usize,
}

#[derive(Default)]
struct Idle {
    shelves: [Shelf; SHELVES],
    /// The pages on all shelves.
    pages: usize,
    is_period_running: bool,
}

impl Idle {
    fn shelf(&mut self, pages: usize) -> &mut Shelf {
        let index = pages
            .checked_next_power_of_two()
            .map_or(usize::BITS, usize::trailing_zeros);
        let [shelves @ .., last] = &mut self.shelves;
        shelves.get_mut(index as usize).unwrap_or(last)
    }

    /// Takes the buffer that was used last, of those that suit a request for so many pages.
    fn take(&mut self, pages: usize) -> Option<Bounce> {
        let shelf = self.shelf(pages);
        let bounce = shelf.buffers.pop()?;
        shelf.least = shelf.least.min(shelf.buffers.len());
        self.pages = self.pages.saturating_sub(bounce.count());
        Some(bounce)
    }

    /// Takes the oldest buffer off the last shelf that `has_spare`.
    fn take_oldest(&mut self, has_spare: fn(&Shelf) -> bool) -> Option<Bounce> {
        let shelf = self.shelves.iter_mut().rfind(|shelf| has_spare(shelf))?;
        let bounce = shelf.buffers.remove(0).ok()?;
        shelf.least = shelf.least.saturating_sub(1);
        self.pages = self.pages.saturating_sub(bounce.count());
        Some(bounce)
    }
}

/// The caches of one device.
#[pin_data]
struct Caches {
    account: Arc<Account>,
    #[pin]
    all: Mutex<KVec<Arc<SpinLockIrq<Idle>>>>,
}

impl Reclaim for Caches {
    fn count(&self) -> usize {
        self.all
            .try_lock()
            .map_or(0, |all| all.iter().map(|idle| idle.lock().pages).sum())
    }

    fn free(&self, pages: usize) -> usize {
        let (Some(all), mut freed) = (self.all.try_lock(), 0usize) else {
            return 0;
        };
        for idle in all.iter() {
            while freed < pages {
                let Some(bounce) = idle.lock().take_oldest(|shelf| !shelf.buffers.is_empty())
                else {
                    break;
                };
                freed = freed.saturating_add(bounce.count());
            }
        }
        freed
    }
}

/// The limit on one device's bounce pages, and their way back under memory pressure. Reserves do
/// not count. Dropping it may sleep.
pub struct Store {
    shrinker: Shrinker<Caches>,
    queue: Arc<WorkQueue>,
}

impl Store {
    /// A store for a sixteenth of the machine's memory, but for at least 16 MiB and at most 1 GiB.
    /// Its caches free their idle buffers on `queue`.
    pub fn new(name: &CStr, queue: &Arc<WorkQueue>) -> Result<Self> {
        let limit = (pages::total() / 16).clamp((16 << 20) / PAGE_SIZE, (1 << 30) / PAGE_SIZE);
        Self::with_limit(name, queue, limit)
    }

    /// A store for so many pages.
    pub fn with_limit(name: &CStr, queue: &Arc<WorkQueue>, limit: usize) -> Result<Self> {
        let account = Arc::new(
            Account {
                held: Atomic::new(0),
                limit,
            },
            GFP_KERNEL,
        )?;
        let caches = Arc::pin_init(
            pin_init!(Caches { account, all <- new_mutex!(KVec::new()) }),
            GFP_KERNEL,
        )?;
        Ok(Self {
            shrinker: Shrinker::new(name, caches)?,
            queue: queue.clone(),
        })
    }

    /// The pages that its requests and its caches hold.
    pub fn held(&self) -> usize {
        self.shrinker.cache().account.held.load(Relaxed)
    }
}

struct Trimmer {
    idle: Arc<SpinLockIrq<Idle>>,
    caches: Arc<Caches>,
}

impl Job for Trimmer {
    fn run(&self) -> Option<Delta> {
        core::iter::from_fn(|| self.idle.lock().take_oldest(|shelf| shelf.least != 0))
            .for_each(drop);
        let mut idle = self.idle.lock();
        idle.shelves
            .iter_mut()
            .for_each(|shelf| shelf.least = shelf.buffers.len());
        idle.is_period_running = idle.pages != 0;
        idle.is_period_running.then_some(IDLE_PERIOD)
    }
}

impl Drop for Trimmer {
    fn drop(&mut self) {
        self.caches
            .all
            .lock()
            .retain(|other| !Arc::ptr_eq(other, &self.idle));
    }
}

/// The buffers that a queue's requests have finished with, so that a steady load allocates and
/// clears nothing. Dropping it may sleep.
pub struct Cache(Pin<KBox<Worker<Trimmer>>>);

impl Cache {
    /// An empty cache in `store`.
    pub fn new(store: &Store) -> Result<Self> {
        let idle = Arc::pin_init(new_spinlock_irq!(Idle::default()), GFP_KERNEL)?;
        let trimmer = Trimmer {
            idle,
            caches: store.shrinker.cache().clone(),
        };
        // A reconnect needs this lock, and memory reclaim may be waiting for that reconnect.
        without_io(|| {
            trimmer
                .caches
                .all
                .lock()
                .push(trimmer.idle.clone(), GFP_KERNEL)
        })?;
        Worker::new(&store.queue, static_lock_class!(), trimmer).map(Self)
    }

    /// Gets `len` bytes from the cache, the allocator or else the reserve.
    ///
    /// It fails with `ENOBUFS` while another request has the reserve. Any context.
    pub fn take(&self, reserve: &Reserve, len: usize) -> Result<Bounce> {
        let Trimmer { idle, caches } = self.0.job();
        let cached = idle.lock().take(len.div_ceil(PAGE_SIZE));
        let mut bounce = cached.unwrap_or_else(|| Bounce {
            pages: Pages::default(),
            account: Some(caches.account.clone()),
        });
        if bounce.resize(len, &caches.account) {
            return Ok(bounce);
        }
        let whole = reserve
            .pages
            .lock()
            .take_if(|pages| pages.capacity() >= len);
        let mut pages = whole.ok_or_else(code::enobufs)?;
        // It allocates only to replace pages that the network has yet to let go of.
        if pages.resize(len, GFP_NOWAIT).is_err() {
            reserve.put(pages);
            return Err(code::enobufs());
        }
        Ok(Bounce {
            pages,
            account: None,
        })
    }

    /// Takes back pages that no key reaches any more. Any context.
    pub fn give(&self, reserve: &Reserve, mut bounce: Bounce) {
        let Some(account) = &bounce.account else {
            return reserve.put(core::mem::take(&mut bounce.pages));
        };
        // Half of the limit is kept from the caches, so that one queue's leave room for another's.
        if account.held.load(Relaxed) > account.limit / 2 {
            return;
        }
        let (mut idle, pages) = (self.0.job().idle.lock(), bounce.count());
        // Pages that find no room are freed.
        if idle
            .shelf(pages)
            .buffers
            .push(bounce, GFP_NOWAIT | __GFP_NOWARN)
            .is_ok()
        {
            idle.pages = idle.pages.saturating_add(pages);
        }
        if !core::mem::replace(&mut idle.is_period_running, true) {
            self.0.run_after(IDLE_PERIOD);
        }
    }
}
