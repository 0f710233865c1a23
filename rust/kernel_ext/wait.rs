// SPDX-License-Identifier: GPL-2.0

//! Waiting until others have finished with something.
//!
//! # Examples
//!
//! ```
//! let (ticket, waiter) = Ticket::new()?;
//! give_to_a_worker(ticket.clone());
//! drop(ticket);
//! waiter.wait();
//! ```

use kernel::{
    prelude::*,
    sync::{
        Arc,
        Completion, //
    }, //
};

struct CompleteOnDrop(Arc<Completion>);

impl Drop for CompleteOnDrop {
    fn drop(&mut self) {
        self.0.complete_all();
    }
}

/// Keeps a [`Waiter`] waiting for as long as it, or a clone of it, exists.
#[derive(Clone)]
pub struct Ticket {
    _shared: Arc<CompleteOnDrop>,
}

/// Waits for a [`Ticket`] and all of its clones.
pub struct Waiter(Arc<Completion>);

impl Ticket {
    /// The first ticket, with its waiter.
    pub fn new() -> Result<(Self, Waiter)> {
        let done = Arc::pin_init(Completion::new(), GFP_KERNEL)?;
        let _shared = Arc::new(CompleteOnDrop(done.clone()), GFP_KERNEL)?;
        Ok((Self { _shared }, Waiter(done)))
    }
}

impl Waiter {
    /// Sleeps until every ticket has been dropped.
    pub fn wait(&self) {
        self.0.wait_for_completion();
    }
}
