// SPDX-License-Identifier: GPL-2.0

//! The target's counters, and the log lines for the events that they count.

use crate::hosts::Controller;
use kernel::{
    fmt,
    prelude::*,
    sync::{
        atomic::{
            Atomic,
            Relaxed, //
        },
        Arc, //
    }, //
};
use pi_engine::{
    DamageLog,
    FailedCheck, //
};
use t10pi::{
    Field,
    Mismatch, //
};
use verbs::mr::MrKind;

/// What is known of a check that failed.
#[derive(Clone, Copy)]
pub(crate) enum Evidence {
    /// The target has compared these values.
    Mismatch(Mismatch<u64>),
    /// The drive or the block layer has refused a range of this many blocks, and does not say which
    /// check failed. A refusal counts as a wrong guard.
    Refusal(usize),
}

/// A command that failed a check.
#[derive(Clone)]
pub(crate) struct Finding {
    pub(crate) controller: Arc<Controller>,
    pub(crate) nsid: u32,
    /// The damaged block, or the first block of the range that was refused.
    pub(crate) block: u64,
    pub(crate) evidence: Evidence,
    pub(crate) is_write: bool,
}

impl FailedCheck for Finding {
    fn field(&self) -> Field {
        match self.evidence {
            Evidence::Mismatch(mismatch) => mismatch.field,
            Evidence::Refusal(_) => Field::Guard,
        }
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_fmt(fmt!(
            "nsid={} block={} check={} ",
            self.nsid,
            self.block,
            self.field().name()
        ))?;
        match self.evidence {
            Evidence::Mismatch(Mismatch {
                expected, actual, ..
            }) => write!(f, "expected={expected:#x} actual={actual:#x}"),
            Evidence::Refusal(blocks) => write!(f, "blocks={blocks}"),
        }?;
        let command = if self.is_write { "write" } else { "read" };
        f.write_fmt(fmt!(" command={} {}", command, *self.controller.host))
    }
}

/// The counts of all queues, since the module was loaded.
#[pin_data]
pub(crate) struct Counters {
    /// The commands whose tuples software has handled in place of an integrity MR.
    pub(crate) software_requests: Atomic<u64>,
    /// The times that `Transfer::start` found no plain MR or no bounce pages.
    pub(crate) waits: Atomic<u64>,
    /// The MRs that a device did not make.
    pub(crate) alloc_failures: Atomic<u64>,
    #[pin]
    pub(crate) damage: DamageLog<Finding>,
}

impl Counters {
    pub(crate) fn new() -> impl PinInit<Self> {
        pin_init!(Self {
            software_requests: Atomic::new(0),
            waits: Atomic::new(0),
            alloc_failures: Atomic::new(0),
            damage <- DamageLog::new(),
        })
    }

    /// Counts an MR that the device did not make. Only the first is logged.
    pub(crate) fn refused(&self, kind: MrKind, error: Error) {
        if self.alloc_failures.fetch_add(1, Relaxed) == 0 {
            pr_warn!(
                "the device did not make an MR ({}): {:?}\n",
                kind.name(),
                error
            );
        }
    }

    /// Counts and logs a failed check, and keeps it for `last_error`. Any context.
    pub(crate) fn damaged(&self, finding: Finding) {
        if self.damage.record(&finding) {
            pr_err!("damaged data: {}\n", finding);
        }
    }
}
