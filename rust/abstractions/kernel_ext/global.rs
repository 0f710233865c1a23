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
        rcu,
        Arc,
        ArcBorrow, //
    }, //
};

/// A slot for a value that the module publishes in `init`.
///
/// # Invariants
///
/// The pointer is null, or is from [`Arc::as_ptr`] on the value of a [`Published`]. The
/// [`Published`] keeps its reference until an RCU grace period after the pointer has left the slot.
pub struct Global<T>(Atomic<*const T>, PhantomData<Arc<T>>);

/// Owns the value of a [`Global`]. Dropping it empties the slot, and sleeps for an RCU grace
/// period.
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
        // INVARIANT: Dropping `published` clears the pointer, and then waits for a grace period.
        self.0.store(Arc::as_ptr(&published.value), Release);
        Ok(published)
    }

    /// The published value, or `ENODEV` if the slot is empty. It may be called in any context.
    pub fn get(&self) -> Result<Arc<T>> {
        let _guard = rcu::read_lock();
        let value = self.0.load(Acquire);
        if value.is_null() {
            return Err(ENODEV);
        }
        // SAFETY: By the type invariants `value` is from an `Arc` whose reference lasts at least
        // until `_guard` is dropped, and so outlasts the borrow. The load pairs with the store in
        // `publish`, so the value is seen initialised.
        Ok(unsafe { ArcBorrow::from_raw(value) }.into())
    }
}

impl<T> Drop for Published<T> {
    fn drop(&mut self) {
        self.slot.0.store(ptr::null(), Release);
        // SAFETY: `synchronize_rcu()` takes no argument, and only waits.
        unsafe { kernel::bindings::synchronize_rcu() };
    }
}
