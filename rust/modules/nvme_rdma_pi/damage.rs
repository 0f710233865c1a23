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
    fmt,
    prelude::*, //
};
use pi_engine::{
    DamageLog,
    FailedCheck, //
};
use pi_host::attempt::{
    self,
    Finder,
    Origin, //
};
use t10pi::Field;

/// What the log and `last_error` say of one failed check: an [`attempt::Finding`], with its disk
/// and its blocks.
#[derive(Clone)]
pub(crate) struct Finding {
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
}

impl FailedCheck for Finding {
    fn field(&self) -> Field {
        self.field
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

/// Counts and traces what a verdict on the request has found, and logs it unless it is a recent
/// repeat. Any context.
#[cold]
pub(crate) fn report(log: &DamageLog<Finding>, path: &Path, rq: &Request, found: attempt::Finding) {
    let (info, damage) = (rq.info(), found.damage);
    let all = (0, u64::from(info.length).saturating_add(1));
    let (first, count) = damage.map_or(all, |damage| (damage.block as u64, 1));
    let start = info.slba.saturating_add(first);
    let finding = Finding {
        disk: rq.disk(),
        nsid: info.nsid,
        blocks: start..start.saturating_add(count),
        field: found.field,
        values: damage.map(|damage| (damage.mismatch.expected, damage.mismatch.actual)),
        finder: found.finder,
        origin: found.origin,
        instance: path.instance,
    };
    trace::error(
        path.instance,
        finding.disk.name(),
        finding.blocks.clone(),
        finding.field.name(),
        finding.values.unwrap_or_default(),
        finding.found_by(),
    );
    if log.record(&finding) {
        let hint = match (finding.finder, finding.origin) {
            (Finder::VagueTarget, Origin::Path) => {
                "; the target said only 'internal error', so see its log too"
            }
            _ => "",
        };
        pr_err!("nvme{}: damaged data: {}{}\n", path.instance, finding, hint);
    }
}
