// SPDX-License-Identifier: GPL-2.0

//! The implementation of [`pi_host::PathOps`] for one controller, and that path's worker.

use crate::{
    announce::announce,
    ffi::nvme::{
        Ctrl,
        Disk, //
    }, //
};
use kernel::{
    prelude::*,
    static_lock_class,
    sync::{
        atomic::{
            Atomic,
            Relaxed, //
        },
        Arc,
        Mutex, //
    },
    time::Delta, //
};
use kernel_ext::{
    compat::{
        new_spinlock_irq,
        SpinLockIrq, //
    },
    map::Map,
    task::now_ms,
    work::{
        Job,
        WorkQueue,
        Worker, //
    }, //
};
use pi_engine::admin::{
    ELBAS,
    MDTS_EXCLUDES_METADATA, //
};
use pi_host::{
    policy::Policy,
    reconcile,
    route::Constraints,
    scan,
    Action,
    ControllerSnapshot,
    NamespaceSnapshot,
    NoMemory,
    PathOps as _,
    PathState,
    Probe,
    Record, //
};

/// The page size of an MR and of the controller, whatever the CPU's `PAGE_SIZE` is.
pub(crate) const PAGE: usize = 4096;

/// Our paths to one subsystem.
pub(crate) type Subsystem = Mutex<KVec<Arc<Path>>>;

/// The job of a path's worker.
struct Reconcile(Arc<Path>);

impl Job for Reconcile {
    fn run(&self) -> Option<Delta> {
        reconcile::run(&*self.0).map(Delta::from_millis)
    }
}

/// One controller as a path to its subsystem: the state that `pi_host` works on. The rest of what
/// the module keeps for the controller is in the `Controller`, which owns the `Path`.
#[pin_data]
pub(crate) struct Path {
    pub(crate) ctrl: Ctrl,
    /// The N of `nvmeN`.
    pub(crate) instance: i32,
    pub(crate) subsystem: Arc<Subsystem>,
    /// Whether the path has ever seen a namespace with PI.
    pub(crate) has_seen_pi: Atomic<bool>,
    #[pin]
    policy: SpinLockIrq<Policy>,
    /// This field and the next three are those of the path's [`Constraints`]. Every request reads
    /// them, so they need no lock.
    is_strict: Atomic<bool>,
    has_engine: Atomic<bool>,
    accepts_stock_tags: Atomic<bool>,
    max_wire: Atomic<usize>,
    /// The limit that the core had for the controller on its last connection.
    max_hw_sectors: Atomic<u32>,
    #[pin]
    state: SpinLockIrq<PathState>,
    /// Each namespace's [`Record`], by NSID, as [`Record::to_bits`] packs it.
    #[pin]
    records: Map,
    /// The worker holds a reference to the path, and exists from [`Path::add_to_subsystem`] to
    /// [`Path::remove_from_subsystem`].
    #[pin]
    worker: SpinLockIrq<Option<Pin<KBox<Worker<Reconcile>>>>>,
}

impl Path {
    pub(crate) fn new(ctrl: Ctrl, subsystem: Arc<Subsystem>, policy: Policy) -> Result<Arc<Self>> {
        let path = pin_init!(Self {
            instance: ctrl.info().instance,
            ctrl,
            subsystem,
            has_seen_pi: Atomic::new(false),
            policy <- new_spinlock_irq!(policy),
            is_strict: Atomic::new(false),
            has_engine: Atomic::new(false),
            accepts_stock_tags: Atomic::new(false),
            max_wire: Atomic::new(0),
            max_hw_sectors: Atomic::new(0),
            state <- new_spinlock_irq!(PathState::default()),
            records <- Map::new(),
            worker <- new_spinlock_irq!(None),
        });
        Arc::pin_init(path, GFP_KERNEL)
    }

    /// Enters the path in its subsystem, and gives it a worker on `queue`.
    pub(crate) fn add_to_subsystem(this: &Arc<Self>, queue: &Arc<WorkQueue>) -> Result {
        let worker = Worker::new(queue, static_lock_class!(), Reconcile(this.clone()))?;
        this.subsystem.lock().push(this.clone(), GFP_KERNEL)?;
        *this.worker.lock() = Some(worker);
        Ok(())
    }

    /// Takes the path off its subsystem's list, has the other paths look at their namespaces again,
    /// and stops the worker. The list and the worker each hold a reference, so without this call
    /// the path would never be dropped.
    pub(crate) fn remove_from_subsystem(&self) {
        self.subsystem
            .lock()
            .retain(|path| path.instance != self.instance);
        scan::wake_others(self);
        let worker = self.worker.lock().take();
        drop(worker);
    }

    fn set_constraints(&self, constraints: Constraints) {
        self.is_strict.store(constraints.is_strict, Relaxed);
        self.has_engine.store(constraints.has_engine, Relaxed);
        self.accepts_stock_tags
            .store(constraints.accepts_stock_tags, Relaxed);
        self.max_wire.store(constraints.max_wire, Relaxed);
    }

    /// Takes note of a connect through a device that has, or lacks, integrity handover.
    pub(crate) fn connect(&self, has_handover: bool) -> Policy {
        let (paths, mut policy) = (self.subsystem.lock(), self.policy());
        policy.connect(
            has_handover,
            paths.iter().any(|path| path.policy().gives_profiles()),
        );
        *self.policy.lock() = policy;
        self.set_constraints(Constraints::new(&policy, self.constraints().max_wire));
        policy
    }

    /// Works out `max_wire` for a controller that has just been identified. Returns whether its
    /// `max_hw_sectors` has fallen, so that requests may have to be cut.
    pub(crate) fn read_limits(&self) -> bool {
        let info = self.ctrl.info();
        let max_wire = match self.controller().mdts_excludes_metadata {
            false => (info.max_hw_sectors as usize) << 9,
            true => (info.max_segments as usize)
                .saturating_add(1)
                .saturating_mul(PAGE),
        };
        self.set_constraints(Constraints::new(&self.policy(), max_wire));
        let before = self.max_hw_sectors.xchg(info.max_hw_sectors, Relaxed);
        // A disk under dm-multipath must keep its old limit (`keeps_limit`), but only as far as an
        // MR can map a request of that size. dm-multipath's longer requests are cut, but a
        // passthrough request is sent whole.
        let kept = before.min(info.max_segments.saturating_mul(PAGE as u32 >> 9));
        if kept > info.max_hw_sectors && self.keeps_limit() {
            self.max_hw_sectors.store(kept, Relaxed);
            self.ctrl.set_max_hw_sectors(kept);
        }
        before > info.max_hw_sectors
    }
}

impl pi_host::PathOps for Path {
    fn id(&self) -> i32 {
        self.instance
    }

    fn now(&self) -> i64 {
        now_ms()
    }

    fn policy(&self) -> Policy {
        *self.policy.lock()
    }

    #[inline]
    fn constraints(&self) -> Constraints {
        Constraints {
            has_engine: self.has_engine.load(Relaxed),
            is_strict: self.is_strict.load(Relaxed),
            accepts_stock_tags: self.accepts_stock_tags.load(Relaxed),
            max_wire: self.max_wire.load(Relaxed),
            ..Constraints::default()
        }
    }

    fn with_state<T>(&self, access: impl FnOnce(&mut PathState) -> T) -> T {
        access(&mut self.state.lock())
    }

    #[inline]
    fn record(&self, nsid: u32) -> Option<Record> {
        self.records.get(nsid).map(Record::from_bits)
    }

    fn records(&self) -> impl Iterator<Item = (u32, Record)> {
        self.records
            .iter()
            .map(|(nsid, bits)| (nsid, Record::from_bits(bits)))
    }

    fn update(&self, nsid: u32, change: impl Fn(Record) -> Record) -> Option<Record> {
        let old = self
            .records
            .update(nsid, |bits| change(Record::from_bits(bits)).to_bits());
        old.map(Record::from_bits)
    }

    fn insert(&self, nsid: u32, record: Record) -> Result<(), NoMemory> {
        self.records
            .insert(nsid, record.to_bits())
            .or(Err(NoMemory))
    }

    fn forget(&self, nsid: u32) {
        self.records.remove(nsid);
    }

    fn for_others(&self, mut visit: impl FnMut(&Self)) {
        let paths = self.subsystem.lock();
        paths
            .iter()
            .filter(|path| path.instance != self.instance)
            .for_each(|path| visit(path));
    }

    fn controller(&self) -> ControllerSnapshot {
        let info = self.ctrl.info();
        ControllerSnapshot {
            is_live: info.is_live,
            has_elbas: info.ctratt & ELBAS != 0,
            mdts_excludes_metadata: info.ctratt & MDTS_EXCLUDES_METADATA != 0,
            max_hw_sectors: info.max_hw_sectors,
        }
    }

    fn namespace(&self, nsid: u32) -> Option<NamespaceSnapshot> {
        self.ctrl
            .namespace(nsid)
            .as_ref()
            .map(NamespaceSnapshot::from)
    }

    fn between_scans<T>(&self, work: impl FnOnce() -> T) -> Option<T> {
        self.ctrl.between_scans(work)
    }

    fn probe(&self, probe: Probe) -> Option<u16> {
        self.ctrl.probe(probe)
    }

    fn act(&self, action: Action) {
        match action {
            Action::Wake => self.worker.lock().iter().for_each(|worker| worker.kick()),
            Action::Disable(nsid) => self.ctrl.disable_path(nsid),
            Action::Scan => self.ctrl.queue_scan(),
            Action::Limit { nsid, sectors } => self.ctrl.set_max_sectors(nsid, sectors),
            Action::Announce(nsid, record) => {
                if let Some(ns) = self.ctrl.namespace(nsid) {
                    let disk = Disk::new(ns.disk);
                    announce(self, &self.ctrl, nsid, record, &(&ns).into(), &disk);
                }
            }
            Action::Suspended(period) => pr_warn!(
                "nvme{}: this path keeps damaging data, so it is out of use for {} s\n",
                self.instance,
                period / 1000
            ),
            Action::Restored => pr_info!("nvme{}: this path is in use again\n", self.instance),
        }
    }
}
