// SPDX-License-Identifier: GPL-2.0

//! A model of what MRs and QPs cost on an adapter, and the count of a device's MRs.
//!
//! A command blocks its caller and one of the device's `cmd_slots` slots for `cmd_delay_us`. Each
//! command's end is booked in advance in `Firmware::timetable`, so that a caller who wakes up late
//! delays nobody else.

use crate::{
    adapter::Adapter,
    params, //
};
use kernel::{
    prelude::*,
    sync::{
        atomic::{
            Atomic,
            Relaxed, //
        },
        Arc, //
    },
    time::{
        Delta,
        Instant,
        Monotonic, //
    }, //
};
use kernel_ext::task::sleep_exactly;
use verbs::mr::MrKind;

/// Returns how many firmware commands mlx5 needs to create an MR of `kind`, and to destroy one.
fn commands(kind: MrKind) -> (u32, u32) {
    match kind {
        MrKind::Plain => (1, 1),
        MrKind::Integrity => (4, 5),
    }
}

/// How many firmware commands mlx5 needs to make a QP and connect it: one to create the QP, and
/// four changes of state. Taking a QP down needs as many: three changes to the error state, a
/// reset, and the destruction.
const QP_COMMANDS: u32 = 5;

/// The modelled firmware of one device. The first seven fields are the counters that debugfs shows
/// under the same names.
pub(crate) struct Firmware {
    pub(crate) create_cmds: Atomic<u64>,
    pub(crate) destroy_cmds: Atomic<u64>,
    pub(crate) qp_create_cmds: Atomic<u64>,
    pub(crate) qp_destroy_cmds: Atomic<u64>,
    pub(crate) plain_mrs: Atomic<u64>,
    pub(crate) integrity_mrs: Atomic<u64>,
    pub(crate) sig_errors: Atomic<u64>,
    pub(crate) adapter: Adapter,
    /// How many MRs [`Firmware::admit`] has refused.
    refusals: Atomic<u32>,
    epoch: Instant<Monotonic>,
    /// The number of MRs of both kinds, which `mr_limit` limits.
    held: Atomic<u64>,
    /// When each slot is next free, in nanoseconds after `epoch`. A lock here would make callers
    /// wait for each other, which is not part of the model.
    timetable: [Atomic<i64>; params::MAX_SLOTS],
}

impl Firmware {
    pub(crate) fn new(adapter: Adapter) -> Self {
        Self {
            create_cmds: Atomic::new(0),
            destroy_cmds: Atomic::new(0),
            qp_create_cmds: Atomic::new(0),
            qp_destroy_cmds: Atomic::new(0),
            plain_mrs: Atomic::new(0),
            integrity_mrs: Atomic::new(0),
            sig_errors: Atomic::new(0),
            adapter,
            refusals: Atomic::new(0),
            epoch: Instant::now(),
            held: Atomic::new(0),
            timetable: [const { Atomic::new(0) }; params::MAX_SLOTS],
        }
    }

    fn mrs(&self, kind: MrKind) -> &Atomic<u64> {
        match kind {
            MrKind::Plain => &self.plain_mrs,
            MrKind::Integrity => &self.integrity_mrs,
        }
    }

    /// Counts one more MR, or fails as the adapter would if the device is at `mr_limit`.
    fn admit(&self, kind: MrKind) -> Result {
        let limit = u64::from(params::MR_LIMIT.get());
        if self.held.fetch_add(1, Relaxed) >= limit && limit != 0 {
            self.held.fetch_sub(1, Relaxed);
            return Err(self.adapter.shortage(self.refusals.fetch_add(1, Relaxed)));
        }
        self.mrs(kind).add(1, Relaxed);
        Ok(())
    }

    /// Returns the nanoseconds since `epoch`.
    fn now(&self) -> i64 {
        self.epoch.elapsed().as_nanos()
    }

    /// Books `nanos` nanoseconds in the slot that is free first, and returns when the booking ends.
    fn book(&self, nanos: i64) -> i64 {
        loop {
            let slots = self.timetable.iter().take(params::CMD_SLOTS.get() as usize);
            let first = slots
                .map(|slot| (slot, slot.load(Relaxed)))
                .min_by_key(|&(_, free)| free);
            let Some((slot, free)) = first else { return 0 };
            let end = self.now().max(free).saturating_add(nanos);
            if slot.cmpxchg(free, end, Relaxed).is_ok() {
                return end;
            }
        }
    }

    /// Sleeps until the firmware would have finished `count` commands in a row.
    fn execute(&self, count: u32) {
        let micros = i64::from(params::CMD_DELAY_US.get()).saturating_mul(count.into());
        if micros != 0 {
            let end = self.book(Delta::from_micros(micros).as_nanos());
            sleep_exactly(Delta::from_nanos(end.saturating_sub(self.now())));
        }
    }

    /// Adds `count` commands to `counter`, and sleeps for them if `charge_mrs` is on.
    fn charge_mr(&self, count: u32, counter: &Atomic<u64>) {
        if params::CHARGE_MRS.get() {
            self.execute(count);
        }
        counter.add(u64::from(count), Relaxed);
    }

    /// Sleeps for and counts all the commands that bring a QP up, or with `destroy` all that take a
    /// QP down.
    pub(crate) fn charge_qp(&self, destroy: bool) {
        self.execute(QP_COMMANDS);
        let counter = match destroy {
            true => &self.qp_destroy_cmds,
            false => &self.qp_create_cmds,
        };
        counter.add(u64::from(QP_COMMANDS), Relaxed);
    }
}

/// One MR in a device's firmware. [`FirmwareMr::create`] and `drop` sleep for the modelled time.
pub(crate) struct FirmwareMr {
    kind: MrKind,
    firmware: Arc<Firmware>,
}

impl FirmwareMr {
    pub(crate) fn create(firmware: &Arc<Firmware>, kind: MrKind) -> Result<Self> {
        firmware.admit(kind)?;
        firmware.charge_mr(commands(kind).0, &firmware.create_cmds);
        Ok(Self {
            kind,
            firmware: firmware.clone(),
        })
    }

    pub(crate) fn count_sig_error(&self) {
        self.firmware.sig_errors.add(1, Relaxed);
    }
}

impl Drop for FirmwareMr {
    fn drop(&mut self) {
        let firmware = &self.firmware;
        firmware.charge_mr(commands(self.kind).1, &firmware.destroy_cmds);
        firmware.mrs(self.kind).fetch_sub(1, Relaxed);
        firmware.held.fetch_sub(1, Relaxed);
    }
}
