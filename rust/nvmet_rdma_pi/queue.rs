// SPDX-License-Identifier: GPL-2.0

//! The MR pools of one queue, and what the queues of a device and of the module share.
//!
//! The RDMA core leaves an MR registered after a transfer, so an MR never moves to another queue.

use crate::{
    counters::Counters,
    ffi::nvmet::Connect,
    hosts::{
        Hosts,
        Link,
        Member, //
    },
    params::SHARED, //
};
use kernel::{
    page::PAGE_SIZE,
    prelude::*,
    sync::{
        Arc,
        SetOnce, //
    }, //
};
use kernel_ext::{
    global::Global,
    work::WorkQueue, //
};
use mr_pool::{
    Disposal,
    Event,
    Limits,
    Pool,
    Source, //
    Workers,
};
use pi_engine::{
    Cache,
    Reserve,
    Store, //
};
use pi_settings::Pools;
use pi_target::{
    blocks::Gathering,
    seat::{
        Grant,
        Seat, //
    }, //
};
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

/// The longest command that the driver invites: 1 MiB of 512-byte blocks, each with the most
/// metadata that the block layer knows.
const MAX_WIRE: usize = 2048 * (512 + 255);

pub(crate) static TARGET: Global<Target> = Global::empty();

pub(crate) struct Target {
    pools: Arc<WorkQueue>,
    /// An [`Adapter`] ends with its last queue, so the MRs that queues leave behind are kept here.
    disposal: Arc<Disposal<Mr>>,
    /// Starts the commands that have waited in a [`crate::line::Line`].
    lines: Arc<WorkQueue>,
    /// Runs the courses that need more than one bio. Each may wait for as long as a volume is
    /// suspended, so nothing else is queued behind them.
    courses: Arc<WorkQueue>,
    pub(crate) counters: Arc<Counters>,
    pub(crate) hosts: Pin<KBox<Hosts>>,
}

impl Target {
    pub(crate) fn new() -> Result<Self> {
        let pools = WorkQueue::new(c"nvmet_rdma_pi_pools")?;
        Ok(Self {
            disposal: Disposal::new(&pools)?,
            pools,
            lines: WorkQueue::new(c"nvmet_rdma_pi_lines")?,
            courses: WorkQueue::new(c"nvmet_rdma_pi_bios")?,
            counters: Arc::pin_init(Counters::new(), GFP_KERNEL)?,
            hosts: KBox::pin_init(Hosts::new(), GFP_KERNEL)?,
        })
    }
}

struct MrSource {
    pd: Pd,
    kind: MrKind,
    pages: u32,
    is_iwarp: bool,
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

    fn shares_device_with(&self, mr: &Mr) -> bool {
        mr.device().id() == self.pd.device().id()
    }

    fn is_essential(&self) -> bool {
        self.kind == MrKind::Plain
    }

    /// The RDMA core leaves an MR registered, but gives a peer access to it only on iWARP.
    fn may_linger(&self) -> bool {
        !self.is_iwarp
    }

    fn report(&self, event: Event, _total: usize) {
        if let Event::Refused(error) = event {
            self.counters.refused(self.kind, error);
        }
    }
}

/// One RDMA device. Dropping it waits for its workers. The PD goes with its last MR.
pub(crate) struct Adapter {
    workers: Arc<Workers<MrSource>>,
    bounces: Store,
    pub(crate) lines: Arc<WorkQueue>,
    courses: Arc<WorkQueue>,
    pub(crate) pd: Pd,
    /// Hosts share it. A read overwrites every byte that it sends, so none sees another's data.
    bounce_reserve: Arc<Reserve>,
    counters: Arc<Counters>,
}

impl Adapter {
    pub(crate) fn new(target: &Target, device: &Device) -> Result<Self> {
        Ok(Self {
            workers: Workers::new(&target.pools, &target.disposal)?,
            bounces: Store::new(c"nvmet_rdma_pi", &target.pools)?,
            lines: target.lines.clone(),
            courses: target.courses.clone(),
            bounce_reserve: Arc::pin_init(Reserve::new(), GFP_KERNEL)?,
            pd: Pd::new(device, 0, c"nvmet_rdma", c"nvmet_rdma_pi")?,
            counters: target.counters.clone(),
        })
    }
}

pub(crate) struct Queue {
    qp: Qp,
    /// The commands that it transfers at once.
    depth: usize,
    /// Whether swiotlb would take a slot of its own for each short segment, and so could run out.
    bounces_segments: bool,
    plain_use: PlainUse,
    plain: Pool<MrSource>,
    /// The plain MRs that the queue is sure to have, if it needs any.
    pub(crate) plain_reserve: usize,
    integrity: Pool<MrSource>,
    pub(crate) bounces: Cache,
    pub(crate) bounce_reserve: Arc<Reserve>,
    workers: Arc<Workers<MrSource>>,
    pub(crate) counters: Arc<Counters>,
    pub(crate) courses: Arc<WorkQueue>,
    /// It is set by the Connect command, if both PI switches are on.
    member: SetOnce<Member>,
}

impl Queue {
    /// The pools of a queue that serves `depth` commands, for which the stock driver would make
    /// `contexts` MRs of each kind. That is enough for each command to be of the greatest size.
    pub(crate) fn new(
        adapter: &Adapter,
        qp: Qp,
        depth: usize,
        contexts: usize,
        may_have_pi: bool,
    ) -> Result<Self> {
        adapter.workers.give_way();
        let mut for_one_command = contexts.div_ceil(depth.max(1));
        if may_have_pi {
            adapter.bounce_reserve.fill(MAX_WIRE)?;
            let pages_per_mr = qp.pages_per_mr().max(1) as usize;
            for_one_command = MAX_WIRE.div_ceil(PAGE_SIZE).div_ceil(pages_per_mr);
        }
        let (plain_use, is_eager) = (qp.plain_use()?, SHARED.mr_pools.get() == Pools::Eager);
        let reserve = if is_eager {
            contexts
        } else {
            SHARED.mr_reserve.get() as usize
        };
        let plain_reserve = reserve.max(for_one_command).min(contexts);
        let pool = |kind, depth, reserve| {
            let source = MrSource {
                pd: qp.pd().clone(),
                kind,
                pages: qp.pages_per_mr(),
                is_iwarp: qp.is_iwarp(),
                counters: adapter.counters.clone(),
            };
            let idle_ms = SHARED.mr_idle_ms.get();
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
        let device = qp.pd().device();
        Ok(Self {
            bounces_segments: device.may_bounce() || !device.is_coherent(),
            qp,
            depth,
            plain_use,
            plain,
            plain_reserve,
            integrity,
            bounces: Cache::new(&adapter.bounces)?,
            bounce_reserve: adapter.bounce_reserve.clone(),
            workers: adapter.workers.clone(),
            counters: adapter.counters.clone(),
            courses: adapter.courses.clone(),
            member: SetOnce::new(),
        })
    }

    pub(crate) fn link(&self) -> Option<&Arc<Link>> {
        self.member.as_ref().map(|member| &member.link)
    }

    /// Enters the queue in its controller, and returns whether that starts with PI.
    pub(crate) fn join(&self, connect: &Connect<'_>) -> Result<bool> {
        let has_handover = self.qp.pd().device().has_integrity_handover();
        if let Some(member) = TARGET.get()?.hosts.join(connect, has_handover)? {
            self.member.populate(member);
        }
        Ok(self.grant() != Grant::None)
    }

    #[inline]
    pub(crate) fn seat(&self) -> Option<Seat> {
        self.link().map(|link| link.seat())
    }

    pub(crate) fn grant(&self) -> Grant {
        self.seat().map_or(Grant::None, |seat| seat.grant())
    }

    /// Notes that its host will not come back for the same terms. Any context.
    pub(crate) fn part(&self) {
        self.link().inspect(|link| link.part(false));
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

    /// What the queue can do with a scatterlist that has gaps, which no MR can map.
    pub(crate) fn gathering(&self, is_from_host: bool) -> Gathering {
        let per_request = self.qp.segments_per_request(is_from_host) as usize;
        let total = match self.plain_use {
            _ if self.bounces_segments => 0,
            PlainUse::Always => 0,
            PlainUse::Reads if is_from_host => 0,
            PlainUse::LongReads(short) if is_from_host => short as usize,
            _ => usize::MAX,
        };
        // The send queue has room for at least `depth` work requests, so the transfer always fits.
        Gathering {
            per_request,
            total: total.min(per_request.saturating_mul(self.depth)),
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
