// SPDX-License-Identifier: GPL-2.0

//! What each path to a subsystem says about the format of its namespaces.
//!
//! The NVMe core keeps one format for all paths to a namespace, and overwrites it with whatever the
//! last scan found. So a target port with PI switched off would break the I/O of the other ports.
//! Each report is therefore judged here before the core sees it:
//!
//! - A path that changes its report while it stays connected has seen a real reformat.
//! - A path that has just reconnected with another format is believed, unless a path that has been
//!   scanned on its present connection says otherwise.
//! - Any other path that disagrees with those in use is left out.

use crate::ffi::nvme::Ctrl;
use kernel::{
    prelude::*,
    rbtree::{
        RBTree,
        RBTreeNodeReservation, //
    },
    sync::{
        new_mutex,
        Arc,
        Mutex, //
    }, //
};
use kernel_ext::compat::{
    new_spinlock_irq,
    SpinLockIrq, //
};

/// The format of a namespace, as Identify Namespace gives it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct LbaFormat {
    pub(crate) block_size: u32,
    pub(crate) metadata_size: u16,
    pub(crate) pi_type: u8,
}

impl LbaFormat {
    pub(crate) fn has_pi(&self) -> bool {
        self.pi_type != 0 && self.metadata_size != 0
    }
}

impl kernel::fmt::Display for LbaFormat {
    fn fmt(&self, f: &mut kernel::fmt::Formatter<'_>) -> kernel::fmt::Result {
        write!(f, "{}+{} ", self.block_size, self.metadata_size)?;
        match self.has_pi() {
            true => write!(f, "with PI type {}", self.pi_type),
            false => f.write_str("without PI"),
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Standing {
    /// The path is in use, and has reported the format on its present connection.
    #[default]
    Confirmed,
    /// It is in use, and has yet to report again.
    Unconfirmed,
    /// It is not in use, since the others have this format.
    LeftOut(LbaFormat),
}

/// One controller's path to one namespace.
#[derive(Clone, Copy, Default)]
pub(crate) struct Record {
    pub(crate) format: LbaFormat,
    pub(crate) standing: Standing,
    /// Whether the namespace has had PI on this path, and has none now.
    pub(crate) has_lost_pi: bool,
    /// Whether a `strict` rule keeps I/O off this path unless the namespace has PI.
    is_strict: bool,
    /// Whether the controller should scan again, since the other paths have changed.
    wants_scan: bool,
    /// What the log was last told: the disk's sequence number, the format, and if it was left out.
    pub(crate) announced: Option<(u64, LbaFormat, bool)>,
}

impl Record {
    pub(crate) fn is_left_out(&self) -> bool {
        matches!(self.standing, Standing::LeftOut(_))
    }

    pub(crate) fn is_blocked(&self) -> bool {
        self.is_strict && !self.format.has_pi() && !self.is_left_out()
    }

    fn adopt(&mut self, format: LbaFormat, standing: Standing) {
        let had_pi = self.has_lost_pi || self.format.has_pi() && !self.is_left_out();
        self.has_lost_pi = had_pi && !format.has_pi();
        (self.format, self.standing) = (format, standing);
    }
}

/// A namespace's NSID, and the instance number of a controller.
pub(crate) type Key = (u32, i32);

/// What a path has said of a namespace.
#[derive(Clone, Copy)]
pub(crate) struct Report {
    pub(crate) format: LbaFormat,
    /// Whether other controllers can reach the same namespace.
    pub(crate) is_shared: bool,
    pub(crate) is_strict: bool,
}

pub(crate) struct Table(RBTree<Key, Record>);

impl Table {
    pub(crate) fn new() -> Self {
        Self(RBTree::new())
    }

    pub(crate) fn get(&mut self, key: Key) -> Option<&mut Record> {
        self.0.get_mut(&key)
    }

    /// The first record of that controller, for an NSID of `from` or more.
    pub(crate) fn next_of(&self, instance: i32, from: u32) -> Option<(u32, Record)> {
        let first = self.0.cursor_lower_bound(&(from, i32::MIN))?;
        let mut key = *first.current().0;
        loop {
            if let Some(record) = self.0.get(&(key.0, instance)) {
                return Some((key.0, *record));
            }
            key = *self
                .0
                .cursor_lower_bound(&(key.0.checked_add(1)?, i32::MIN))?
                .current()
                .0;
        }
    }

    /// Visits the records that other controllers have of the same namespace.
    pub(crate) fn for_siblings(&mut self, (nsid, own): Key, mut visit: impl FnMut(&mut Record)) {
        let mut next = self.0.cursor_lower_bound_mut(&(nsid, i32::MIN));
        while let Some(mut cursor) = next.filter(|cursor| cursor.current().0 .0 == nsid) {
            let (key, record) = cursor.current_mut();
            if key.1 != own {
                visit(record);
            }
            next = cursor.move_next();
        }
    }

    /// Judges a report, and returns whether the path is in use. `room` is for a first report.
    pub(crate) fn judge(
        &mut self,
        key: Key,
        report: Report,
        room: Option<RBTreeNodeReservation<Key, Record>>,
    ) -> bool {
        let before = self.get(key).map(|record| record.standing);
        let mut other_format = None;
        self.for_siblings(key, |other| {
            let has_a_say = match (before, other.standing) {
                (Some(Standing::Confirmed), _) | (_, Standing::LeftOut(_)) => false,
                (Some(Standing::Unconfirmed), standing) => standing == Standing::Confirmed,
                _ => true,
            };
            if report.is_shared && has_a_say && !other.is_blocked() && other.format != report.format
            {
                other_format = Some(other.format);
            }
        });

        if let (None, Some(room)) = (before, room) {
            self.0.insert(room.into_node(key, Record::default()));
        }
        if let Some(record) = self.get(key) {
            record.is_strict = report.is_strict;
            match other_format {
                Some(others) => {
                    (record.format, record.standing) = (report.format, Standing::LeftOut(others));
                    record.has_lost_pi = false;
                }
                None => record.adopt(report.format, Standing::Confirmed),
            }
        }
        if other_format.is_none() && report.is_shared {
            self.for_siblings(key, |other| match other.standing {
                Standing::LeftOut(others) => other.wants_scan |= others != report.format,
                _ if other.format == report.format => {}
                // The core is about to give this format to every path.
                _ => {
                    other.adopt(report.format, Standing::Unconfirmed);
                    other.wants_scan = true;
                }
            });
        }
        other_format.is_none()
    }

    /// Forgets a path. Those that were left out because of it get another chance.
    pub(crate) fn remove(&mut self, key: Key) {
        if self
            .0
            .remove(&key)
            .is_some_and(|record| !record.is_left_out())
        {
            self.for_siblings(key, |other| other.wants_scan |= other.is_left_out());
        }
    }

    /// Whether that controller has been asked to scan again since the last call.
    pub(crate) fn take_scan_request(&mut self, instance: i32) -> bool {
        let own = self.0.iter_mut().filter(|(key, _)| key.1 == instance);
        own.fold(false, |any, (_, record)| {
            any | core::mem::take(&mut record.wants_scan)
        })
    }
}

/// What the controllers of one subsystem share.
#[pin_data]
pub(crate) struct Subsystem {
    #[pin]
    pub(crate) table: SpinLockIrq<Table>,
    #[pin]
    pub(crate) members: Mutex<KVec<Arc<Ctrl>>>,
}

impl Subsystem {
    pub(crate) fn new() -> Result<Arc<Self>> {
        let subsystem = pin_init!(Self {
            table <- new_spinlock_irq!(Table::new()),
            members <- new_mutex!(KVec::new()),
        });
        Arc::pin_init(subsystem, GFP_KERNEL)
    }

    /// Starts the scans that the table has asked for. It sleeps.
    pub(crate) fn start_scans(&self) {
        if !self.table.lock().0.values().any(|record| record.wants_scan) {
            return;
        }
        for ctrl in self.members.lock().iter() {
            if self.table.lock().take_scan_request(ctrl.info().instance) {
                ctrl.queue_scan();
            }
        }
    }
}
