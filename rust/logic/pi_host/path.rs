// SPDX-License-Identifier: GPL-2.0

//! One controller, as one of the paths to its subsystem. [`PathOps`] is this crate's only access to
//! the kernel.

use crate::{
    health::HealthMonitor,
    policy::Policy,
    record::Record,
    route::Constraints, //
};
use pi_engine::Command;
use t10pi::Format;

/// A copy of some fields of the NVMe core's `struct nvme_ctrl`. The module's own `Controller` is
/// something else: the queues and counters that the module keeps.
#[derive(Clone, Copy, Debug, Default)]
pub struct ControllerSnapshot {
    /// Whether the controller is `NVME_CTRL_LIVE`, so that it carries I/O and can be scanned.
    pub is_live: bool,
    /// Whether the controller claims extended LBA formats (ELBAS), without which the core assumes
    /// that every guard has 16 bits.
    pub has_elbas: bool,
    /// Whether the controller says that its largest transfer (MDTS) does not count metadata.
    pub mdts_excludes_metadata: bool,
    /// The longest request, in units of 512 bytes.
    pub max_hw_sectors: u32,
}

/// A copy of what the core has made of a namespace: of its `struct nvme_ns` on one path, and of the
/// disk that users see. With the core's multipath those are two disks, and otherwise one.
#[derive(Clone, Copy, Debug, Default)]
pub struct NamespaceSnapshot {
    /// The block size of the path.
    pub block_size: u32,
    /// The block size of the disk.
    pub disk_block_size: u32,
    /// The limit that [`Action::Limit`] has set, or 0.
    pub max_dev_sectors: u32,
    /// The size of a tuple in the integrity profile of the path, or 0.
    pub path_tuple_size: u8,
    /// The size of a tuple in the integrity profile of the disk, or 0.
    pub disk_tuple_size: u8,
    /// Whether the disk's profile has reference tags.
    pub disk_has_ref_tag: bool,
    /// Whether a file system or a stacked device holds the disk (`bd_holders`).
    pub is_claimed: bool,
    /// Whether the path's size is more than 0.
    pub has_capacity: bool,
    /// Whether the disk has a path of another transport.
    pub has_foreign_path: bool,
    /// Whether multipath, the core's or a stacked one, can use this path, as far as the core knows.
    pub is_usable: bool,
    /// Whether `is_usable` is true of another NVMe/RDMA path to the namespace.
    pub has_other_path: bool,
    /// Whether the core chooses among the disk's paths.
    pub is_multipath: bool,
    /// Whether a scan is still making the namespace, whose disk has yet to be added.
    pub is_new: bool,
    /// Whether a scan has enabled the path, and nothing has disabled it since (`NVME_NS_READY`).
    pub is_ready: bool,
    /// Whether other controllers can have the same namespace.
    pub is_shared: bool,
    /// Whether an integrity profile could crash this kernel. That is so if the core can move a read
    /// to a path without a profile, and the block layer would then check the read all the same.
    pub forbids_profile: bool,
}

impl NamespaceSnapshot {
    /// Whether the disk's limit on the size of a request must not fall, so that the driver cuts
    /// requests instead. dm-multipath keeps the limit that a path had when it took the path, and
    /// fails a request that is over the path's present limit.
    pub fn keeps_limit(&self) -> bool {
        self.is_claimed && !self.is_multipath
    }
}

/// A read whose data is dropped: only its status matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Probe {
    /// The namespace to read.
    pub nsid: u32,
    /// The first block to read.
    pub block: u64,
    /// The number of blocks less one, as the command holds it.
    pub last_block: u16,
    /// The command's control field, which has PRACT and the checks.
    pub control: u16,
    /// The size of the buffer, which must hold the blocks and any metadata that is transferred.
    pub len: usize,
}

impl Probe {
    /// The most bytes, with their metadata, that [`Probe::checked`] reads.
    pub const MAX_LEN: usize = 128 << 10;

    /// Parses `NSID BLOCK COUNT`, as written to the sysfs file `check_blocks`, into a read that has
    /// the guards checked, and the reference tags unless the format is Type 3. `format_of` gives
    /// the format of a namespace, which must have PI.
    pub fn checked(text: &str, format_of: impl FnOnce(u32) -> Option<Format>) -> Option<Self> {
        let mut words = text.split_ascii_whitespace();
        let (nsid, block) = (words.next()?.parse().ok()?, words.next()?.parse().ok()?);
        let count: u16 = words.next()?.parse().ok()?;
        let format = format_of(nsid).filter(|format| format.has_pi() && words.next().is_none())?;
        let ref_tag = if format.is_type3() {
            0
        } else {
            Command::CHECK_REF_TAG
        };
        Some(Self {
            nsid,
            block,
            last_block: count.checked_sub(1)?,
            control: Command::CHECK_GUARD | ref_tag,
            len: format
                .stride()
                .checked_mul(count.into())
                .filter(|&len| len <= Self::MAX_LEN)?,
        })
    }
}

/// Something that the driver is to do for a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    /// Have the path's worker call [`crate::reconcile::run`]. Any context.
    Wake,
    /// Keep the core's multipath from choosing the path to this NSID, until the next scan. Any
    /// context.
    Disable(u32),
    /// Have the core scan the controller's namespaces.
    Scan,
    /// Limit a namespace's requests, or with 0 sectors lift the limit. This waits for the
    /// namespace's I/O.
    Limit {
        /// The namespace.
        nsid: u32,
        /// The limit, in units of 512 bytes.
        sectors: u32,
    },
    /// Tell the log and udev how the namespace with this NSID is protected now.
    Announce(u32, Record),
    /// Tell the log that the path is out of use for so many milliseconds.
    Suspended(i64),
    /// Tell the log that the path is in use again.
    Restored,
}

/// What this crate keeps for a path, beside its records.
#[derive(Clone, Copy, Debug, Default)]
pub struct PathState {
    /// Whether the path damages data.
    pub health_monitor: HealthMonitor,
    /// Until this time, I/O waits if its record's `knowledge` is not `Known`. Afterwards such I/O
    /// fails over, or fails.
    pub(crate) hold_until: i64,
    /// When the worker last started a scan.
    pub(crate) last_scan: i64,
    /// Whether a scan has left out a namespace, because there was no memory for its record.
    pub(crate) has_missed: bool,
    /// The scans in a row that the worker has started because of `has_missed`.
    pub(crate) rescans: u8,
    /// The [`PathOps::id`] of another path that wants a cross-check, and the block that this path's
    /// worker is to read for it.
    pub(crate) cross_check_request: Option<(i32, crate::health::DamagedBlock)>,
}

/// There was no memory for a record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NoMemory;

/// What the driver provides for one controller. The module's `Path` implements this trait. A method
/// may be called in any context, unless it says that it sleeps.
pub trait PathOps {
    /// A number that no other path has at the same time.
    fn id(&self) -> i32;

    /// The time, which never goes back.
    fn now(&self) -> i64;

    /// The path's policy.
    fn policy(&self) -> Policy;

    /// The result of [`Constraints::new`] for the present connection. Every request calls this, so
    /// it takes no lock.
    fn constraints(&self) -> Constraints;

    /// Runs `access` under a lock. `access` calls no method of the path.
    fn with_state<T>(&self, access: impl FnOnce(&mut PathState) -> T) -> T;

    /// The record of a namespace. Every request calls this, so it takes no lock.
    fn record(&self, nsid: u32) -> Option<Record>;

    /// Every record, with its NSID. The iterator may or may not see changes that are made
    /// meanwhile.
    fn records(&self) -> impl Iterator<Item = (u32, Record)>;

    /// Changes a record atomically, if it exists, and returns the old record. `change` may be
    /// called more than once.
    fn update(&self, nsid: u32, change: impl Fn(Record) -> Record) -> Option<Record>;

    /// Adds or replaces a record. It sleeps.
    fn insert(&self, nsid: u32, record: Record) -> Result<(), NoMemory>;

    /// Removes a record. It sleeps.
    fn forget(&self, nsid: u32);

    /// Visits our other paths to the same subsystem, under a lock that they all share. It sleeps.
    fn for_others(&self, visit: impl FnMut(&Self));

    /// The controller, as it is now.
    fn controller(&self) -> ControllerSnapshot;

    /// A namespace that the core has finished making.
    fn namespace(&self, nsid: u32) -> Option<NamespaceSnapshot>;

    /// Runs `work` and keeps scans out meanwhile. Returns nothing if a scan is running or due.
    fn between_scans<T>(&self, work: impl FnOnce() -> T) -> Option<T>;

    /// Sends the read, and returns its NVMe status if it gets an answer. It sleeps.
    fn probe(&self, probe: Probe) -> Option<u16>;

    /// Carries out an action. It sleeps, unless the action says otherwise.
    fn act(&self, action: Action);

    /// Whether [`NamespaceSnapshot::keeps_limit`] is true of any disk of the path.
    fn keeps_limit(&self) -> bool {
        self.records()
            .any(|(nsid, _)| self.namespace(nsid).is_some_and(|ns| ns.keeps_limit()))
    }

    /// The `max_dev_sectors` that a disk in `format` needs, so that its requests fit a command
    /// together with their metadata. It is in units of 512 bytes, and 0 if the controller's
    /// `max_hw_sectors` is enough.
    fn max_sectors(&self, format: Format) -> u32 {
        let constraints = self.constraints();
        let wire = if constraints.sends_metadata(format) {
            format
        } else {
            Format::plain(format.block_size)
        };
        let bytes = constraints
            .max_blocks(wire)
            .saturating_mul(format.block_size);
        // A limit is a whole number of the controller's pages, of 8 sectors each.
        let sectors = (bytes >> 9) as u32 & !7;
        match sectors < self.controller().max_hw_sectors {
            true => sectors,
            false => 0,
        }
    }
}
