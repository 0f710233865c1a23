// SPDX-License-Identifier: GPL-2.0

//! What the module keeps for one controller, from its creation to its deletion.

use crate::{
    adapter::PdRef,
    damage::Finding,
    ffi::{
        nvme::{
            AdminQueue,
            Ctrl,
            Request, //
        },
        trace, //
    },
    identify,
    params,
    path::{
        Path,
        Subsystem, //
    },
    queue::{
        Queue,
        Shape, //
    },
    status::Status, //
};
use kernel::{
    prelude::*,
    sync::{
        atomic::{
            Atomic,
            Relaxed, //
        },
        new_mutex,
        Arc,
        Mutex, //
    }, //
};
use kernel_ext::{
    compat::code,
    log::RateLimit,
    task::without_io,
    wait::WaitRef,
    work::WorkQueue, //
};
use mr_pool::Limits;
use pi_engine::{
    DamageLog,
    Reserve, //
};
use pi_host::{
    policy::Policy,
    route::Refusal,
    scan,
    PathOps as _, //
};
use pi_settings::{
    Engine,
    Pools,
    ADMIN_RESERVE, //
};
use verbs::{
    device::Device,
    mr::MrKind, //
};

/// The workqueues that end requests.
#[derive(Clone)]
pub(crate) struct CompletionWorkqueues {
    /// Finishes long reads that must be checked or copied.
    pub(crate) reads: Arc<WorkQueue>,
    /// Reads the replies to Identify.
    pub(crate) replies: Arc<WorkQueue>,
}

/// The module's side of one `struct nvme_ctrl`, which the driver holds as a `struct
/// nvme_rdma_pi_ctrl`. The state that `pi_host` works on is in `path`.
#[pin_data]
pub(crate) struct Controller {
    pub(crate) completions: CompletionWorkqueues,
    pub(crate) path: Arc<Path>,
    pub(crate) status: Arc<Status>,
    #[pin]
    pub(crate) damage: DamageLog<Finding>,
    /// The bounce pages that keep I/O going when none can be allocated. The reserve stays empty
    /// until a namespace or the device needs bounce pages.
    #[pin]
    pub(crate) bounce_reserve: Reserve,
    /// Limits the log lines about requests that are refused.
    refusals: RateLimit,
    /// Whether `mr_pools` is `eager`: each pool is filled when its queue opens, and dropped when it
    /// closes.
    is_eager: bool,
    /// `mr_reserve` and `mr_idle_ms` are the sysfs files of those names. They change only while
    /// `queues` is locked.
    pub(crate) mr_reserve: Atomic<u32>,
    pub(crate) mr_idle_ms: Atomic<u32>,
    /// The queues that are open, and those that are kept for the next connection.
    #[pin]
    queues: Mutex<KVec<Arc<Queue>>>,
    /// Each pool's `MrSource` has a clone of this, and `Host::remove_controller` waits for them
    /// all.
    wait_ref: WaitRef,
}

impl Controller {
    pub(crate) fn new(
        ctrl: Ctrl,
        subsystem: Arc<Subsystem>,
        wait_ref: WaitRef,
        completions: CompletionWorkqueues,
    ) -> Result<Arc<Self>> {
        let (shared, rule) = (&params::SHARED, params::PI_RULES.find(ctrl.nqn()));
        let policy = Policy::new(params::PI_ENABLE.get(), rule, shared.pi_engine.get());
        let path = Path::new(ctrl, subsystem, policy)?;
        let controller = try_pin_init!(Self {
            completions,
            status: Arc::new(Status::new(path.instance), GFP_KERNEL)?,
            path,
            damage <- DamageLog::new(),
            bounce_reserve <- Reserve::new(),
            refusals: RateLimit::new(),
            is_eager: shared.mr_pools.get() == Pools::Eager,
            mr_reserve: Atomic::new(shared.mr_reserve.get()),
            mr_idle_ms: Atomic::new(shared.mr_idle_ms.get()),
            queues <- new_mutex!(KVec::new()),
            wait_ref,
        });
        Arc::pin_init(controller, GFP_KERNEL)
    }

    /// The word that the sysfs file `state` shows.
    pub(crate) fn state(&self) -> &'static CStr {
        match (
            self.path.constraints().has_engine,
            self.path.has_seen_pi.load(Relaxed),
        ) {
            (false, _) => c"off",
            (true, false) => c"ready",
            (true, true) => c"active",
        }
    }

    /// Chooses the engine for a connection through `device`, and returns the updated policy.
    pub(crate) fn connect(&self, device: &Device) -> Policy {
        let before = self.path.policy().decision().0;
        let policy = self.path.connect(device.has_integrity_handover());
        let (engine, reason) = policy.decision();
        trace::decision(self.path.instance, self.state(), reason.name());
        if (before, engine) == (Engine::Offload, Engine::Software) {
            pr_info!(
                "nvme{}: the RDMA device now in use has no integrity handover, so software \
                 protects the I/O\n",
                self.path.instance
            );
        }
        policy
    }

    /// Lets the connection go on to its I/O queues, or logs why not. This also reads the
    /// controller's limits, and the format of every namespace that the path knows.
    pub(crate) fn admit(&self, admin: &AdminQueue<'_>) -> Result {
        let (instance, ctrl) = (self.path.instance, &self.path.ctrl);
        if let Some(reason) = self.path.policy().refusal() {
            let (cause, cure) = reason.explain();
            pr_err!(
                "nvme{}: connect refused: pi_rules requires PI for {}, but {}; {} would allow it\n",
                instance,
                ctrl.nqn(),
                cause,
                cure
            );
            return Err(code::eopnotsupp());
        }
        let info = ctrl.info();
        self.drop_queues(|queue| queue.shape.qid >= info.queue_count);
        // A plain request needs bounce pages only if it is cut, or if swiotlb leaves gaps in it.
        let may_bounce = self
            .queues
            .lock()
            .iter()
            .any(|queue| queue.pd_ref.pd.device().may_bounce());
        if self.path.read_limits() || may_bounce {
            self.bounce_reserve.fill(self.path.constraints().max_wire)?;
        }
        identify::renew(&self.path, admin)
    }

    /// Logs why a request is not sent, and returns its error. Any context.
    pub(crate) fn refuse(&self, rq: &Request, refusal: Refusal) -> Error {
        if self.refusals.allows() {
            let (instance, disk, opcode) = (self.path.instance, rq.disk(), rq.info().opcode);
            pr_err!(
                "nvme{}: {}: command {:#04x} refused: {}\n",
                instance,
                disk.name(),
                opcode,
                refusal.explain()
            );
        }
        match refusal {
            Refusal::Strict => code::eilseq(),
            Refusal::UnknownFormat => code::enolink(),
            Refusal::Unsupported | Refusal::UnexpectedMetadata | Refusal::NoTuples => {
                code::eopnotsupp()
            }
            Refusal::Type3RefTag
            | Refusal::DataLength
            | Refusal::MetadataLength
            | Refusal::TooLong => EINVAL,
        }
    }

    /// The limits for the pools of a queue that has this `shape`.
    fn limits(&self, shape: Shape) -> Limits {
        let reserve = match shape.qid {
            _ if self.is_eager => u32::MAX,
            0 => ADMIN_RESERVE,
            _ => self.mr_reserve.load(Relaxed),
        };
        Limits {
            depth: shape.depth,
            reserve: reserve as usize,
            idle_ms: self.mr_idle_ms.load(Relaxed),
        }
    }

    /// Takes the first queue that `is_unwanted` picks off the list.
    pub(crate) fn take_queue(&self, is_unwanted: impl Fn(&Queue) -> bool) -> Option<Arc<Queue>> {
        let mut queues = self.queues.lock();
        let index = queues.iter().position(|queue| is_unwanted(queue))?;
        queues.remove(index).ok()
    }

    /// Takes every queue that `is_unwanted` picks off the list. A queue that is closed is dropped
    /// at once, and its MRs are destroyed outside the `queues` lock.
    fn drop_queues(&self, is_unwanted: impl Fn(&Queue) -> bool) {
        core::iter::from_fn(|| self.take_queue(&is_unwanted)).for_each(drop);
    }

    /// Finds the pools that the queue had on its last connection, or makes new ones.
    fn find_or_add_queue(&self, pd_ref: &PdRef, shape: Shape) -> Result<Arc<Queue>> {
        self.drop_queues(|queue| {
            // The admin queue comes first, and shows which device the controller is on now.
            let is_elsewhere = queue.pd_ref.pd != pd_ref.pd;
            match queue.shape.qid == shape.qid {
                true => is_elsewhere || queue.shape != shape,
                false => is_elsewhere && shape.qid == 0,
            }
        });
        let mut queues = self.queues.lock();
        if let Some(kept) = queues.iter().find(|queue| queue.shape == shape) {
            return Ok(kept.clone());
        }
        // Memory reclaim may be waiting for this connect.
        without_io(|| {
            let queue = Queue::new(
                pd_ref,
                shape,
                self.limits(shape),
                &self.status,
                &self.wait_ref,
            )?;
            queues.push(queue.clone(), GFP_KERNEL)?;
            Ok(queue)
        })
    }

    /// Gives a new connection's queue its pools, and makes the reserve of plain MRs.
    pub(crate) fn open_queue(&self, pd_ref: &PdRef, shape: Shape) -> Result<Arc<Queue>> {
        pd_ref.adapter.workers.give_way();
        let queue = self.find_or_add_queue(pd_ref, shape)?;
        // Software serves a request that finds no integrity MR, so those can come later.
        let pools = if self.is_eager { usize::MAX } else { 1 };
        let filled = queue.pools().take(pools).try_for_each(|pool| pool.fill());
        if let Err(error) = filled {
            self.drop_queues(|other| other.shape == shape);
            return Err(error);
        }
        Ok(queue)
    }

    /// Destroys the queue's dirty MRs. Its pools are kept for the next connection, unless they are
    /// eager, or the controller or the device is going away.
    pub(crate) fn close_queue(&self, queue: Arc<Queue>) {
        queue.pd_ref.adapter.workers.give_way();
        queue.clean(&self.bounce_reserve);
        if queue.shape.qid == 0 {
            // This path is going down, so a suspended path may be the last one left, and must serve
            // again.
            scan::wake_others(&*self.path);
        }
        // Dropping the pools here lets the driver do so for all queues side by side.
        let is_last = self.is_eager || self.path.ctrl.info().is_deleting;
        self.drop_queues(|listed| {
            listed.shape == queue.shape && (is_last || listed.pd_ref.is_device_being_removed())
        });
    }

    /// The number of MRs of this `kind` in the I/O queues.
    pub(crate) fn total(&self, kind: MrKind) -> usize {
        let queues = self.queues.lock();
        let pools = queues
            .iter()
            .filter(|queue| queue.shape.qid != 0)
            .filter_map(|queue| queue.pool(kind));
        pools.map(|pool| pool.total()).sum()
    }

    /// Stores `value` in `setting`, which is `mr_reserve` or `mr_idle_ms`, and applies both to
    /// every pool.
    pub(crate) fn tune(&self, setting: &Atomic<u32>, value: u32) {
        let queues = self.queues.lock();
        let is_warming = core::ptr::eq(setting, &self.mr_reserve) && value > setting.load(Relaxed);
        setting.store(value, Relaxed);
        for queue in queues.iter() {
            let limits = self.limits(queue.shape);
            queue
                .pools()
                .for_each(|pool| pool.tune(limits.reserve, limits.idle_ms));
            if is_warming && self.path.has_seen_pi.load(Relaxed) {
                queue.integrity.iter().for_each(|pool| pool.warm());
            }
        }
    }
}
