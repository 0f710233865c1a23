// SPDX-License-Identifier: GPL-2.0

//! The MR pools of one queue, and what the queues of a device and of the module share.
//!
//! The RDMA core leaves an MR registered after a transfer, so an MR never moves to another queue.

use crate::counters::Counters;
use kernel::{
    prelude::*,
    sync::Arc, //
};
use kernel_ext::{
    global::Global,
    work::WorkQueue, //
};
use mr_pool::{
    Event,
    Limits,
    Pool,
    Source, //
    Workers,
};
use pi_engine::{
    Cache,
    Reserve, //
};
use pi_settings::Pools;
use verbs::{
    device::Device,
    mr::{
        Mr,
        MrKind, //
    },
    pd::Pd,
    rw::{
        PlainUse,
        Qp, //
    }, //
};

pi_settings::shared_params!(PARAMS);

/// The longest command that the driver invites with PI on: 128 KiB of blocks, and their tuples.
const MAX_WIRE: usize = 256 * 520;

pub(crate) static TARGET: Global<Target> = Global::empty();

pub(crate) struct Target {
    pools: Arc<WorkQueue>,
    pub(crate) counters: Arc<Counters>,
}

impl Target {
    pub(crate) fn new() -> Result<Self> {
        Ok(Self {
            pools: WorkQueue::new(c"nvmet_rdma_pi_pools")?,
            counters: Arc::new(Counters::new(), GFP_KERNEL)?,
        })
    }
}

struct MrSource {
    pd: Pd,
    kind: MrKind,
    pages: u32,
    counters: Arc<Counters>,
}

impl Source for MrSource {
    type Mr = Mr;

    fn create(&self) -> Result<Mr> {
        Mr::new(&self.pd, self.kind, self.pages)
    }

    fn is_shortage(&self, error: Error) -> bool {
        self.kind.is_shortage(error)
    }

    fn report(&self, event: Event, _total: usize) {
        if let Event::Refused(error) = event {
            self.counters.refused(self.kind, error);
        }
    }
}

/// One RDMA device. Dropping it waits for its workers, and then frees the PD.
pub(crate) struct Adapter {
    workers: Arc<Workers<MrSource>>,
    queue: Arc<WorkQueue>,
    pub(crate) pd: Pd,
    /// Hosts share it. A read overwrites every byte that it sends, so none sees another's data.
    bounce_reserve: Arc<Reserve>,
    counters: Arc<Counters>,
}

impl Adapter {
    pub(crate) fn new(target: &Target, device: &Device) -> Result<Self> {
        let bounce_reserve = Arc::pin_init(Reserve::new(), GFP_KERNEL)?;
        bounce_reserve.fill(MAX_WIRE)?;
        Ok(Self {
            workers: Workers::new(&target.pools)?,
            queue: target.pools.clone(),
            bounce_reserve,
            pd: Pd::new(device, 0, c"nvmet_rdma", c"nvmet_rdma_pi")?,
            counters: target.counters.clone(),
        })
    }
}

pub(crate) struct Queue {
    qp: Qp,
    plain_use: PlainUse,
    plain: Pool<MrSource>,
    /// The plain MRs that the queue is sure to have, if it needs any.
    pub(crate) plain_reserve: usize,
    integrity: Pool<MrSource>,
    pub(crate) bounces: Cache,
    pub(crate) bounce_reserve: Arc<Reserve>,
    workers: Arc<Workers<MrSource>>,
    pub(crate) counters: Arc<Counters>,
}

impl Queue {
    /// The pools of a queue that serves `depth` commands, for which the stock driver would make
    /// `contexts` MRs of each kind. That is enough for each command to be of the greatest size.
    pub(crate) fn new(adapter: &Adapter, qp: Qp, depth: usize, contexts: usize) -> Result<Self> {
        adapter.workers.give_way();
        let (plain_use, is_eager) = (qp.plain_use()?, PARAMS.mr_pools.get() == Pools::Eager);
        let reserve = if is_eager {
            contexts
        } else {
            PARAMS.mr_reserve.get() as usize
        };
        let plain_reserve = reserve.max(contexts.div_ceil(depth.max(1))).min(contexts);
        let pool = |kind, depth, reserve| {
            let source = MrSource {
                pd: qp.pd().clone(),
                kind,
                pages: qp.pages_per_mr(),
                counters: adapter.counters.clone(),
            };
            let idle_ms = PARAMS.mr_idle_ms.get();
            Pool::new(
                &adapter.workers,
                source,
                Limits {
                    depth,
                    reserve,
                    idle_ms,
                },
            )
        };
        let plain_depth = if plain_use == PlainUse::Never {
            0
        } else {
            contexts
        };
        let integrity_depth = match qp.has_integrity() {
            true if is_eager => contexts,
            true => depth,
            false => 0,
        };
        let plain = pool(MrKind::Plain, plain_depth, plain_reserve)?;
        let integrity = pool(MrKind::Integrity, integrity_depth, reserve)?;

        // On these devices even the Connect command cannot be received without an MR.
        if is_eager || matches!(plain_use, PlainUse::Reads | PlainUse::Always) {
            plain.fill()?;
        }
        if is_eager {
            integrity.fill()?;
        }
        Ok(Self {
            qp,
            plain_use,
            plain,
            plain_reserve,
            integrity,
            bounces: Cache::new(&adapter.queue)?,
            bounce_reserve: adapter.bounce_reserve.clone(),
            workers: adapter.workers.clone(),
            counters: adapter.counters.clone(),
        })
    }

    fn pool(&self, kind: MrKind) -> &Pool<MrSource> {
        match kind {
            MrKind::Plain => &self.plain,
            MrKind::Integrity => &self.integrity,
        }
    }

    pub(crate) fn pages_per_mr(&self) -> usize {
        self.plain.source().pages as usize
    }

    /// The plain MRs that the core would use for a transfer of that many pages, and whether it can
    /// do without them.
    pub(crate) fn plain_demand(&self, pages: usize, is_from_host: bool) -> (usize, bool) {
        let count = pages.div_ceil(self.pages_per_mr().max(1));
        match self.plain_use {
            PlainUse::Always => (count, false),
            PlainUse::Reads if is_from_host => (count, false),
            PlainUse::LongReads(short) if is_from_host && pages > short as usize => (count, true),
            _ => (0, true),
        }
    }

    /// Moves `count` MRs from the pool to where the core looks for them: all of them, or none.
    pub(crate) fn lend(&self, kind: MrKind, count: usize) -> bool {
        let pool = self.pool(kind);
        let lend_one = |_: &usize| {
            let lent = pool
                .take()
                .map(|mr| self.qp.lend(mr).map_err(|mr| pool.give(mr)));
            lent == Some(Ok(()))
        };
        let lent = (0..count).take_while(lend_one).count();
        if lent < count {
            self.take_back(kind, lent);
        }
        lent == count
    }

    /// Moves up to `count` unused MRs back to the pool. Any context.
    pub(crate) fn take_back(&self, kind: MrKind, count: usize) {
        // Where the core can do without plain MRs it also takes those that were lent to others,
        // so the counts do not add up. Taking one too many there does no harm.
        let count = match (kind, self.plain_use) {
            (MrKind::Plain, PlainUse::LongReads(_)) => usize::MAX,
            _ => count,
        };
        let unused = (0..count).map_while(|_| self.qp.take_back(kind));
        unused.for_each(|mr| self.pool(kind).give(mr));
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        self.workers.give_way();
    }
}
