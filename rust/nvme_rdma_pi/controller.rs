// SPDX-License-Identifier: GPL-2.0

//! What the module keeps for one controller, from its creation to its deletion.

use crate::{
    ffi::{
        trace,
        Release, //
    },
    io_queues::IoQueues,
    params,
    policy::{
        Decision,
        Policy,
        Refusal, //
    },
    pool::Limits,
    queue::Integrity,
    source::DeviceSource,
    status::{
        PoolId,
        Status, //
    },
    WorkQueues, //
};
use kernel::{
    fmt::{
        self,
        Write, //
    },
    prelude::*,
    sync::{
        atomic::{
            Atomic,
            Relaxed, //
        },
        new_mutex,
        Arc,
        Mutex, //
    },
    time::Instant, //
};
use rdma::{
    device::{
        Device,
        Pd, //
    },
    mr::{
        Mr,
        MrKind, //
    },
    work::WorkQueue, //
};

/// The longest that a request waits on a pool with no MR.
const MAX_PATIENCE_MS: u32 = 5000;

pub(crate) type Queue = crate::queue::Queue<DeviceSource>;

#[pin_data]
pub(crate) struct Controller {
    pub(crate) status: Arc<Status>,
    eager: bool,
    /// For an I/O queue, but for the depth.
    limits: Limits,
    work_queue: Arc<WorkQueue>,
    pub(crate) io_queues: IoQueues<DeviceSource, Release>,
    /// Whether it has offloaded a request, or seen a namespace that it would offload.
    active: Atomic<bool>,
    #[pin]
    policy: Mutex<Policy>,
    /// The disks that have had their warning, in order.
    #[pin]
    unprotected: Mutex<KVec<u64>>,
}

impl Controller {
    pub(crate) fn new(
        work_queues: &WorkQueues,
        instance: i32,
        nqn: &CStr,
        io_timeout_ms: u32,
    ) -> Result<Pin<KBox<Self>>> {
        let controller = try_pin_init!(Self {
            status: Arc::new(Status::new(instance), GFP_KERNEL)?,
            eager: params::MR_POOLS.is_eager(),
            limits: Limits {
                depth: 0,
                reserve: params::MR_RESERVE.get() as usize,
                idle_ms: params::MR_IDLE_MS.get(),
                patience_ms: MAX_PATIENCE_MS.min(io_timeout_ms / 4),
            },
            io_queues: IoQueues::new(work_queues)?,
            work_queue: work_queues.pools.clone(),
            active: Atomic::new(false),
            policy <- new_mutex!(Policy::new(params::PI_ENABLE.get(), params::PI_RULES.find(nqn))),
            unprotected <- new_mutex!(KVec::new()),
        });
        KBox::try_pin_init(controller, GFP_KERNEL)
    }

    fn decision(&self) -> Decision {
        self.policy.lock().decision()
    }

    fn state(&self) -> &'static CStr {
        match (self.decision().offload, self.active.load(Relaxed)) {
            (false, _) => c"off",
            (true, false) => c"ready",
            (true, true) => c"active",
        }
    }

    /// Whether to set this connection up with offload.
    pub(crate) fn connect(&self, device: &Device) -> bool {
        let offload = self.policy.lock().connect(device.has_integrity_handover());
        trace::decision(
            self.status.instance,
            self.state(),
            self.decision().reason.name(),
        );
        offload
    }

    /// Lets the connection go on to its I/O queues, or logs why not.
    pub(crate) fn admit(&self, pd: &Pd) -> Result {
        let policy = *self.policy.lock();
        let probe = || Mr::new(pd, MrKind::Integrity, 1).map(drop);
        let Err(refusal) = policy.admit(probe) else {
            return Ok(());
        };
        let refuse = |why| pr_err!("nvme{}: connect refused: {}\n", self.status.instance, why);
        let required = "pi_rules requires PI offload, but";
        match refusal {
            Refusal::OffloadLost => refuse(fmt!("the RDMA device no longer offers PI offload")),
            Refusal::Required(reason) => refuse(fmt!("{} {}", required, reason.explain())),
            Refusal::NoIntegrityMr(error) => refuse(fmt!(
                "{} the device gives no integrity MR ({:?})",
                required,
                error
            )),
        }
        Err(EOPNOTSUPP)
    }

    /// Arms the integrity pool of every queue, present and future. Any context.
    fn activate(&self) {
        if !self.active.load(Relaxed) && !self.active.xchg(true, Relaxed) {
            self.io_queues.arm();
        }
    }

    /// Takes note of a namespace with PI. A standby path learns of it only here, and its first
    /// I/O may be writeback that cannot wait for memory.
    pub(crate) fn scanned(&self, disk: &CStr, diskseq: u64) {
        let Decision { offload, reason } = self.decision();
        if offload {
            return self.activate();
        }

        let mut warned = self.unprotected.lock();
        let Err(place) = warned.binary_search(&diskseq) else {
            return;
        };
        // With no memory to note it, the next scan warns again.
        if warned.reserve(1, GFP_KERNEL).is_ok() {
            let _ = warned.insert_within_capacity(place, diskseq);
        }
        pr_warn!(
            "nvme{}: {} is formatted with PI but is served without offload, because {}; \
             protection now ends at the target\n",
            self.status.instance,
            disk,
            reason.explain()
        );
    }

    pub(crate) fn create_queue(
        &self,
        pd: &'static Pd,
        qid: u32,
        depth: usize,
        max_segments: u32,
    ) -> Result<Arc<Queue>> {
        let is_admin = qid == 0;
        let mut limits = Limits {
            depth,
            ..self.limits
        };
        // Keep-alives and the commands that recover a controller never wait for an MR.
        if is_admin || self.eager {
            limits.reserve = depth;
        }
        let integrity = match !is_admin && self.decision().offload {
            false => Integrity::Absent,
            true if self.eager => Integrity::Filled,
            true => Integrity::Empty,
        };
        let source = |kind| DeviceSource {
            pd,
            max_segments,
            pool: PoolId { qid, kind },
            status: self.status.clone(),
            epoch: Instant::now(),
        };
        let queue = Queue::new(&self.work_queue, source, limits, integrity)?;
        let queue = Arc::new(queue, GFP_KERNEL)?;
        if !is_admin {
            self.io_queues.add(queue.clone())?;
        }
        Ok(queue)
    }

    /// Lets the new I/O queues grow, now that each has its plain reserve.
    pub(crate) fn start_queues(&self) {
        // If the flag is set after this has read it, the arming job finds the queues.
        self.io_queues.start(self.active.load(Relaxed));
    }

    /// See [`crate::pool::Pool::take`].
    pub(crate) fn take(&self, queue: &Queue, kind: MrKind) -> Result<Mr<'static>> {
        if kind == MrKind::Integrity {
            self.activate();
        }
        queue.take(kind)
    }

    /// Writes the value of the sysfs file `pi/NAME`.
    pub(crate) fn show(&self, name: &CStr, out: &mut dyn Write) -> fmt::Result {
        let mrs = |kind| self.io_queues.total(kind) as u64;
        let number = match name.to_bytes() {
            b"state" => return out.write_fmt(fmt!("{}", self.state())),
            b"reason" => return out.write_fmt(fmt!("{}", self.decision().reason.name())),
            b"plain_mrs" => mrs(MrKind::Plain),
            b"integrity_mrs" => mrs(MrKind::Integrity),
            b"waits" => self.status.waits.load(Relaxed),
            b"alloc_failures" => self.status.alloc_failures.load(Relaxed),
            b"guard_errors" => self.status.guard_errors.load(Relaxed),
            b"reftag_errors" => self.status.reftag_errors.load(Relaxed),
            b"apptag_errors" => self.status.apptag_errors.load(Relaxed),
            _ => return Err(fmt::Error),
        };
        write!(out, "{number}")
    }
}
