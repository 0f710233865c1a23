// SPDX-License-Identifier: GPL-2.0

//! A controller as the [`pi_host::Path`] for which that crate decides, and its worker.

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
    route::Terms,
    scan,
    Action,
    Controller,
    Namespace,
    NoMemory,
    Path as _,
    Probe,
    Record,
    State, //
};

/// The page of an MR, and of the controller.
pub(crate) const PAGE: usize = 4096;

/// Our paths to one subsystem.
pub(crate) type Subsystem = Mutex<KVec<Arc<Path>>>;

struct Reconcile(Arc<Path>);

impl Job for Reconcile {
    fn run(&self) -> Option<Delta> {
        reconcile::run(&*self.0).map(Delta::from_millis)
    }
}

#[pin_data]
pub(crate) struct Path {
    pub(crate) ctrl: Ctrl,
    pub(crate) instance: i32,
    pub(crate) subsystem: Arc<Subsystem>,
    /// Whether it has ever seen a namespace with PI.
    pub(crate) has_seen_pi: Atomic<bool>,
    #[pin]
    policy: SpinLockIrq<Policy>,
    /// The fields of its [`Terms`], which each request reads.
    is_strict: Atomic<bool>,
    has_engine: Atomic<bool>,
    accepts_stock_tags: Atomic<bool>,
    max_wire: Atomic<usize>,
    /// The limit that the core had for the controller on its last connection.
    max_hw_sectors: Atomic<u32>,
    #[pin]
    state: SpinLockIrq<State>,
    #[pin]
    records: Map,
    /// The worker keeps the path, and is there from [`Path::join`] to [`Path::leave`].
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
            state <- new_spinlock_irq!(State::default()),
            records <- Map::new(),
            worker <- new_spinlock_irq!(None),
        });
        Arc::pin_init(path, GFP_KERNEL)
    }

    /// Enters the path in its subsystem, and gives it a worker on `queue`.
    pub(crate) fn join(this: &Arc<Self>, queue: &Arc<WorkQueue>) -> Result {
        let worker = Worker::new(queue, static_lock_class!(), Reconcile(this.clone()))?;
        this.subsystem.lock().push(this.clone(), GFP_KERNEL)?;
        *this.worker.lock() = Some(worker);
        Ok(())
    }

    /// Undoes [`Path::join`], without which the path would never be dropped.
    pub(crate) fn leave(&self) {
        self.subsystem
            .lock()
            .retain(|path| path.instance != self.instance);
        scan::wake_others(self);
        let worker = self.worker.lock().take();
        drop(worker);
    }

    fn set_terms(&self, terms: Terms) {
        self.is_strict.store(terms.is_strict, Relaxed);
        self.has_engine.store(terms.has_engine, Relaxed);
        self.accepts_stock_tags
            .store(terms.accepts_stock_tags, Relaxed);
        self.max_wire.store(terms.max_wire, Relaxed);
    }

    /// Takes note of a connect through a device that has, or lacks, integrity handover.
    pub(crate) fn connect(&self, has_handover: bool) -> Policy {
        let (paths, mut policy) = (self.subsystem.lock(), self.policy());
        policy.connect(
            has_handover,
            paths.iter().any(|path| path.policy().gives_profiles()),
        );
        *self.policy.lock() = policy;
        self.set_terms(Terms::new(&policy, self.terms().max_wire));
        policy
    }

    /// Takes the limits of a controller that has just been identified. Returns whether they have
    /// fallen, so that requests may have to be cut.
    pub(crate) fn read_limits(&self) -> bool {
        let info = self.ctrl.info();
        let max_wire = match self.controller().mdts_excludes_metadata {
            false => (info.max_hw_sectors as usize) << 9,
            true => (info.max_segments as usize)
                .saturating_add(1)
                .saturating_mul(PAGE),
        };
        self.set_terms(Terms::new(&self.policy(), max_wire));
        let before = self.max_hw_sectors.xchg(info.max_hw_sectors, Relaxed);
        // The MRs must still be able to map a request of the old size, as a passthrough one is
        // sent.
        let kept = before.min(info.max_segments.saturating_mul(PAGE as u32 >> 9));
        if kept > info.max_hw_sectors && self.keeps_limit() {
            self.max_hw_sectors.store(kept, Relaxed);
            self.ctrl.set_max_hw_sectors(kept);
        }
        before > info.max_hw_sectors
    }
}

impl pi_host::Path for Path {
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
    fn terms(&self) -> Terms {
        Terms {
            has_engine: self.has_engine.load(Relaxed),
            is_strict: self.is_strict.load(Relaxed),
            accepts_stock_tags: self.accepts_stock_tags.load(Relaxed),
            max_wire: self.max_wire.load(Relaxed),
            ..Terms::default()
        }
    }

    fn with_state<T>(&self, access: impl FnOnce(&mut State) -> T) -> T {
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

    fn controller(&self) -> Controller {
        let info = self.ctrl.info();
        Controller {
            is_live: info.is_live,
            has_elbas: info.ctratt & ELBAS != 0,
            mdts_excludes_metadata: info.ctratt & MDTS_EXCLUDES_METADATA != 0,
            max_hw_sectors: info.max_hw_sectors,
        }
    }

    fn namespace(&self, nsid: u32) -> Option<Namespace> {
        self.ctrl.namespace(nsid).map(Namespace::from)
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
                    announce(self, nsid, record, &Disk::new(ns.disk));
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
