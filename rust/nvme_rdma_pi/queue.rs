// SPDX-License-Identifier: GPL-2.0

//! The pools of one queue, each with its workers.

use crate::pool::{
    Limits,
    Pool,
    Source, //
};
use core::ops::Deref;
use kernel::{
    prelude::*,
    static_lock_class,
    sync::Arc, //
};
use rdma::{
    mr::MrKind,
    work::{
        WorkQueue,
        Worker, //
    }, //
};

/// How a queue's integrity pool starts.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Integrity {
    /// There is none.
    Absent,
    /// Empty, until it is armed.
    Empty,
    /// With its reserve, or the queue is not made.
    Filled,
}

/// How many MRs a pool makes at once. An adapter overlaps commands, and each also costs CPU time.
const WORKERS: usize = 8;

type PoolWorker<S> = Pin<KBox<Worker<Arc<Pool<S>>>>>;

/// A pool and its workers.
struct Staffed<S: Source> {
    pool: Arc<Pool<S>>,
    workers: KVec<PoolWorker<S>>,
}

impl<S: Source> Staffed<S> {
    fn new(work_queue: &Arc<WorkQueue>, source: S, limits: Limits) -> Result<Self> {
        let pool = Arc::pin_init(Pool::new(source, limits), GFP_KERNEL)?;
        let mut workers = KVec::with_capacity(WORKERS, GFP_KERNEL)?;
        for _ in 0..WORKERS {
            workers.push_within_capacity(Worker::new(
                work_queue,
                static_lock_class!(),
                pool.clone(),
            )?)?;
        }
        Ok(Self { pool, workers })
    }

    fn kick(&self) {
        self.workers.iter().for_each(|worker| worker.kick());
    }
}

impl<S: Source> Deref for Staffed<S> {
    type Target = Pool<S>;

    fn deref(&self) -> &Pool<S> {
        &self.pool
    }
}

/// Dropping a queue waits for its workers.
pub(crate) struct Queue<S: Source> {
    plain: Staffed<S>,
    integrity: Option<Staffed<S>>,
}

impl<S: Source> Queue<S> {
    /// On failure, the MRs already made are destroyed.
    pub(crate) fn new(
        work_queue: &Arc<WorkQueue>,
        source: impl Fn(MrKind) -> S,
        limits: Limits,
        start: Integrity,
    ) -> Result<Self> {
        let pool = |kind| Staffed::new(work_queue, source(kind), limits);
        let plain = pool(MrKind::Plain)?;
        plain.fill()?;

        let integrity = (start != Integrity::Absent)
            .then(|| pool(MrKind::Integrity))
            .transpose()?;
        if let (Some(pool), Integrity::Filled) = (&integrity, start) {
            pool.fill()?;
        }
        Ok(Self { plain, integrity })
    }

    fn pool(&self, kind: MrKind) -> Option<&Staffed<S>> {
        match kind {
            MrKind::Plain => Some(&self.plain),
            MrKind::Integrity => self.integrity.as_ref(),
        }
    }

    fn pools(&self) -> impl Iterator<Item = &Staffed<S>> {
        [Some(&self.plain), self.integrity.as_ref()]
            .into_iter()
            .flatten()
    }

    /// Makes as much of the integrity reserve as can be had, unless the queue has started. Plain
    /// namespaces must work regardless, and the workers will keep trying for the rest.
    pub(crate) fn try_fill(&self) {
        if let Some(pool) = self.integrity.as_ref().filter(|pool| pool.is_starting()) {
            let _ = pool.fill();
        }
    }

    /// See [`Pool::start`].
    pub(crate) fn start(&self) {
        self.pools()
            .filter(|pool| pool.start())
            .for_each(Staffed::kick);
    }

    /// The MRs of that kind, free or lent.
    pub(crate) fn total(&self, kind: MrKind) -> usize {
        self.pool(kind).map_or(0, |pool| pool.total())
    }

    /// Has the integrity pool build its reserve, and keep it.
    pub(crate) fn arm(&self) {
        if let Some(pool) = self.pool(MrKind::Integrity).filter(|pool| pool.arm()) {
            pool.kick();
        }
    }

    /// See [`Pool::take`].
    pub(crate) fn take(&self, kind: MrKind) -> Result<S::Mr> {
        let pool = self.pool(kind).ok_or(EINVAL)?;
        let (mr, kick) = pool.take();
        if kick {
            pool.kick();
        }
        mr
    }

    /// See [`Pool::give`].
    pub(crate) fn give(&self, kind: MrKind, mr: S::Mr) {
        self.pool(kind).unwrap_or(&self.plain).give(mr);
    }

    /// See [`Pool::stop`].
    pub(crate) fn stop(&self) {
        self.pools().for_each(|pool| pool.stop());
    }

    /// Closes the pools, side by side on `helpers` if both have MRs. Returns whether that was all:
    /// see [`Pool::is_idle`].
    #[must_use]
    pub(crate) fn close(&self, helpers: &WorkQueue) -> bool {
        if let Some(integrity) = self.integrity.as_ref().filter(|pool| pool.total() != 0) {
            let (plain, integrity) = (self.plain.pool.clone(), integrity.pool.clone());
            helpers.for_each(2, move |index| {
                if index == 0 { &integrity } else { &plain }.close();
            });
        } else {
            self.pools().for_each(|pool| pool.close());
        }
        self.pools().all(|pool| pool.is_idle())
    }
}
