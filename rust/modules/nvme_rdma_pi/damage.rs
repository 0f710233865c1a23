// SPDX-License-Identifier: GPL-2.0

//! Counts, logs and remembers the commands that failed a check of their tuples.

use crate::{
    ffi::{
        nvme::{
            Disk,
            Request, //
        },
        trace, //
    },
    path::Path, //
};
use core::ops::Range;
use kernel::{
    fmt::{
        self,
        Write, //
    },
    prelude::*,
    sync::atomic::{
        Atomic,
        Relaxed, //
    }, //
};
use kernel_ext::{
    compat::{
        new_spinlock_irq,
        SpinLockIrq, //
    },
    log::RateLimit,
    task::now_ms, //
};
use pi_host::attempt::{
    self,
    Finder,
    Origin, //
};
use t10pi::Field;

/// The NVMe core retries a failed read at once. Within this time the same finding is one event.
const REPEAT_MS: i64 = 5000;

/// What the log and `last_error` say of one failed check: an [`attempt::Finding`], with its disk
/// and its blocks.
#[derive(Clone)]
struct Finding {
    disk: Disk,
    nsid: u32,
    /// The damaged block, or all of the command's if the host could not tell which it is.
    blocks: Range<u64>,
    field: Field,
    /// The expected and the actual value, if the host could tell.
    values: Option<(u64, u64)>,
    finder: Finder,
    origin: Origin,
    /// The N of the path's `nvmeN`.
    instance: i32,
}

impl Finding {
    fn found_by(&self) -> &'static CStr {
        match self.finder {
            Finder::Host => c"host",
            Finder::Target | Finder::VagueTarget => c"target",
        }
    }

    /// Whether both findings are of the same check of the same blocks, with the same origin.
    fn repeats(&self, other: &Self) -> bool {
        let key = |finding: &Self| {
            (
                finding.nsid,
                finding.blocks.clone(),
                finding.field,
                finding.origin,
            )
        };
        key(self) == key(other)
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Range { start, end } = self.blocks;
        f.write_fmt(fmt!(
            "disk={} nsid={} block={} ",
            self.disk.name(),
            self.nsid,
            start
        ))?;
        f.write_fmt(fmt!("check={} ", self.field.name()))?;
        match self.values {
            Some((expected, actual)) => write!(f, "expected={expected:#x} actual={actual:#x} "),
            None => write!(f, "blocks={} ", end.saturating_sub(start)),
        }?;
        f.write_fmt(fmt!("found_by={} where=", self.found_by()))?;
        match self.origin {
            Origin::Medium => f.write_str("medium"),
            Origin::Path => write!(f, "nvme{}", self.instance),
            Origin::Host => f.write_str("host"),
        }
    }
}

/// One controller's counts of failed checks, and the last such failure.
#[pin_data]
pub(crate) struct DamageLog {
    pub(crate) guard_errors: Atomic<u64>,
    pub(crate) reftag_errors: Atomic<u64>,
    pub(crate) apptag_errors: Atomic<u64>,
    limit: RateLimit,
    /// The last finding that was no repeat, with its time.
    #[pin]
    last: SpinLockIrq<Option<(Finding, i64)>>,
}

impl DamageLog {
    pub(crate) fn new() -> impl PinInit<Self> {
        pin_init!(Self {
            guard_errors: Atomic::new(0),
            reftag_errors: Atomic::new(0),
            apptag_errors: Atomic::new(0),
            limit: RateLimit::new(),
            last <- new_spinlock_irq!(None),
        })
    }

    /// Reports what a verdict on the request has found. Any context.
    #[cold]
    pub(crate) fn report(&self, path: &Path, rq: &Request, found: attempt::Finding) {
        let (
            info,
            attempt::Finding {
                field,
                damage,
                finder,
                origin,
            },
        ) = (rq.info(), found);
        let all = (0, u64::from(info.length).saturating_add(1));
        let (first, count) = damage.map_or(all, |damage| (damage.block as u64, 1));
        let start = info.slba.saturating_add(first);
        let finding = Finding {
            disk: rq.disk(),
            nsid: info.nsid,
            blocks: start..start.saturating_add(count),
            field,
            values: damage.map(|damage| (damage.mismatch.expected, damage.mismatch.actual)),
            finder,
            origin,
            instance: path.instance,
        };
        self.record(finding);
    }

    /// Counts and traces every finding, but logs and remembers only one that is no recent repeat.
    fn record(&self, finding: Finding) {
        let instance = finding.instance;
        let counter = match finding.field {
            Field::Guard => &self.guard_errors,
            Field::RefTag => &self.reftag_errors,
            Field::AppTag => &self.apptag_errors,
        };
        counter.add(1, Relaxed);
        trace::error(
            instance,
            finding.disk.name(),
            finding.blocks.clone(),
            finding.field.name(),
            finding.values.unwrap_or_default(),
            finding.found_by(),
        );

        let (now, mut last) = (now_ms(), self.last.lock());
        let is_recent = |time: i64| now.saturating_sub(time) < REPEAT_MS;
        if last
            .as_ref()
            .is_some_and(|(previous, time)| finding.repeats(previous) && is_recent(*time))
        {
            return;
        }
        *last = Some((finding.clone(), now));
        drop(last);
        if self.limit.allows() {
            let hint = match (finding.finder, finding.origin) {
                (Finder::VagueTarget, Origin::Path) => {
                    "; the target said only 'internal error', so see its log too"
                }
                _ => "",
            };
            pr_err!("nvme{}: damaged data: {}{}\n", instance, finding, hint);
        }
    }

    /// Writes the sysfs file `last_error`.
    pub(crate) fn show_last(&self, out: &mut dyn Write) -> fmt::Result {
        let Some((finding, time)) = self.last.lock().clone() else {
            return Ok(());
        };
        let age_ms = now_ms().saturating_sub(time);
        out.write_fmt(fmt!(
            "{} age_ms={} age_s={}",
            finding,
            age_ms,
            age_ms / 1000
        ))
    }
}
