// SPDX-License-Identifier: GPL-2.0

//! A model of the NVMe core and of a subsystem's ports, behind [`pi_host::PathOps`].

use crate::support;
use pi_host::policy::Policy;
use pi_host::route::Constraints;
use pi_host::*;
use std::cell::{Cell, RefCell};
use t10pi::{Format, Reply, Report};

pub const PATHS: usize = 3;
pub const NSIDS: [u32; 2] = [0, 1];
pub const MAX_WIRE: usize = 128 << 10;
/// The core gives a disk with larger blocks size 0, and blocks of 512 bytes.
const MAX_BLOCK: usize = 64 << 10;

/// SplitMix64. The generators of proptest are too slow for so many sequences.
pub struct Random(pub Cell<u64>);

impl Random {
    pub fn below(&self, limit: usize) -> usize {
        self.0.set(self.0.get().wrapping_add(0x9e37_79b9_7f4a_7c15));
        let mix = |n: u64, shift: u32, factor: u64| (n ^ (n >> shift)).wrapping_mul(factor);
        let mixed = mix(
            mix(self.0.get(), 30, 0xbf58_476d_1ce4_e5b9),
            27,
            0x94d0_49bb_1331_11eb,
        );
        (mixed >> 32) as usize % limit
    }

    pub fn pick<T: Copy>(&self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }

    pub fn one_in(&self, count: usize) -> bool {
        self.below(count) == 0
    }
}

/// What a path does to the data that crosses it.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Cable {
    #[default]
    Sound,
    /// It damages every transfer, in the same way.
    Stuck,
    /// It damages every other transfer, each in its own way.
    Noisy,
}

/// A port of the target, and the way to it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Port {
    /// The bytes of metadata, the PI type and the guard that it offers.
    pub metadata: (u8, u8, u16),
    /// The block size that it reports, if that is not the namespaces'.
    pub odd_shift: Option<u8>,
    /// Whether it checks no read, and refuses a damaged write with an internal error.
    pub is_spdk: bool,
    pub is_inaccessible: bool,
    pub fails_identify: bool,
    pub lacks_memory: bool,
    pub cable: Cable,
}

/// What the core has made of a namespace on one path.
#[derive(Clone, Copy, Default)]
pub struct Disk {
    pub block_size: u32,
    pub tuple_size: u8,
    pub max_dev_sectors: u32,
    pub has_capacity: bool,
    pub is_ready: bool,
}

pub struct Ctrl {
    pub policy: Policy,
    pub is_live: bool,
    pub disks: [Option<Disk>; 2],
    /// Whether the target has reported each namespace's format on this connection.
    pub is_confirmed: [bool; 2],
    pub records: [Option<u64>; 2],
    pub state: PathState,
    /// When its worker is due.
    pub worker: Option<i64>,
    /// The namespace that the running scan takes next, and when.
    pub scan: Option<(usize, i64)>,
    pub is_scan_queued: bool,
}

pub struct World {
    pub random: Random,
    pub now: Cell<i64>,
    /// Whether the core chooses among the paths. If not, dm-multipath does.
    pub is_native: bool,
    pub block_shift: Cell<u8>,
    pub ports: [Cell<Port>; PATHS],
    pub ctrls: [RefCell<Option<Ctrl>>; PATHS],
    /// The block size and the tuple size of each multipath disk.
    pub heads: [Cell<(u32, u8)>; 2],
    /// The block that is bad on the medium.
    pub rotten: Cell<Option<(u32, u64)>>,
    /// The scans that the workers have started.
    pub scans: Cell<usize>,
    pub suspensions: Cell<usize>,
}

#[derive(Clone, Copy)]
pub struct Link<'a>(pub &'a World, pub usize);

impl World {
    /// The paths that are connected, or reconnecting.
    pub fn links(&self) -> impl Iterator<Item = Link<'_>> {
        let all = (0..PATHS).filter(|&index| self.ctrls[index].borrow().is_some());
        all.map(|index| Link(self, index))
    }
}

impl Link<'_> {
    pub fn with<T>(&self, access: impl FnOnce(&mut Ctrl) -> T) -> T {
        access(self.0.ctrls[self.1].borrow_mut().as_mut().unwrap())
    }

    pub fn port(&self) -> Port {
        self.0.ports[self.1].get()
    }

    fn replies(&self) -> (Reply, Reply) {
        let (port, shift) = (self.port(), self.0.block_shift.get());
        let (size, pi_type, guard) = port.metadata;
        support::replies(port.odd_shift.unwrap_or(shift), size, pi_type, guard)
    }

    /// The format that the target really has on this port.
    pub fn true_format(&self) -> Option<Format> {
        let (first, second) = self.replies();
        Report::new(&first)?.with_guard_of(&second).format().ok()
    }

    pub fn disk(&self, nsid: u32) -> Option<Disk> {
        self.with(|ctrl| ctrl.disks[nsid as usize])
    }

    /// Whether the core's multipath would choose it. Under dm-multipath the core knows no ANA
    /// state.
    pub fn is_usable(&self, nsid: u32) -> bool {
        let is_ready = self.disk(nsid).is_some_and(|disk| disk.is_ready);
        is_ready
            && self.with(|ctrl| ctrl.is_live)
            && !(self.0.is_native && self.port().is_inaccessible)
    }

    pub fn queue_scan(&self) {
        let start = self.0.now.get() + 1;
        self.with(|ctrl| match ctrl.scan {
            _ if !ctrl.is_live => {}
            Some(_) => ctrl.is_scan_queued = true,
            None => ctrl.scan = Some((0, start)),
        });
    }

    fn describe(&self, nsid: u32, disk: Disk) -> NamespaceSnapshot {
        let mut others = self.0.links().filter(|other| other.1 != self.1);
        let (disk_block_size, disk_tuple_size) = match self.0.is_native {
            true => self.0.heads[nsid as usize].get(),
            false => (disk.block_size, disk.tuple_size),
        };
        NamespaceSnapshot {
            block_size: disk.block_size,
            disk_block_size,
            max_dev_sectors: disk.max_dev_sectors,
            path_tuple_size: disk.tuple_size,
            disk_tuple_size,
            disk_has_ref_tag: true,
            is_claimed: true,
            has_capacity: disk.has_capacity,
            has_foreign_path: false,
            is_usable: self.is_usable(nsid),
            has_other_path: others.any(|other| other.is_usable(nsid)),
            is_multipath: self.0.is_native,
            is_new: self.disk(nsid).is_none(),
            is_ready: disk.is_ready,
            is_shared: true,
            forbids_profile: false,
        }
    }

    /// Gives the driver a reply to Identify Namespace, and returns what the core is shown.
    pub fn identify(&self, nsid: u32) -> Option<view::View> {
        self.act(Action::Wake);
        let report = Report::new(&self.replies().0).filter(|_| !self.port().fails_identify)?;
        let target = if self.port().is_spdk {
            Target::Unknown
        } else {
            Target::OursAsStock
        };
        let ns = self.describe(nsid, self.disk(nsid).unwrap_or_default());
        self.with(|ctrl| ctrl.is_confirmed[nsid as usize] = true);
        let view = scan::identified(self, nsid, report, target, &ns);
        view.inspect_err(|_| scan::missed(self)).ok()
    }

    pub fn identify_guard(&self, nsid: u32) {
        scan::guard_identified(self, nsid, &self.replies().1);
    }

    /// Takes the running scan through one namespace.
    pub fn scan_step(&self, index: usize) {
        let nsid = NSIDS[index];
        if let Some(view) = self.identify(nsid) {
            self.identify_guard(nsid);
            let format = view.format.filter(|format| format.block_size <= MAX_BLOCK);
            let limit = self
                .true_format()
                .map_or(0, |format| self.max_sectors(format));
            let disk = Disk {
                block_size: format.map_or(512, |format| format.block_size as u32),
                tuple_size: view.tuple_size as u8,
                max_dev_sectors: self.disk(nsid).map_or(limit, |disk| disk.max_dev_sectors),
                has_capacity: format.is_some(),
                is_ready: true,
            };
            self.with(|ctrl| ctrl.disks[index] = Some(disk));
            self.0.heads[index].set((disk.block_size, disk.tuple_size));
        }
        let next = self.0.now.get() + self.0.random.pick(&[1, 1, 30]);
        self.with(|ctrl| {
            ctrl.scan = match index + 1 {
                index if index < NSIDS.len() => Some((index, next)),
                _ => std::mem::take(&mut ctrl.is_scan_queued).then_some((0, next)),
            }
        });
    }
}

impl PathOps for Link<'_> {
    fn id(&self) -> i32 {
        self.1 as i32
    }

    fn now(&self) -> i64 {
        self.0.now.get()
    }

    fn policy(&self) -> Policy {
        self.with(|ctrl| ctrl.policy)
    }

    fn constraints(&self) -> Constraints {
        Constraints::new(&self.policy(), MAX_WIRE)
    }

    fn with_state<T>(&self, access: impl FnOnce(&mut PathState) -> T) -> T {
        self.with(|ctrl| access(&mut ctrl.state))
    }

    fn record(&self, nsid: u32) -> Option<Record> {
        self.with(|ctrl| ctrl.records[nsid as usize])
            .map(Record::from_bits)
    }

    fn records(&self) -> impl Iterator<Item = (u32, Record)> {
        NSIDS
            .into_iter()
            .filter_map(|nsid| Some((nsid, self.record(nsid)?)))
    }

    fn update(&self, nsid: u32, change: impl Fn(Record) -> Record) -> Option<Record> {
        let old = self.record(nsid)?;
        let bits = change(old).to_bits();
        assert_eq!((Record::from_bits(bits), bits >> 63), (change(old), 0));
        self.with(|ctrl| ctrl.records[nsid as usize] = Some(bits));
        Some(old)
    }

    fn insert(&self, nsid: u32, record: Record) -> Result<(), NoMemory> {
        if self.port().lacks_memory {
            return Err(NoMemory);
        }
        self.with(|ctrl| ctrl.records[nsid as usize] = Some(record.to_bits()));
        Ok(())
    }

    fn forget(&self, nsid: u32) {
        self.with(|ctrl| ctrl.records[nsid as usize] = None);
    }

    fn for_others(&self, mut visit: impl FnMut(&Self)) {
        self.0
            .links()
            .filter(|other| other.1 != self.1)
            .for_each(|other| visit(&other));
    }

    fn controller(&self) -> ControllerSnapshot {
        ControllerSnapshot {
            is_live: self.with(|ctrl| ctrl.is_live),
            has_elbas: !self.port().is_spdk,
            mdts_excludes_metadata: false,
            max_hw_sectors: MAX_WIRE as u32 >> 9,
        }
    }

    fn namespace(&self, nsid: u32) -> Option<NamespaceSnapshot> {
        Some(self.describe(nsid, self.disk(nsid)?))
    }

    fn between_scans<T>(&self, work: impl FnOnce() -> T) -> Option<T> {
        self.with(|ctrl| ctrl.scan.is_none()).then(work)
    }

    fn probe(&self, probe: Probe) -> Option<u16> {
        crate::io::probe(*self, probe)
    }

    fn act(&self, action: Action) {
        let disk = |nsid: u32, change: &dyn Fn(&mut Disk)| {
            self.with(|ctrl| ctrl.disks[nsid as usize].iter_mut().for_each(change))
        };
        match action {
            Action::Wake => {
                let due = self.now() + self.0.random.pick(&[0, 0, 20]);
                self.with(|ctrl| ctrl.worker = Some(ctrl.worker.map_or(due, |old| old.min(due))));
            }
            Action::Disable(nsid) => disk(nsid, &|disk| disk.is_ready = false),
            Action::Scan => {
                self.0.scans.set(self.0.scans.get() + 1);
                self.queue_scan();
            }
            Action::Limit { nsid, sectors } => disk(nsid, &|disk| {
                let falls =
                    sectors != 0 && (disk.max_dev_sectors == 0 || sectors < disk.max_dev_sectors);
                assert!(
                    self.0.is_native || !falls,
                    "dm-multipath now sends requests that are over the limit"
                );
                disk.max_dev_sectors = sectors;
            }),
            Action::Suspended(_) => self.0.suspensions.set(self.0.suspensions.get() + 1),
            Action::Announce(..) | Action::Restored => {}
        }
    }
}
