// SPDX-License-Identifier: GPL-2.0

//! A pool, as its queue sees it.

use crate::{
    inner::{
        Inner, //
        Source,
        State,
    }, //
    sizing::Limits,
    workers::Workers,
};
use core::mem;
use kernel::{
    prelude::*,
    sync::Arc, //
};

/// The MRs of one kind for one queue. A method may be called in any context, unless it says that
/// it sleeps.
///
/// Dropping the pool sleeps while its reserve is destroyed, and any other MRs that the
/// [`crate::Disposal`] does not take. It does not wait for a worker that is making one: that worker
/// may be stuck in memory reclaim, behind I/O that moves only once the queue's controller has
/// recovered. The worker destroys the late MR, and then drops the source.
pub struct Pool<S: Source> {
    inner: Arc<Inner<S>>,
    workers: Arc<Workers<S>>,
}

impl<S: Source> Pool<S> {
    /// An empty pool, which makes no MR until it is used. It sleeps.
    pub fn new(workers: &Arc<Workers<S>>, source: S, limits: Limits) -> Result<Self> {
        let inner = Arc::pin_init(Inner::new(source, limits), GFP_KERNEL)?;
        workers.join(inner.clone())?;
        let workers = workers.clone();
        Ok(Self { inner, workers })
    }

    fn update<T>(&self, change: impl FnOnce(&mut State<S::Mr>) -> T) -> T {
        let (result, needs_workers) = self.inner.update(change);
        if needs_workers {
            self.workers.wake();
        }
        result
    }

    /// Where its MRs come from.
    pub fn source(&self) -> &S {
        &self.inner.source
    }

    /// The MRs that are free or lent.
    pub fn total(&self) -> usize {
        self.inner.total()
    }

    /// Makes the reserve now, from the surplus of other pools if the device has no more. It sleeps.
    pub fn fill(&self) -> Result {
        self.workers.first(|| {
            while self.inner.update(|state| state.sizing.begin_reserve()).0 {
                let mut made = self.source().create();
                while made.as_ref().is_err_and(|&e| self.source().is_shortage(e))
                    && self.workers.reclaim(self.source())
                {
                    made = self.source().create();
                }
                self.inner.add(made)?;
            }
            Ok(())
        })
    }

    /// Has the workers make the reserve.
    pub fn warm(&self) {
        self.update(|state| state.sizing.want(0));
    }

    /// Changes the reserve and the idle time. See [`Sizing::tune`].
    pub fn tune(&self, reserve: usize, idle_ms: u32) {
        self.update(|state| state.sizing.tune(reserve, idle_ms));
    }

    /// Lends an MR if one is free. Either way, the pool grows if the load calls for it.
    pub fn take(&self) -> Option<S::Mr> {
        self.update(|state| state.sizing.lend().then(|| state.mrs.pop())?)
    }

    /// Takes back an MR that this pool lent, and that can be lent again.
    pub fn give(&self, mr: S::Mr) {
        self.update(|state| {
            state.sizing.returned();
            // Only a stranger's MR finds no room, and it cannot be destroyed in this context.
            mem::forget(state.mrs.push_within_capacity(mr));
        });
    }

    /// Takes back an MR whose key may still be valid. Only [`Pool::purge`] touches it again.
    pub fn give_dirty(&self, mr: S::Mr) {
        self.update(|state| {
            state.dirty = state.dirty.saturating_add(1);
            mem::forget(state.mrs.insert_within_capacity(0, mr));
        });
    }

    /// Hands each dirty MR to `destroy`, and forgets it.
    pub fn purge(&self, destroy: impl FnMut(S::Mr)) {
        let next = |state: &mut State<S::Mr>| {
            state.dirty = state.dirty.checked_sub(1)?;
            state.sizing.written_off();
            state.mrs.remove(0).ok()
        };
        core::iter::from_fn(|| self.update(next)).for_each(destroy);
    }
}

impl<S: Source> Drop for Pool<S> {
    fn drop(&mut self) {
        self.workers.leave(&self.inner);
        let ((mut mrs, keep), _) = self.inner.update(|state| {
            // The dirty MRs come first, and must be gone when this returns.
            let keep = mem::take(&mut state.sizing).floor().max(state.dirty);
            (mem::take(&mut state.mrs), keep)
        });
        if self.source().may_linger() {
            self.workers.disposal().take_surplus(&mut mrs, keep);
        }
    }
}
