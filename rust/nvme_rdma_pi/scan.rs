// SPDX-License-Identifier: GPL-2.0

//! Follows a controller's namespace scans, by reading their Identify replies before the core does.
//!
//! That is the only moment at which a transport can still keep a path out, or lower the size of a
//! disk's requests. The disks get their names later, so a worker does the logging.

use crate::{
    ffi::nvme::{
        Ctrl,
        CtrlInfo,
        Disk,
        Request, //
    },
    paths::{
        LbaFormat,
        Record,
        Report,
        Standing,
        Subsystem, //
    },
    policy::Policy, //
};
use kernel::{
    prelude::*,
    rbtree::RBTreeNodeReservation,
    sync::{
        atomic::{
            Atomic,
            Relaxed, //
        },
        Arc, //
    },
    time::Delta, //
};
use kernel_ext::{
    bio::Bio,
    compat::{
        new_spinlock_irq,
        SpinLockIrq, //
    },
    work::Job, //
};
use pi_engine::status;
use pi_rules::Mode;
use pi_settings::Engine;

const IDENTIFY: u8 = 0x06;
const CNS_NAMESPACE: u8 = 0x00;
const CNS_ACTIVE_LIST: u8 = 0x02;
const INVALID_NAMESPACE: u16 = 0x00b;
/// The bit of CTRATT which says that the largest transfer (MDTS) does not count metadata.
const MDTS_EXCLUDES_METADATA: u32 = 1 << 16;
/// The page of an MR, and of the controller.
const PAGE: u64 = 4096;

/// The sizes that a connection allows, in bytes.
#[derive(Clone, Copy, Default)]
pub(crate) struct Sizes {
    /// The most data in a command.
    data: u64,
    /// The most on the wire, tuples included.
    pub(crate) wire: u64,
}

impl Sizes {
    /// The sizes of a controller that has just been identified.
    pub(crate) fn new(info: &CtrlInfo) -> Self {
        let data = u64::from(info.max_hw_sectors) << 9;
        let mr = u64::from(info.max_segments)
            .saturating_add(1)
            .saturating_mul(PAGE);
        // No format has more than 16 bytes of tuple for 512 of data.
        let wire = match info.ctratt & MDTS_EXCLUDES_METADATA {
            0 => data,
            _ => mr.min(data.saturating_add(data / 32)),
        };
        Self { data, wire }
    }

    /// The sectors of data that fit a command in that format. They are whole pages if possible.
    pub(crate) fn max_sectors(&self, format: LbaFormat) -> Option<u32> {
        let block = u64::from(format.block_size);
        let blocks = self
            .wire
            .checked_div(block.saturating_add(format.metadata_size.into()))?;
        let bytes = blocks.saturating_mul(block).min(self.data) & !(PAGE - 1);
        u32::try_from(bytes >> 9)
            .ok()
            .filter(|&sectors| sectors != 0)
    }

    /// The sectors that Write Zeroes may cover, if the core's limit of `sectors` is not that.
    ///
    /// A limit of the controller's own (WZSL) is a power of two, and 0 means no support. Any other
    /// is the core's copy of the request size, which may have been lowered for tuples.
    pub(crate) fn max_zeroes_sectors(&self, sectors: u32) -> Option<u32> {
        let is_copy = sectors != 0 && !sectors.is_power_of_two();
        u32::try_from(self.data >> 9).ok().filter(|_| is_copy)
    }
}

/// Reads the format and whether it is shared, or nothing for a namespace that is not attached.
fn parse_namespace(reply: &Bio) -> Result<Option<(LbaFormat, bool)>> {
    let (mut cursor, mut head, mut entry) = (reply.data(), [0; 128], [0; 4]);
    cursor.read(&mut head)?;
    let (capacity, flbas, dps, nmic) = (&head[8..16], head[26], head[29], head[30]);
    let index = (flbas & 0x0f) | ((flbas & 0x60) >> 1);
    cursor.skip(usize::from(index).saturating_mul(entry.len()))?;
    cursor.read(&mut entry)?;
    let format = LbaFormat {
        block_size: 1u32.checked_shl(entry[2].into()).unwrap_or(0),
        metadata_size: u16::from_le_bytes([entry[0], entry[1]]),
        pi_type: dps & 0x07,
    };
    Ok((capacity != [0; 8]).then_some((format, nmic & 1 != 0)))
}

/// A controller as one of the paths to its subsystem.
#[pin_data(PinnedDrop)]
pub(crate) struct Path {
    pub(crate) ctrl: Arc<Ctrl>,
    pub(crate) instance: i32,
    pub(crate) subsystem: Arc<Subsystem>,
    /// Whether it has ever seen a namespace with PI.
    pub(crate) has_seen_pi: Atomic<bool>,
    #[pin]
    pub(crate) policy: SpinLockIrq<Policy>,
    #[pin]
    sizes: SpinLockIrq<Sizes>,
}

impl Path {
    pub(crate) fn new(ctrl: Ctrl, subsystem: Arc<Subsystem>, policy: Policy) -> Result<Arc<Self>> {
        let ctrl = Arc::new(ctrl, GFP_KERNEL)?;
        let path = pin_init!(Self {
            instance: ctrl.info().instance,
            ctrl,
            subsystem,
            has_seen_pi: Atomic::new(false),
            policy <- new_spinlock_irq!(policy),
            sizes <- new_spinlock_irq!(Sizes::default()),
        });
        let path = Arc::pin_init(path, GFP_KERNEL)?;
        path.subsystem
            .members
            .lock()
            .push(path.ctrl.clone(), GFP_KERNEL)?;
        Ok(path)
    }

    /// A copy of each of its records, with the NSID. No lock is held in between.
    pub(crate) fn records(&self) -> impl Iterator<Item = (u32, Record)> + '_ {
        let from = |nsid| self.subsystem.table.lock().next_of(self.instance, nsid);
        core::iter::successors(from(0), move |(nsid, _)| from(nsid.checked_add(1)?))
    }

    fn change(&self, nsid: u32, change: impl FnOnce(&mut Record)) {
        self.subsystem
            .table
            .lock()
            .get((nsid, self.instance))
            .map(change);
    }

    fn forget(&self, nsid: u32) {
        self.subsystem.table.lock().remove((nsid, self.instance));
    }

    fn limit_requests(&self, format: LbaFormat) {
        let sizes = self.sizes.lock();
        if let Some(sectors) = sizes.max_sectors(format).filter(|_| format.has_pi()) {
            self.ctrl.lower_max_sectors(sectors);
        }
    }

    /// Keeps the limit of Write Zeroes the same in every scan.
    ///
    /// The core keeps a second copy of it in each disk, and may leave that stale in a reformat. The
    /// block layer would then refuse the disk's new limits, block size included, without a word.
    fn restore_zeroes_limit(&self) {
        let present = self.ctrl.info().max_zeroes_sectors;
        if let Some(sectors) = self.sizes.lock().max_zeroes_sectors(present) {
            self.ctrl.set_max_zeroes_sectors(sectors);
        }
    }

    /// Takes the sizes of a new connection, for which the driver has just reset its limit.
    pub(crate) fn connected(&self, sizes: Sizes) {
        *self.sizes.lock() = sizes;
        self.records()
            .for_each(|(_, record)| self.limit_requests(record.format));
    }

    /// Notes that the next connection may lead to a target that has changed.
    pub(crate) fn disconnected(&self) {
        for (nsid, _) in self.records() {
            self.change(nsid, |record| {
                if record.standing == Standing::Confirmed {
                    record.standing = Standing::Unconfirmed;
                }
            });
        }
    }

    /// Whether a request may have been sent in another format than this path expects. It had
    /// tuples, or asked for them to be added, if `with_pi`. Any context.
    pub(crate) fn is_in_doubt(&self, nsid: u32, with_pi: bool) -> bool {
        let record = self
            .subsystem
            .table
            .lock()
            .get((nsid, self.instance))
            .copied();
        record.is_some_and(|it| it.standing != Standing::Confirmed || it.format.has_pi() != with_pi)
    }

    /// Looks at an admin command that has succeeded. Returns whether it was part of a scan.
    pub(crate) fn inspect(&self, rq: &Request) -> bool {
        let info = rq.info();
        let reply = rq
            .bios()
            .next()
            .filter(|_| info.opcode == IDENTIFY && !info.is_user);
        // Dword 10 is the low half of what a read calls its first block. The core itself fails on
        // a reply that is too short.
        match (reply, info.slba as u8) {
            (Some(reply), CNS_NAMESPACE) => self.inspect_namespace(rq, reply).is_ok(),
            (Some(reply), CNS_ACTIVE_LIST) => self.inspect_list(info.nsid, reply).is_ok(),
            _ => false,
        }
    }

    /// Forgets the namespaces that a list of those after NSID `last` leaves out.
    fn inspect_list(&self, mut last: u32, reply: &Bio) -> Result {
        let (mut cursor, mut bytes) = (reply.data(), [0; 4]);
        let mut known = self.records().map(|(nsid, _)| nsid).peekable();
        while last != u32::MAX {
            cursor.read(&mut bytes)?;
            let next = Some(u32::from_le_bytes(bytes))
                .filter(|&it| it != 0)
                .unwrap_or(u32::MAX);
            while let Some(nsid) = known.next_if(|&nsid| nsid < next) {
                if nsid > last {
                    self.forget(nsid);
                }
            }
            last = next;
        }
        Ok(())
    }

    fn inspect_namespace(&self, rq: &Request, reply: &Bio) -> Result {
        let nsid = rq.info().nsid;
        let Some((format, is_shared)) = parse_namespace(reply)? else {
            self.forget(nsid);
            return Ok(());
        };
        let is_strict = self.policy.lock().mode() == Mode::Strict;
        let report = Report {
            format,
            is_shared,
            is_strict,
        };
        // Without memory for a record, the path is still judged.
        let room = RBTreeNodeReservation::new(GFP_ATOMIC | __GFP_NOWARN).ok();
        if !self
            .subsystem
            .table
            .lock()
            .judge((nsid, self.instance), report, room)
        {
            return self.leave_out(rq, reply);
        }
        if format.has_pi() {
            self.has_seen_pi.store(true, Relaxed);
        }
        self.limit_requests(format);
        self.restore_zeroes_limit();
        Ok(())
    }

    /// Makes the core drop the namespace from this controller.
    ///
    /// If the controller has the Identify of NVMe 2.0, the core asks that first, and drops the
    /// namespace when this command fails for good. If not, it does so for a capacity of 0.
    fn leave_out(&self, rq: &Request, reply: &Bio) -> Result {
        const VERSION_2: u32 = 2 << 16;
        const READY_INDEPENDENT_OF_MEDIA: u64 = 1 << 60;
        let info = self.ctrl.info();
        if info.vs >= VERSION_2 || info.cap & READY_INDEPENDENT_OF_MEDIA != 0 {
            rq.set_status(INVALID_NAMESPACE | status::DO_NOT_RETRY);
        }
        reply.data().write(&[0; 16])
    }

    /// Logs a path that is left out, under the name that the other paths give its disk.
    fn announce_left_out(&self, nsid: u32, record: &Record, others: LbaFormat) {
        let members = self.subsystem.members.lock();
        let disk = members
            .iter()
            .find_map(|ctrl| ctrl.find_disk(nsid))
            .unwrap_or_default();
        drop(members);
        pr_err!(
            "nvme{}: left out as a path to {} (NSID {}), because it reports the format {} while \
             the other paths report {}; give every target port the same PI setting, and connect \
             again\n",
            self.instance,
            disk.name(),
            nsid,
            record.format,
            others
        );
        self.ctrl.send_uevent(c"left_out", nsid, &disk);
    }

    /// Logs whatever keeps a disk from being protected. It had PI before if `had_pi`.
    fn announce(&self, nsid: u32, record: &Record, disk: &Disk, had_pi: Option<bool>) {
        let (instance, name) = (self.instance, disk.name());
        let (engine, reason) = self.policy.lock().decision();
        if record.has_lost_pi {
            pr_err!(
                "nvme{}: {} has lost its protection, because the target now reports the format \
                 {}; check the PI settings of its port and subsystem\n",
                instance,
                name,
                record.format
            );
            self.ctrl.send_uevent(c"lost", nsid, disk);
        } else if had_pi == Some(false) && record.format.has_pi() && engine != Engine::None {
            pr_info!("nvme{}: {} has PI now, and is protected\n", instance, name);
            self.ctrl.send_uevent(c"protected", nsid, disk);
        }
        if record.is_blocked() {
            pr_err!(
                "nvme{}: {} has no PI, so a strict rule blocks its I/O\n",
                instance,
                name
            );
        } else if record.format.has_pi() && engine == Engine::None {
            let (cause, cure) = reason.explain();
            pr_warn!(
                "nvme{}: {} is formatted with PI but is served unprotected, because {}; protection \
                 now ends at the target, and {} would restore it\n",
                instance, name, cause, cure
            );
            self.ctrl.send_uevent(c"unprotected", nsid, disk);
        }
    }
}

#[pinned_drop]
impl PinnedDrop for Path {
    fn drop(self: Pin<&mut Self>) {
        self.records().for_each(|(nsid, _)| self.forget(nsid));
        self.subsystem
            .members
            .lock()
            .retain(|ctrl| !Arc::ptr_eq(ctrl, &self.ctrl));
        self.subsystem.start_scans();
    }
}

/// Tells the log what a scan has changed, once for each disk and state.
pub(crate) struct Announcer(pub(crate) Arc<Path>);

impl Job for Announcer {
    fn run(&self) -> Option<Delta> {
        let path = &self.0;
        path.subsystem.start_scans();
        path.ctrl.flush_scan();
        for (nsid, record) in path.records() {
            let disk = path.ctrl.find_disk(nsid).filter(|_| !record.is_left_out());
            let state = (
                disk.map_or(0, |it| it.sequence),
                record.format,
                record.is_left_out(),
            );
            match (record.standing, disk) {
                _ if record.announced == Some(state) => continue,
                (Standing::LeftOut(others), _) => path.announce_left_out(nsid, &record, others),
                (Standing::Confirmed, Some(disk)) => {
                    let had_pi = record.announced.map(|(_, format, _)| format.has_pi());
                    path.announce(nsid, &record, &disk, had_pi);
                }
                _ => continue,
            }
            path.change(nsid, |record| record.announced = Some(state));
        }
        None
    }
}
