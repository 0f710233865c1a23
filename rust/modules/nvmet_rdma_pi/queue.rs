// SPDX-License-Identifier: GPL-2.0

//! The MR pools of one queue, and what the queues of a device and of the module share.
//!
//! The RDMA core leaves an MR registered after a transfer, so an MR never moves to another queue.

use crate::{
    counters::Counters,
    ffi::nvmet::Connect,
    hosts::{
        Controller,
        ControllerRef,
        Hosts, //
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
    blocks::SegmentLimits,
    grant::{
        ControllerConfig,
        Grant, //
    }, //
};
use verbs::{
    device::Device,
    mr::{
        Mr,
        MrKind, //
    },
    pd::{
        Pd,
        PdFlags, //
    },
    rw::{
        PlainUse,
        Qp, //
    }, //
};

/// The bytes on the wire of the longest command that the driver invites: 1 MiB of 512-byte blocks,
/// each with the most metadata that the block layer knows.
const MAX_WIRE: usize = 2048 * (512 + 255);

/// The module's state, for the hooks and files that are given no pointer to it.
pub(crate) static TARGET: Global<Target> = Global::empty();

/// What all devices and queues share. It lives for as long as the module is loaded.
pub(crate) struct Target {
    /// Runs the workers that make and free MRs and bounce pages.
    pools: Arc<WorkQueue>,
    /// Destroys the MRs that queues leave behind. It is kept here because an [`Adapter`] is dropped
    /// with its last queue.
    disposal: Arc<Disposal<Mr>>,
    /// Starts the commands that have waited in a [`crate::wait_list::WaitList`].
    wait_list_wq: Arc<WorkQueue>,
    /// Runs `Transfer::finish_plan` for the commands that need more than one bio. Each may wait for
    /// as long as a volume is suspended, so no other work shares this workqueue.
    bio_wq: Arc<WorkQueue>,
    pub(crate) counters: Arc<Counters>,
    pub(crate) hosts: Pin<KBox<Hosts>>,
}

impl Target {
    pub(crate) fn new() -> Result<Self> {
        let pools = WorkQueue::new(c"nvmet_rdma_pi_pools")?;
        Ok(Self {
            disposal: Disposal::new(&pools)?,
            pools,
            wait_list_wq: WorkQueue::new(c"nvmet_rdma_pi_lines")?,
            bio_wq: WorkQueue::new(c"nvmet_rdma_pi_bios")?,
            counters: Arc::pin_init(Counters::new(), GFP_KERNEL)?,
            hosts: KBox::pin_init(Hosts::new(), GFP_KERNEL)?,
        })
    }
}

/// Makes the MRs of one [`Pool`].
struct MrSource {
    pd: Pd,
    kind: MrKind,
    /// The pages that each MR can map.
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

    /// The RDMA core leaves an MR registered, but gives a peer access through its key only on
    /// iWARP. On other devices an MR may therefore outlive its queue in the [`Disposal`].
    fn may_linger(&self) -> bool {
        !self.is_iwarp
    }

    fn report(&self, event: Event, _total: usize) {
        if let Event::Refused(error) = event {
            self.counters.refused(self.kind, error);
        }
    }
}

/// What the queues of one RDMA device share, which is the driver's `struct nvmet_rdma_pi_dev`.
/// Dropping an adapter waits for its workers. The PD is freed with its last MR.
pub(crate) struct Adapter {
    workers: Arc<Workers<MrSource>>,
    bounces: Store,
    pub(crate) wait_list_wq: Arc<WorkQueue>,
    bio_wq: Arc<WorkQueue>,
    pub(crate) pd: Pd,
    /// The bounce pages for when no others can be had. All hosts share them: a read overwrites
    /// every byte that it sends, so no host sees another's data.
    bounce_reserve: Arc<Reserve>,
    counters: Arc<Counters>,
}

impl Adapter {
    pub(crate) fn new(target: &Target, device: &Device) -> Result<Self> {
        Ok(Self {
            workers: Workers::new(&target.pools, &target.disposal)?,
            bounces: Store::new(c"nvmet_rdma_pi", &target.pools)?,
            wait_list_wq: target.wait_list_wq.clone(),
            bio_wq: target.bio_wq.clone(),
            bounce_reserve: Arc::pin_init(Reserve::new(), GFP_KERNEL)?,
            pd: Pd::new(device, PdFlags::NONE, c"nvmet_rdma", c"nvmet_rdma_pi")?,
            counters: target.counters.clone(),
        })
    }
}

/// The MRs and bounce pages of one NVMe queue, and the controller that the queue belongs to.
pub(crate) struct Queue {
    qp: Qp,
    /// How many commands the queue transfers at once.
    depth: usize,
    /// Whether DMA may go through swiotlb, which would take a slot for each short segment of a
    /// scatterlist, and so could run out.
    bounces_segments: bool,
    /// Which transfers the RDMA core uses a plain MR for.
    plain_use: PlainUse,
    plain: Pool<MrSource>,
    /// The plain MRs that the queue is sure to have, if it needs any.
    pub(crate) plain_reserve: usize,
    integrity: Pool<MrSource>,
    pub(crate) bounces: Cache,
    pub(crate) bounce_reserve: Arc<Reserve>,
    workers: Arc<Workers<MrSource>>,
    pub(crate) counters: Arc<Counters>,
    pub(crate) bio_wq: Arc<WorkQueue>,
    /// The Connect command sets this, if the port and the subsystem both have PI on.
    controller_ref: SetOnce<ControllerRef>,
}

impl Queue {
    /// Makes the pools of a queue that serves `depth` commands. The stock driver would make
    /// `contexts` MRs of each kind for the queue, which is enough for each command to be of the
    /// greatest size.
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

        // On iWARP and with `ib_core.force_mr`, even the data of the Connect command cannot be
        // received without a plain MR.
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
            bio_wq: adapter.bio_wq.clone(),
            controller_ref: SetOnce::new(),
        })
    }

    /// The queue's controller, once the queue has joined one whose port and subsystem have PI on.
    pub(crate) fn controller(&self) -> Option<&Arc<Controller>> {
        self.controller_ref
            .as_ref()
            .map(|controller_ref| &controller_ref.controller)
    }

    /// Enters the queue in its controller, and returns whether the controller has PI so far. A
    /// greeting may turn PI on later.
    pub(crate) fn join(&self, connect: &Connect<'_>) -> Result<bool> {
        let has_handover = self.qp.pd().device().has_integrity_handover();
        if let Some(controller_ref) = TARGET.get()?.hosts.join(connect, has_handover)? {
            self.controller_ref.populate(controller_ref);
        }
        Ok(self.grant() != Grant::None)
    }

    /// The current configuration of [`Queue::controller`].
    #[inline]
    pub(crate) fn config(&self) -> Option<ControllerConfig> {
        self.controller().map(|controller| controller.config())
    }

    /// How much PI the queue's controller has.
    pub(crate) fn grant(&self) -> Grant {
        self.config().map_or(Grant::None, |config| config.grant())
    }

    /// Notes that the queue's controller has been shut down or deleted, so the subsystem need not
    /// keep its settings for the host's return. Any context.
    pub(crate) fn mark_disconnected_for_good(&self) {
        self.controller()
            .inspect(|controller| controller.mark_disconnected(false));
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

    /// Returns how many plain MRs the RDMA core would use for a transfer of `pages` pages, and
    /// whether the RDMA core can do without them. `is_from_host` means an RDMA READ.
    pub(crate) fn plain_demand(&self, pages: usize, is_from_host: bool) -> (usize, bool) {
        let count = pages.div_ceil(self.pages_per_mr().max(1));
        match self.plain_use {
            PlainUse::Always => (count, false),
            PlainUse::Reads if is_from_host => (count, false),
            PlainUse::LongReads(short) if is_from_host && pages > short as usize => (count, true),
            _ => (0, true),
        }
    }

    /// The limits on a scatterlist that has gaps. No MR can map such a list, so the total is 0
    /// where the transfer would need an MR.
    pub(crate) fn segment_limits(&self, is_from_host: bool) -> SegmentLimits {
        let per_request = self.qp.segments_per_request(is_from_host) as usize;
        let total = match self.plain_use {
            _ if self.bounces_segments => 0,
            PlainUse::Always => 0,
            PlainUse::Reads if is_from_host => 0,
            PlainUse::LongReads(short) if is_from_host => short as usize,
            _ => usize::MAX,
        };
        // The send queue has room for at least `depth` work requests, so the transfer always fits.
        SegmentLimits {
            per_request,
            total: total.min(per_request.saturating_mul(self.depth)),
        }
    }

    /// Moves `count` MRs from the pool to the QP's list, where `rdma_rw_ctx_init()` and its like
    /// look for them. Returns false, and moves none, if the pool has too few.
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

    /// Moves up to `count` unused MRs from the QP's list back to the pool. Any context.
    pub(crate) fn take_back(&self, kind: MrKind, count: usize) {
        // With `PlainUse::LongReads` the RDMA core uses any MR on the list, even one that was lent
        // for another command, so `count` may not match what is there. Taking all of them back does
        // no harm, because on such a device a transfer can do without.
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
