// SPDX-License-Identifier: GPL-2.0

//! Bounce pages for a caller that cannot sleep.
//!
//! A request takes its pages from its queue's [`Cache`], or from the page allocator while the
//! device's [`Store`] is under its limit, or else from a [`Reserve`]. A cache sorts its buffers
//! into size classes, so that small requests do not keep the pages of large ones. `Trimmer` frees
//! the buffers that have been idle for a second, and a shrinker frees what memory reclaim asks for.
//!
//! The mutex `Caches::all` is taken before the spinlock of a cache's `IdleBuffers`.

use crate::{
    convert::Converter,
    layout::Layout, //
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
/// The number of size classes. Class N has the buffers of up to 2 to the power of N pages, and the
/// last class also has all larger buffers.
const SIZE_CLASSES: usize = 10;

/// The bounce pages of one request. The request returns them through [`Cache::give`].
///
/// The pages hold zeros, or what earlier requests with the same reserve left in them.
pub struct Bounce {
    /// The pages themselves.
    pub pages: Pages,
    /// The quota that the pages count against, or `None` if they are borrowed from a [`Reserve`].
    quota: Option<Arc<Quota>>,
}

impl Bounce {
    /// Returns a cursor at the start of the pages.
    #[inline]
    pub fn cursor(&mut self) -> Cursor<'_> {
        self.pages.runs().into()
    }

    /// Returns a converter that starts at the first block in the pages.
    #[inline]
    pub fn converter(&mut self, layout: Layout) -> Converter<'_> {
        Converter::new(layout, self.cursor())
    }

    /// Returns the number of pages that the buffer holds, in use or not.
    fn count(&self) -> usize {
        self.pages.capacity() / PAGE_SIZE
    }

    /// Makes the buffer `len` bytes long. Returns `false` if that needs pages which `quota` or the
    /// allocator refuses.
    fn resize(&mut self, len: usize, quota: &Quota) -> bool {
        let (before, needed) = (self.count(), len.div_ceil(PAGE_SIZE));
        let Some(missing @ 1..) = needed.checked_sub(before) else {
            return self.pages.resize(len, GFP_NOWAIT).is_ok();
        };
        // Charge for the missing pages first, so that concurrent requests cannot pass the limit
        // together. Any that were not allocated are refunded below.
        let is_allowed = quota
            .held
            .fetch_add(missing, Relaxed)
            .saturating_add(missing)
            <= quota.limit;
        let is_ready = is_allowed && self.pages.resize(len, GFP_NOWAIT).is_ok();
        quota
            .held
            .fetch_sub(needed.saturating_sub(self.count()), Relaxed);
        is_ready
    }
}

impl Drop for Bounce {
    fn drop(&mut self) {
        if let Some(quota) = &self.quota {
            quota.held.fetch_sub(self.count(), Relaxed);
        }
    }
}

/// Pages for one request of the greatest size, for when the allocator has none.
///
/// A request takes the whole reserve or nothing, since two requests that each had a part would wait
/// for each other. So one request at a time gets through without an allocation. The one exception
/// is a page that siw's socket still refers to, which is replaced, or else waited for.
#[pin_data]
pub struct Reserve {
    #[pin]
    pages: SpinLockIrq<Option<Pages>>,
}

impl Reserve {
    /// Makes a reserve that has no pages until [`Reserve::fill`] is called.
    pub fn new() -> impl PinInit<Self> {
        pin_init!(Self {
            pages <- new_spinlock_irq!(None),
        })
    }

    /// Allocates new pages unless the reserve holds at least `len` bytes. This function may sleep.
    pub fn fill(&self, len: usize) -> Result {
        if self.capacity() < len {
            self.put(without_io(|| Pages::new(len, GFP_KERNEL))?);
        }
        Ok(())
    }

    /// Returns the size of the reserve in bytes, or 0 while a request has borrowed the pages.
    pub fn capacity(&self) -> usize {
        self.pages.lock().as_ref().map_or(0, Pages::capacity)
    }

    /// Makes `pages` the reserve, unless [`Reserve::fill`] has put more pages there while `pages`
    /// were borrowed. The smaller set is freed outside the lock.
    fn put(&self, pages: Pages) {
        let mut held = self.pages.lock();
        let spare = match held
            .as_ref()
            .is_some_and(|held| held.capacity() > pages.capacity())
        {
            true => Some(pages),
            false => held.replace(pages),
        };
        drop(held);
        drop(spare);
    }
}

/// The number of pages that one device's requests and caches hold, and the limit on that number.
struct Quota {
    held: Atomic<usize>,
    limit: usize,
}

/// The idle buffers of one size class, with the most recently used last.
#[derive(Default)]
struct SizeClass {
    buffers: KVec<Bounce>,
    /// The smallest length of `buffers` in this [`IDLE_PERIOD`]. That many buffers have not been
    /// needed since the period began.
    fewest: usize,
}

/// The contents of one [`Cache`].
#[derive(Default)]
struct IdleBuffers {
    classes: [SizeClass; SIZE_CLASSES],
    /// The number of pages in all classes.
    pages: usize,
    /// Whether [`Trimmer`] is scheduled to run at the end of an [`IDLE_PERIOD`].
    is_period_running: bool,
}

impl IdleBuffers {
    /// Returns the class for buffers of `pages` pages.
    fn class(&mut self, pages: usize) -> &mut SizeClass {
        let index = pages
            .checked_next_power_of_two()
            .map_or(usize::BITS, usize::trailing_zeros);
        let [classes @ .., last] = &mut self.classes;
        classes.get_mut(index as usize).unwrap_or(last)
    }

    /// Takes the most recently used buffer from the class that suits a request for `pages` pages.
    fn take(&mut self, pages: usize) -> Option<Bounce> {
        let class = self.class(pages);
        let bounce = class.buffers.pop()?;
        class.fewest = class.fewest.min(class.buffers.len());
        self.pages = self.pages.saturating_sub(bounce.count());
        Some(bounce)
    }

    /// Takes the oldest buffer from the largest class for which `has_spare` is true.
    fn take_oldest(&mut self, has_spare: fn(&SizeClass) -> bool) -> Option<Bounce> {
        let class = self.classes.iter_mut().rfind(|class| has_spare(class))?;
        let bounce = class.buffers.remove(0).ok()?;
        class.fewest = class.fewest.saturating_sub(1);
        self.pages = self.pages.saturating_sub(bounce.count());
        Some(bounce)
    }
}

/// All the caches of one device, as the device's shrinker sees them.
#[pin_data]
struct Caches {
    quota: Arc<Quota>,
    #[pin]
    all: Mutex<KVec<Arc<SpinLockIrq<IdleBuffers>>>>,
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
                let Some(bounce) = idle.lock().take_oldest(|class| !class.buffers.is_empty())
                else {
                    break;
                };
                freed = freed.saturating_add(bounce.count());
            }
        }
        freed
    }
}

/// The limit on one device's bounce pages, and the shrinker that frees idle pages under memory
/// pressure. Reserves do not count against the limit. Dropping a store may sleep.
pub struct Store {
    shrinker: Shrinker<Caches>,
    queue: Arc<WorkQueue>,
}

impl Store {
    /// Makes a store whose limit is a sixteenth of the machine's memory, but at least 16 MiB and at
    /// most 1 GiB. The store's caches free their idle buffers on `queue`.
    pub fn new(name: &CStr, queue: &Arc<WorkQueue>) -> Result<Self> {
        let limit = (pages::total() / 16).clamp((16 << 20) / PAGE_SIZE, (1 << 30) / PAGE_SIZE);
        Self::with_limit(name, queue, limit)
    }

    /// Makes a store whose limit is `limit` pages.
    pub fn with_limit(name: &CStr, queue: &Arc<WorkQueue>, limit: usize) -> Result<Self> {
        let quota = Arc::new(
            Quota {
                held: Atomic::new(0),
                limit,
            },
            GFP_KERNEL,
        )?;
        let caches = Arc::pin_init(
            pin_init!(Caches { quota, all <- new_mutex!(KVec::new()) }),
            GFP_KERNEL,
        )?;
        Ok(Self {
            shrinker: Shrinker::new(name, caches)?,
            queue: queue.clone(),
        })
    }

    /// Returns the number of pages that the store's requests and caches hold.
    pub fn held(&self) -> usize {
        self.shrinker.cache().quota.held.load(Relaxed)
    }
}

/// The job that frees a cache's unneeded buffers after each [`IDLE_PERIOD`]. Dropping the job takes
/// the cache off the list in [`Caches`].
struct Trimmer {
    idle: Arc<SpinLockIrq<IdleBuffers>>,
    caches: Arc<Caches>,
}

impl Job for Trimmer {
    fn run(&self) -> Option<Delta> {
        core::iter::from_fn(|| self.idle.lock().take_oldest(|class| class.fewest != 0))
            .for_each(drop);
        let mut idle = self.idle.lock();
        idle.classes
            .iter_mut()
            .for_each(|class| class.fewest = class.buffers.len());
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

/// The buffers that a queue's requests have finished with, kept so that a steady load allocates and
/// clears nothing. Dropping a cache may sleep.
pub struct Cache(Pin<KBox<Worker<Trimmer>>>);

impl Cache {
    /// Makes an empty cache in `store`.
    pub fn new(store: &Store) -> Result<Self> {
        let idle = Arc::pin_init(new_spinlock_irq!(IdleBuffers::default()), GFP_KERNEL)?;
        let trimmer = Trimmer {
            idle,
            caches: store.shrinker.cache().clone(),
        };
        // A reconnect needs the lock `Caches::all`, and memory reclaim may be waiting for that
        // reconnect. So the allocation under the lock must not wait for I/O.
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
    /// Fails with `ENOBUFS` if the reserve is needed but another request has it. May be called in
    /// any context.
    pub fn take(&self, reserve: &Reserve, len: usize) -> Result<Bounce> {
        let Trimmer { idle, caches } = self.0.job();
        let cached = idle.lock().take(len.div_ceil(PAGE_SIZE));
        let mut bounce = cached.unwrap_or_else(|| Bounce {
            pages: Pages::default(),
            quota: Some(caches.quota.clone()),
        });
        if bounce.resize(len, &caches.quota) {
            return Ok(bounce);
        }
        let whole = reserve
            .pages
            .lock()
            .take_if(|pages| pages.capacity() >= len);
        let mut pages = whole.ok_or_else(code::enobufs)?;
        // The reserve is large enough, so `Pages::resize` allocates only to replace pages that the
        // network stack still refers to.
        if pages.resize(len, GFP_NOWAIT).is_err() {
            reserve.put(pages);
            return Err(code::enobufs());
        }
        Ok(Bounce { pages, quota: None })
    }

    /// Takes back `bounce`, whose pages no MR's key may reach any more. May be called in any
    /// context.
    pub fn give(&self, reserve: &Reserve, mut bounce: Bounce) {
        let Some(quota) = &bounce.quota else {
            return reserve.put(core::mem::take(&mut bounce.pages));
        };
        // Above half of the limit, free the pages instead of caching them, so that one queue's idle
        // buffers leave room for another queue's requests.
        if quota.held.load(Relaxed) > quota.limit / 2 {
            return;
        }
        let (mut idle, pages) = (self.0.job().idle.lock(), bounce.count());
        // If `push` cannot grow the list, it drops `bounce`, which frees the pages.
        if idle
            .class(pages)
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
