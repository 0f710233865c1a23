// SPDX-License-Identifier: GPL-2.0

//! What the module keeps for one controller, from its creation to its deletion.

use crate::{
    adapter::PdRef,
    damage::DamageLog,
    ffi::{
        nvme::{
            Ctrl,
            Request, //
        },
        trace, //
    },
    host::Enders,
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
    wait::WaitRef, //
};
use mr_pool::Limits;
use pi_engine::Reserve;
use pi_host::{
    policy::Policy,
    route::Refusal,
    scan,
    Path as _, //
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

#[pin_data]
pub(crate) struct Controller {
    pub(crate) enders: Enders,
    pub(crate) path: Arc<Path>,
    pub(crate) status: Arc<Status>,
    #[pin]
    pub(crate) damage: DamageLog,
    /// It stays empty until a namespace or the device needs bounce pages.
    #[pin]
    pub(crate) bounce_reserve: Reserve,
    /// Limits the log lines about requests that are refused.
    refusals: RateLimit,
    is_eager: bool,
    /// These two change only while `queues` is locked.
    pub(crate) mr_reserve: Atomic<u32>,
    pub(crate) mr_idle_ms: Atomic<u32>,
    /// The queues that are open, and those that are kept for the next connection.
    #[pin]
    queues: Mutex<KVec<Arc<Queue>>>,
    /// Each pool has a clone of it.
    wait_ref: WaitRef,
}

impl Controller {
    pub(crate) fn new(
        ctrl: Ctrl,
        subsystem: Arc<Subsystem>,
        wait_ref: WaitRef,
        enders: Enders,
    ) -> Result<Arc<Self>> {
        let (shared, rule) = (&params::SHARED, params::PI_RULES.find(ctrl.nqn()));
        let policy = Policy::new(params::PI_ENABLE.get(), rule, shared.pi_engine.get());
        let path = Path::new(ctrl, subsystem, policy)?;
        let controller = try_pin_init!(Self {
            enders,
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

    pub(crate) fn state(&self) -> &'static CStr {
        match (
            self.path.terms().has_engine,
            self.path.has_seen_pi.load(Relaxed),
        ) {
            (false, _) => c"off",
            (true, false) => c"ready",
            (true, true) => c"active",
        }
    }

    /// Decides for a connection through `device`.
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

    /// Lets the connection go on to its I/O queues, or logs why not.
    pub(crate) fn admit(&self) -> Result {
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
            self.bounce_reserve.fill(self.path.terms().max_wire)?;
        }
        identify::renew(&self.path)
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

    /// Takes them all. One that is closed goes at once, and its MRs are destroyed outside the lock.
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

    pub(crate) fn close_queue(&self, queue: Arc<Queue>) {
        queue.pd_ref.adapter.workers.give_way();
        queue.clean(&self.bounce_reserve);
        if queue.shape.qid == 0 {
            // Another path may now be the last.
            scan::wake_others(&*self.path);
        }
        // Dropping the pools here lets the driver do so for all queues side by side.
        let is_last = self.is_eager || self.path.ctrl.info().is_deleting;
        self.drop_queues(|it| it.shape == queue.shape && (is_last || it.pd_ref.is_ending()));
    }

    /// The MRs of that kind in the I/O queues.
    pub(crate) fn total(&self, kind: MrKind) -> usize {
        let queues = self.queues.lock();
        let pools = queues
            .iter()
            .filter(|it| it.shape.qid != 0)
            .filter_map(|it| it.pool(kind));
        pools.map(|pool| pool.total()).sum()
    }

    /// Sets `mr_reserve` or `mr_idle_ms`, and applies both to every pool.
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
