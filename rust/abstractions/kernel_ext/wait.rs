// SPDX-License-Identifier: GPL-2.0

//! Lets a thread sleep until every holder of a reference has dropped it.
//!
//! # Examples
//!
//! ```
//! let (wait_ref, waiter) = WaitRef::new()?;
//! give_to_a_worker(wait_ref.clone());
//! drop(wait_ref);
//! waiter.wait();
//! ```

use kernel::{
    prelude::*,
    sync::{
        Arc,
        Completion, //
    }, //
};

/// Wakes the [`Waiter`] when the last [`WaitRef`] that shares this value is dropped.
struct CompleteOnDrop(Arc<Completion>);

impl Drop for CompleteOnDrop {
    fn drop(&mut self) {
        self.0.complete_all();
    }
}

/// Keeps a [`Waiter`] waiting for as long as it, or a clone of it, exists.
#[derive(Clone)]
pub struct WaitRef {
    _shared: Arc<CompleteOnDrop>,
}

/// Waits for a [`WaitRef`] and all of its clones.
pub struct Waiter(Arc<Completion>);

impl WaitRef {
    /// The first reference, with its waiter.
    pub fn new() -> Result<(Self, Waiter)> {
        let done = Arc::pin_init(Completion::new(), GFP_KERNEL)?;
        let _shared = Arc::new(CompleteOnDrop(done.clone()), GFP_KERNEL)?;
        Ok((Self { _shared }, Waiter(done)))
    }
}

impl Waiter {
    /// Sleeps until every reference has been dropped.
    pub fn wait(&self) {
        self.0.wait_for_completion();
    }
}
