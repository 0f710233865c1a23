// SPDX-License-Identifier: GPL-2.0

//! State that a module owns and that its hooks reach through a static.
//!
//! # Examples
//!
//! ```
//! static STATE: Global<State> = Global::empty();
//!
//! // In `init`. The module keeps `published` as a field.
//! let published = STATE.publish(State::new()?)?;
//! ```

use core::{
    marker::PhantomData,
    ptr, //
};
use kernel::{
    prelude::*,
    sync::{
        atomic::{
            Acquire,
            Atomic,
            Release, //
        },
        Arc, //
    }, //
};

/// A slot for a value that the module publishes in `init`.
///
/// # Invariants
///
/// The pointer is null, or points to the value of a live [`Published`].
pub struct Global<T>(Atomic<*const T>, PhantomData<Arc<T>>);

/// Owns the value of a [`Global`], and empties the slot when it is dropped.
pub struct Published<T: 'static> {
    slot: &'static Global<T>,
    value: Arc<T>,
}

impl<T> Global<T> {
    /// An empty slot.
    pub const fn empty() -> Self {
        Self(Atomic::new(ptr::null()), PhantomData)
    }

    /// Puts `value` in the slot. The module keeps the result as a field.
    pub fn publish(&'static self, value: T) -> Result<Published<T>> {
        let published = Published {
            slot: self,
            value: Arc::new(value, GFP_KERNEL)?,
        };
        // INVARIANT: `published` clears the pointer before its value is freed.
        self.0.store(Arc::as_ptr(&published.value), Release);
        Ok(published)
    }

    /// The published value.
    ///
    /// # Safety
    ///
    /// The [`Published`] outlives the returned reference. That holds inside a hook, because the
    /// calling module keeps this one loaded.
    pub unsafe fn get(&self) -> Result<&T> {
        // SAFETY: By the type invariants the pointer is null or is to the value of a `Published`,
        // which by the safety requirements outlives the reference. The load pairs with the store in
        // `publish`, so the value is seen initialised.
        unsafe { self.0.load(Acquire).as_ref() }.ok_or(ENODEV)
    }
}

impl<T> Drop for Published<T> {
    fn drop(&mut self) {
        self.slot.0.store(ptr::null(), Release);
    }
}
