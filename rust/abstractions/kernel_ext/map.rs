// SPDX-License-Identifier: GPL-2.0

//! A map of small numbers that can be read without a lock.
//!
//! C header: `include/linux/xarray.h`.
//!
//! # Examples
//!
//! ```
//! map.insert(7, 1)?;
//! map.update(7, |value| value | 2);
//! assert_eq!(map.get(7), Some(3));
//! ```

use crate::bindings;
use kernel::{
    bindings::xarray,
    error::to_result,
    prelude::*,
    types::Opaque, //
};

/// A map from `u32` to the low 63 bits of a `u64`. A method may be called in any context, unless it
/// says that it sleeps.
///
/// # Invariants
///
/// `raw` is an initialised XArray that holds only values, and is locked with interrupts off.
#[pin_data(PinnedDrop)]
pub struct Map {
    #[pin]
    raw: Opaque<xarray>,
}

// SAFETY: The XArray holds plain numbers, and is tied to no thread.
unsafe impl Send for Map {}
// SAFETY: The helpers read the XArray under RCU, and change it under its own lock.
unsafe impl Sync for Map {}

/// The low 63 bits of `value`. The top bit is cleared because the `rust_ext_xa_*()` helpers take a
/// negative number to mean no value.
fn to_helper(value: u64) -> i64 {
    value as i64 & i64::MAX
}

impl Map {
    /// An empty map.
    pub fn new() -> impl PinInit<Self> {
        pin_init!(Self {
            // INVARIANT: The helper makes an empty XArray with `XA_FLAGS_LOCK_IRQ`.
            // SAFETY: `xa` can be written, and is pinned from here on.
            raw <- Opaque::ffi_init(|xa| unsafe { bindings::rust_ext_xa_init(xa) }),
        })
    }

    /// The value of `key`.
    #[inline]
    pub fn get(&self, key: u32) -> Option<u64> {
        // SAFETY: The XArray is initialised and holds only values, by the invariants.
        u64::try_from(unsafe { bindings::rust_ext_xa_load(self.raw.get(), key) }).ok()
    }

    /// The keys and their values, in the order of the keys. The iterator may or may not see changes
    /// that are made meanwhile.
    pub fn iter(&self) -> impl Iterator<Item = (u32, u64)> + '_ {
        let from = |mut key| {
            // SAFETY: By the type invariants the XArray is initialised and holds only values, as
            // the helper assumes. `key` is a local variable that the helper may write to.
            let value = unsafe { bindings::rust_ext_xa_find(self.raw.get(), &mut key) };
            Some((key, u64::try_from(value).ok()?))
        };
        core::iter::successors(from(0), move |(key, _)| from(key.checked_add(1)?))
    }

    /// Sets the value of `key`. It sleeps, but does not wait for I/O.
    pub fn insert(&self, key: u32, value: u64) -> Result {
        // SAFETY: The XArray is initialised, and the helper stores a value with interrupts off.
        to_result(unsafe { bindings::rust_ext_xa_store(self.raw.get(), key, to_helper(value)) })
    }

    /// Forgets `key`. It sleeps.
    pub fn remove(&self, key: u32) {
        // SAFETY: By the type invariants the XArray is initialised, and the helper locks it with
        // interrupts off. Storing no value allocates nothing, and so cannot fail.
        unsafe { bindings::rust_ext_xa_store(self.raw.get(), key, -1) };
    }

    /// Replaces the value of `key`, if there is one, with the result of `change`, atomically.
    /// Returns the old value. `change` is called again if another thread changes the value
    /// meanwhile.
    pub fn update(&self, key: u32, change: impl Fn(u64) -> u64) -> Option<u64> {
        loop {
            let (xa, old) = (self.raw.get(), self.get(key)?);
            let (expected, new) = (to_helper(old), to_helper(change(old)));
            // SAFETY: By the type invariants the XArray is initialised. The helper upholds the
            // invariants, since it stores a value and holds the lock with interrupts off.
            if unsafe { bindings::rust_ext_xa_replace(xa, key, expected, new) } {
                return Some(old);
            }
        }
    }
}

#[pinned_drop]
impl PinnedDrop for Map {
    fn drop(self: Pin<&mut Self>) {
        // SAFETY: The XArray is initialised, and its values own nothing.
        unsafe { kernel::bindings::xa_destroy(self.raw.get()) };
    }
}
