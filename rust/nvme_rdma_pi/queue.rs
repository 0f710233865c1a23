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
    /// With as much of its reserve as can be had, so that plain namespaces work regardless.
    BestEffort,
    /// With its reserve, or the queue is not made.
    Filled,
}

/// How many MRs a pool makes at once. An adapter overlaps commands, and each also costs CPU time.
const WORKERS: usize = 4;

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
            workers.push_within_capacity(Worker::new(work_queue, Ok(pool.clone()))?)?;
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
        match (&integrity, start) {
            (Some(pool), Integrity::Filled) => pool.fill()?,
            (Some(pool), Integrity::BestEffort) => pool.fill().unwrap_or_else(|_| pool.kick()),
            _ => {}
        }
        Ok(Self { plain, integrity })
    }

    fn pool(&self, kind: MrKind) -> Option<&Staffed<S>> {
        match kind {
            MrKind::Plain => Some(&self.plain),
            MrKind::Integrity => self.integrity.as_ref(),
        }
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

    /// See [`Pool::close`].
    pub(crate) fn close(&self) {
        self.plain.close();
        self.integrity.iter().for_each(|pool| pool.close());
    }
}
