// SPDX-License-Identifier: GPL-2.0

//! A pool, as its queue sees it.

use crate::{
    inner::{
        Inner,
        Source,
        State, //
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
/// [`crate::Disposal`] does not take. Dropping does not wait for a worker that is making an MR:
/// that worker may be stuck in memory reclaim, behind I/O that moves only once the queue's
/// controller has recovered. The worker destroys the late MR, and then drops the [`Source`].
pub struct Pool<S: Source> {
    inner: Arc<Inner<S>>,
    workers: Arc<Workers<S>>,
}

impl<S: Source> Pool<S> {
    /// An empty pool, which makes no MR until it is used. It sleeps.
    pub fn new(workers: &Arc<Workers<S>>, source: S, limits: Limits) -> Result<Self> {
        let inner = Arc::pin_init(Inner::new(source, limits), GFP_KERNEL)?;
        workers.add_pool(inner.clone())?;
        let workers = workers.clone();
        Ok(Self { inner, workers })
    }

    /// Calls `change` with the state locked, and wakes the workers if the pool then needs them
    /// sooner.
    fn update<T>(&self, change: impl FnOnce(&mut State<S::Mr>) -> T) -> T {
        let (result, needs_workers) = self.inner.update(change);
        if needs_workers {
            self.workers.wake();
        }
        result
    }

    /// The source that makes the pool's MRs.
    pub fn source(&self) -> &S {
        &self.inner.source
    }

    /// The number of MRs that are free or lent.
    pub fn total(&self) -> usize {
        self.inner.total()
    }

    /// Makes the MRs of the reserve in the calling thread, and so sleeps. If the device has no room
    /// for one, an MR of the disposal or of another pool's surplus is destroyed to make room.
    pub fn fill(&self) -> Result {
        self.workers.with_workers_paused(|| {
            while self.inner.update(|state| state.sizing.begin_reserve()).0 {
                let mut made = self.source().create();
                while made.as_ref().is_err_and(|&e| self.source().is_shortage(e))
                    && self.workers.make_room(self.source())
                {
                    made = self.source().create();
                }
                self.inner.add(made)?;
            }
            Ok(())
        })
    }

    /// Has the workers make the MRs of the reserve, and does not wait for them.
    pub fn warm(&self) {
        self.update(|state| state.sizing.raise_goal(0));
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
            // The push fails only for an MR that this pool did not lend. Such an MR is leaked,
            // since destroying it would sleep.
            mem::forget(state.mrs.push_within_capacity(mr));
        });
    }

    /// Takes back a *dirty* MR, whose key may still be valid. The MR is never lent again, and stays
    /// until [`Pool::purge`] is called or the pool is dropped.
    pub fn give_dirty(&self, mr: S::Mr) {
        self.update(|state| {
            state.dirty = state.dirty.saturating_add(1);
            mem::forget(state.mrs.insert_within_capacity(0, mr));
        });
    }

    /// Takes each dirty MR out of the pool, and hands it to `destroy`.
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
        self.workers.remove_pool(&self.inner);
        let ((mut mrs, keep), _) = self.inner.update(|state| {
            // The first `keep` MRs are destroyed before `drop` returns. They include the dirty
            // ones, which come first, because a peer may still be able to use those. The default
            // `Sizing` has a depth of 0, so a worker's late MR finds no room.
            let keep = mem::take(&mut state.sizing).floor().max(state.dirty);
            (mem::take(&mut state.mrs), keep)
        });
        if self.source().may_linger() {
            self.workers.disposal().take_surplus(&mut mrs, keep);
        }
    }
}
