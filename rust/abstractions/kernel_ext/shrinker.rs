// SPDX-License-Identifier: GPL-2.0

//! Lets memory reclaim take back the pages of a cache.
//!
//! C header: `include/linux/shrinker.h`.
//!
//! # Examples
//!
//! ```
//! let shrinker = Shrinker::new(c"my_module", my_cache.clone())?;
//! ```

use core::ptr::NonNull;
use kernel::{
    bindings::{
        self,
        shrink_control,
        shrinker, //
    },
    prelude::*,
    sync::Arc, //
};

/// A cache of pages. Memory reclaim calls both methods, so they must neither allocate nor wait for
/// a thread that allocates.
pub trait Reclaim: Send + Sync + 'static {
    /// The number of pages that the cache could give up.
    fn count(&self) -> usize;

    /// Frees about `pages` pages, and returns how many were freed.
    fn free(&self, pages: usize) -> usize;
}

/// A cache that is registered with memory reclaim. Dropping the shrinker waits for any call that
/// reclaim is making to the cache.
///
/// # Invariants
///
/// `raw` is a registered shrinker that nothing else frees. Its private data points to `cache`'s
/// value.
pub struct Shrinker<T: Reclaim> {
    raw: NonNull<shrinker>,
    cache: Arc<T>,
}

// SAFETY: Any thread may free a shrinker, and `Arc<T>` is `Send`.
unsafe impl<T: Reclaim> Send for Shrinker<T> {}
// SAFETY: A shared reference reaches only `cache`, which is `Sync`.
unsafe impl<T: Reclaim> Sync for Shrinker<T> {}

impl<T: Reclaim> Shrinker<T> {
    /// Registers `cache` with memory reclaim, as the shrinker `name`.
    pub fn new(name: &CStr, cache: Arc<T>) -> Result<Self> {
        // SAFETY: The format takes one C string, which is copied.
        let raw = unsafe { bindings::shrinker_alloc(0, c"%s".as_char_ptr(), name.as_char_ptr()) };
        let raw = NonNull::new(raw).ok_or(ENOMEM)?;
        // SAFETY: Nothing else uses the shrinker until it is registered. The result keeps `cache`,
        // whose value does not move, until it has freed the shrinker.
        unsafe {
            let own = raw.as_ptr();
            (*own).count_objects = Some(Self::count);
            (*own).scan_objects = Some(Self::scan);
            (*own).private_data = Arc::as_ptr(&cache).cast_mut().cast();
            bindings::shrinker_register(own);
        }
        // INVARIANT: The shrinker has just been registered, with `cache` as its private data.
        Ok(Self { raw, cache })
    }

    /// The cache itself.
    pub fn cache(&self) -> &Arc<T> {
        &self.cache
    }

    /// The `count_objects` callback of `struct shrinker`.
    ///
    /// # Safety
    ///
    /// `raw` is the shrinker of a `Self` that has not finished dropping.
    unsafe extern "C" fn count(raw: *mut shrinker, _control: *mut shrink_control) -> c_ulong {
        // SAFETY: By the safety requirements the arguments are valid, and by the type invariants
        // `private_data` points to a live `T`.
        unsafe { &*(*raw).private_data.cast::<T>() }.count()
    }

    /// The `scan_objects` callback of `struct shrinker`.
    ///
    /// # Safety
    ///
    /// `raw` is the shrinker of a `Self` that has not finished dropping, and `control` is valid.
    unsafe extern "C" fn scan(raw: *mut shrinker, control: *mut shrink_control) -> c_ulong {
        // SAFETY: By the safety requirements the arguments are valid, and by the type invariants
        // `private_data` points to a live `T`.
        let (cache, pages) = unsafe { (&*(*raw).private_data.cast::<T>(), (*control).nr_to_scan) };
        match cache.free(pages) {
            // `c_ulong::MAX` is `SHRINK_STOP`, which tells reclaim not to ask again in this pass.
            0 => c_ulong::MAX,
            freed => freed,
        }
    }
}

impl<T: Reclaim> Drop for Shrinker<T> {
    fn drop(&mut self) {
        // SAFETY: By the type invariants the shrinker is registered, and is freed only here.
        unsafe { bindings::shrinker_free(self.raw.as_ptr()) };
    }
}
