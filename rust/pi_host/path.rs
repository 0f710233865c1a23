// SPDX-License-Identifier: GPL-2.0

//! One controller, as one of the paths to its subsystem. [`Path`] is this crate's only way out.

use crate::{
    health::Conduct,
    policy::Policy,
    record::Record,
    route::Terms, //
};
use pi_engine::Command;
use t10pi::Format;

/// What the NVMe core says of a controller.
#[derive(Clone, Copy, Debug, Default)]
pub struct Controller {
    /// Whether it carries I/O, and can be scanned.
    pub is_live: bool,
    /// Whether it claims extended LBA formats, without which the core takes a guard for 16 bits.
    pub has_elbas: bool,
    /// Whether it says that its largest transfer (MDTS) does not count metadata.
    pub mdts_excludes_metadata: bool,
    /// The longest request, in units of 512 bytes.
    pub max_hw_sectors: u32,
}

/// What the core has made of a namespace, on one path and on the disk that users see.
#[derive(Clone, Copy, Debug, Default)]
pub struct Namespace {
    /// The block size of the path.
    pub block_size: u32,
    /// The block size of the disk.
    pub disk_block_size: u32,
    /// The limit that [`Action::Limit`] has set, or 0.
    pub max_dev_sectors: u32,
    /// The size of a tuple in the integrity profile of the path, or 0.
    pub path_tuple_size: u8,
    /// The same for the disk.
    pub disk_tuple_size: u8,
    /// Whether the disk's profile has reference tags.
    pub disk_has_ref_tag: bool,
    /// Whether a file system or a stacked device has the disk.
    pub is_claimed: bool,
    /// Whether the path's size is more than 0.
    pub has_capacity: bool,
    /// Whether the disk has a path of another transport.
    pub has_foreign_path: bool,
    /// Whether multipath, the core's or a stacked one, can use this path, as far as the core knows.
    pub is_usable: bool,
    /// Whether that holds for another path of ours.
    pub has_other_path: bool,
    /// Whether the core chooses among the disk's paths.
    pub is_multipath: bool,
    /// Whether the scan is still making it.
    pub is_new: bool,
    /// Whether a scan has enabled the path, and nothing has disabled it since.
    pub is_ready: bool,
    /// Whether other controllers can have the same namespace.
    pub is_shared: bool,
}

impl Namespace {
    /// Whether its limit on the size of a request must not fall, so that the driver cuts requests
    /// instead. dm-multipath keeps the limit that a path had when it took it, and fails a request
    /// that is over the path's.
    pub fn keeps_limit(&self) -> bool {
        self.is_claimed && !self.is_multipath
    }
}

/// A read whose data is dropped, and which only asks whether the path can do that.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Probe {
    /// Its namespace.
    pub nsid: u32,
    /// Its first block.
    pub block: u64,
    /// The number of its blocks less one.
    pub last_block: u16,
    /// The control field of its command.
    pub control: u16,
    /// The bytes that it reads.
    pub len: usize,
}

impl Probe {
    /// The most bytes, with their metadata, that [`Probe::checked`] reads.
    pub const MAX_LEN: usize = 128 << 10;

    /// The read with every check on that `NSID BLOCK COUNT` in the file `check_blocks` asks for.
    /// `format_of` gives the format of a namespace, which must have PI.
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
    /// Limit a namespace's requests, or with 0 sectors lift the limit. It waits for its I/O.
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
pub struct State {
    /// Whether the path damages data.
    pub conduct: Conduct,
    /// Until this time, I/O waits for the records whose format is not known.
    pub(crate) hold_until: i64,
    /// When the worker last started a scan.
    pub(crate) last_scan: i64,
    /// Whether a scan has left out a namespace, because there was no memory for its record.
    pub(crate) has_missed: bool,
    /// The scans in a row that the worker has started for that reason.
    pub(crate) rescans: u8,
    /// Another path, and the read with which this one is to show whether it does better.
    pub(crate) summons: Option<(i32, crate::health::Case)>,
}

/// There was no memory for a record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NoMemory;

/// What the driver provides for one controller. A method may be called in any context, unless it
/// says that it sleeps.
pub trait Path {
    /// A number that no other path has at the same time.
    fn id(&self) -> i32;

    /// The time, which never goes back.
    fn now(&self) -> i64;

    /// The path's policy.
    fn policy(&self) -> Policy;

    /// [`Terms::new`] for the present connection. Each request asks, so it takes no lock.
    fn terms(&self) -> Terms;

    /// Runs `access` under a lock. `access` calls no method of the path.
    fn with_state<T>(&self, access: impl FnOnce(&mut State) -> T) -> T;

    /// The record of a namespace. Each request asks, so it takes no lock.
    fn record(&self, nsid: u32) -> Option<Record>;

    /// Every record. It may or may not see changes that are made meanwhile.
    fn records(&self) -> impl Iterator<Item = (u32, Record)>;

    /// Changes a record atomically, if it exists, and returns what it was.
    fn update(&self, nsid: u32, change: impl Fn(Record) -> Record) -> Option<Record>;

    /// Adds or replaces a record. It sleeps.
    fn insert(&self, nsid: u32, record: Record) -> Result<(), NoMemory>;

    /// Removes a record. It sleeps.
    fn forget(&self, nsid: u32);

    /// Visits our other paths to the same subsystem, under a lock that they all share. It sleeps.
    fn for_others(&self, visit: impl FnMut(&Self));

    /// The controller, as it is now.
    fn controller(&self) -> Controller;

    /// A namespace that the core has finished making.
    fn namespace(&self, nsid: u32) -> Option<Namespace>;

    /// Runs `work` and keeps scans out meanwhile. Returns nothing if a scan is running or due.
    fn between_scans<T>(&self, work: impl FnOnce() -> T) -> Option<T>;

    /// Sends the read, and returns its NVMe status if it gets an answer. It sleeps.
    fn probe(&self, probe: Probe) -> Option<u16>;

    /// Carries out an action. It sleeps, unless the action says otherwise.
    fn act(&self, action: Action);

    /// Whether any disk of the path [`Namespace::keeps_limit`].
    fn keeps_limit(&self) -> bool {
        self.records()
            .any(|(nsid, _)| self.namespace(nsid).is_some_and(|ns| ns.keeps_limit()))
    }

    /// The limit of its own that a disk in that format needs, in units of 512 bytes, or 0.
    fn max_sectors(&self, format: Format) -> u32 {
        let terms = self.terms();
        let wire = if terms.sends_metadata(format) {
            format
        } else {
            Format::plain(format.block_size)
        };
        let bytes = terms.max_blocks(wire).saturating_mul(format.block_size);
        // A limit is a whole number of the controller's pages, of 8 sectors each.
        let sectors = (bytes >> 9) as u32 & !7;
        match sectors < self.controller().max_hw_sectors {
            true => sectors,
            false => 0,
        }
    }
}
