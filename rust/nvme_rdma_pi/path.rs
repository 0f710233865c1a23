// SPDX-License-Identifier: GPL-2.0

//! A controller as one of the paths to its subsystem, with its record of each namespace.

use crate::{
    ffi::nvme::{
        Ctrl,
        Namespace, //
    },
    policy::Policy,
    record::{
        Flag,
        Record, //
    },
    route::Terms,
    suspension::Suspension,
    view::{
        Offer,
        View, //
    }, //
};
use kernel::{
    prelude::*,
    sync::{
        atomic::{
            Atomic,
            Relaxed, //
        },
        Arc,
        Mutex, //
    }, //
};
use kernel_ext::{
    compat::{
        new_spinlock_irq,
        SpinLockIrq, //
    },
    map::Map,
    task::now_ms, //
};
use pi_rules::Mode;
use pi_settings::Engine;
use t10pi::Format;

/// The longest that I/O waits for an Identify.
const HOLD_MS: i64 = 5000;
/// The most scans in a row that a path asks for. One is enough unless another path interferes.
pub(crate) const MAX_RESCANS: u8 = 3;
/// The bit of CTRATT which says that the largest transfer (MDTS) does not count metadata.
const MDTS_EXCLUDES_METADATA: u32 = 1 << 16;
/// The page of an MR, and of the controller.
pub(crate) const PAGE: usize = 4096;

/// Our paths to one subsystem.
pub(crate) type Subsystem = Mutex<KVec<Arc<Path>>>;

#[pin_data]
pub(crate) struct Path {
    pub(crate) ctrl: Ctrl,
    pub(crate) instance: i32,
    pub(crate) subsystem: Arc<Subsystem>,
    /// Whether it has ever seen a namespace with PI.
    pub(crate) has_seen_pi: Atomic<bool>,
    #[pin]
    policy: SpinLockIrq<Policy>,
    /// Copies of the policy's answers, for the I/O path.
    is_strict: bool,
    has_engine: Atomic<bool>,
    accepts_stock_tags: Atomic<bool>,
    /// The most bytes in a command on the present connection, metadata included.
    max_wire: Atomic<usize>,
    hold_until: Atomic<i64>,
    pub(crate) suspension: Suspension,
    #[pin]
    records: Map,
}

impl Path {
    pub(crate) fn new(ctrl: Ctrl, subsystem: Arc<Subsystem>, policy: Policy) -> Result<Arc<Self>> {
        let path = pin_init!(Self {
            instance: ctrl.info().instance,
            ctrl,
            subsystem,
            has_seen_pi: Atomic::new(false),
            is_strict: policy.mode() == Mode::Strict,
            policy <- new_spinlock_irq!(policy),
            has_engine: Atomic::new(false),
            accepts_stock_tags: Atomic::new(false),
            max_wire: Atomic::new(0),
            hold_until: Atomic::new(0),
            suspension: Suspension::new(),
            records <- Map::new(),
        });
        Arc::pin_init(path, GFP_KERNEL)
    }

    pub(crate) fn policy(&self) -> Policy {
        *self.policy.lock()
    }

    /// Takes note of a connect through a device that has, or lacks, integrity handover.
    pub(crate) fn connect(&self, has_handover: bool) -> Policy {
        let (paths, mut policy) = (self.subsystem.lock(), self.policy());
        policy.connect(
            has_handover,
            paths.iter().any(|it| it.policy().gives_profiles()),
        );
        *self.policy.lock() = policy;
        self.has_engine
            .store(policy.decision().0 != Engine::None, Relaxed);
        self.accepts_stock_tags
            .store(policy.accepts_stock_tags(), Relaxed);
        policy
    }

    /// Takes the limits of a controller that has just been identified.
    pub(crate) fn read_limits(&self) {
        let info = self.ctrl.info();
        let max_wire = match info.ctratt & MDTS_EXCLUDES_METADATA {
            0 => (info.max_hw_sectors as usize) << 9,
            _ => (info.max_segments as usize)
                .saturating_add(1)
                .saturating_mul(PAGE),
        };
        self.max_wire.store(max_wire, Relaxed);
    }

    #[inline]
    pub(crate) fn terms(&self) -> Terms {
        Terms {
            has_engine: self.has_engine.load(Relaxed),
            is_strict: self.is_strict,
            accepts_stock_tags: self.accepts_stock_tags.load(Relaxed),
            max_wire: self.max_wire.load(Relaxed),
        }
    }

    /// The limit of its own that a disk in that format needs, in sectors, or 0.
    pub(crate) fn max_sectors(&self, format: Format) -> u32 {
        let terms = self.terms();
        let bytes = terms.max_blocks(format).saturating_mul(format.block_size);
        let sectors = ((bytes & !(PAGE - 1)) >> 9) as u32;
        let is_needed = terms.sends_metadata(format) && sectors < self.ctrl.info().max_hw_sectors;
        if is_needed {
            sectors
        } else {
            0
        }
    }

    #[inline]
    pub(crate) fn record(&self, nsid: u32) -> Option<Record> {
        self.records.get(nsid).map(Record::from_bits)
    }

    pub(crate) fn records(&self) -> impl Iterator<Item = (u32, Record)> + '_ {
        self.records
            .iter()
            .map(|(nsid, bits)| (nsid, Record::from_bits(bits)))
    }

    /// It sleeps, and so does [`Path::forget`].
    pub(crate) fn insert(&self, nsid: u32, record: Record) -> Result {
        self.records.insert(nsid, record.to_bits())
    }

    pub(crate) fn forget(&self, nsid: u32) {
        self.records.remove(nsid);
    }

    /// Returns the record as it was.
    pub(crate) fn update(&self, nsid: u32, change: impl Fn(Record) -> Record) -> Option<Record> {
        let old = self
            .records
            .update(nsid, |bits| change(Record::from_bits(bits)).to_bits());
        old.map(Record::from_bits)
    }

    /// Has the namespace identified again, while its I/O waits. Any context.
    pub(crate) fn doubt(&self, nsid: u32) {
        if self.record(nsid).is_some_and(|it| !it.is(Flag::InDoubt)) {
            self.start_hold();
            self.update(nsid, |it| it.with(Flag::InDoubt, true));
            self.ctrl.queue_scan();
        }
    }

    /// Lets I/O wait for the records that are in doubt, or await their guard.
    pub(crate) fn start_hold(&self) {
        self.hold_until
            .store(now_ms().saturating_add(HOLD_MS), Relaxed);
    }

    #[inline]
    pub(crate) fn is_held(&self, record: Record) -> bool {
        (record.is(Flag::InDoubt) || record.is(Flag::AwaitsGuard))
            && now_ms() < self.hold_until.load(Relaxed)
    }

    /// Whether a `strict` rule keeps I/O off the namespace.
    pub(crate) fn is_blocked(&self, record: Record) -> bool {
        self.is_strict && !record.has_pi()
    }

    fn offer(&self, nsid: u32) -> Option<Offer> {
        let policy = self.policy();
        Some(Offer {
            report: self.record(nsid)?.report,
            has_engine: self.has_engine.load(Relaxed),
            is_strict: self.is_strict,
            wants_profile: policy.wants_profile(),
            gives_profiles: policy.gives_profiles(),
        })
    }

    /// Decides what the core should be shown. `paths` is the subsystem, locked.
    pub(crate) fn view(&self, paths: &[Arc<Self>], nsid: u32, ns: &Namespace) -> Option<View> {
        let others = paths.iter().filter(|it| it.instance != self.instance);
        let mut offers = others.filter_map(|it| it.offer(nsid));
        let view = self.offer(nsid)?.view(offers.clone(), ns);
        let has_peer = offers.any(|it| it.serves(true));
        self.update(nsid, |it| {
            it.with(Flag::HasStandIn, view.has_stand_in)
                .with(Flag::HasPeer, has_peer)
        });
        Some(view)
    }

    /// Whether the core has the namespace as this path would show it now.
    pub(crate) fn review(&self, paths: &[Arc<Self>], nsid: u32) -> bool {
        let ns = self.ctrl.namespace(nsid);
        ns.and_then(|ns| {
            let view = self.view(paths, nsid, &ns)?;
            if view.has_stand_in {
                self.ctrl.disable_path(nsid);
            }
            Some(view.is_in_force(&ns))
        })
        .unwrap_or(true)
    }

    /// Has the other paths scan again, if they would now show the core something else.
    pub(crate) fn notify_others(&self, nsid: u32) {
        let paths = self.subsystem.lock();
        for other in paths.iter().filter(|it| it.instance != self.instance) {
            if !other.review(&paths, nsid) {
                other.ctrl.queue_scan();
            }
        }
    }

    /// Takes it out of its subsystem, whose list would otherwise keep both alive.
    pub(crate) fn leave(&self) {
        self.subsystem
            .lock()
            .retain(|it| it.instance != self.instance);
        self.records()
            .for_each(|(nsid, _)| self.notify_others(nsid));
    }
}
