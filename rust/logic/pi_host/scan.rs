// SPDX-License-Identifier: GPL-2.0

//! Keeps a path's records as the target's replies to Identify have them.
//!
//! Nothing here starts a scan. The functions only note in the records and the path's state that one
//! is needed, and leave the scan to the worker that calls [`crate::reconcile::run`].

use crate::{
    path::{
        Action,
        NamespaceSnapshot,
        NoMemory,
        PathOps, //
    },
    record::{
        Knowledge,
        Record,
        Standing,
        Target, //
    },
    view::{
        OtherPaths,
        PathCapabilities,
        View, //
    }, //
};
use t10pi::{
    Reply,
    Report, //
};

/// The longest that I/O waits for an Identify.
pub const HOLD_MS: i64 = 5000;

/// Makes I/O to a namespace whose format is not known wait, for up to [`HOLD_MS`] from now.
fn start_hold(path: &impl PathOps) {
    let until = path.now().saturating_add(HOLD_MS);
    path.with_state(|state| state.hold_until = until);
}

/// Has the namespace identified again, while its I/O waits. Any context.
pub fn doubt(path: &impl PathOps, nsid: u32) {
    if path
        .record(nsid)
        .is_some_and(|record| record.knowledge != Knowledge::InDoubt)
    {
        start_hold(path);
        path.update(nsid, |record| Record {
            knowledge: Knowledge::InDoubt,
            rescans: 0,
            ..record
        });
        path.act(Action::Wake);
    }
}

/// Renews every record before a new connection carries I/O. The core's own scan runs only after I/O
/// has resumed, and not every target refuses a write that is in the wrong format.
///
/// `identify` sends Identify Namespace, or with `true` the NVM command set's Identify Namespace,
/// which gives the guard's width, and its reply must reach [`identified`] or [`guard_identified`].
/// A record that gets no good reply stays in doubt.
pub fn renew<E>(
    path: &impl PathOps,
    mut identify: impl FnMut(u32, bool) -> Result<(), E>,
) -> Result<(), E> {
    for (nsid, _) in path.records() {
        path.update(nsid, |record| Record {
            knowledge: Knowledge::InDoubt,
            rejects_append_tuples: false,
            rescans: 0,
            ..record
        });
        identify(nsid, false)?;
        if path
            .record(nsid)
            .is_some_and(|record| record.knowledge == Knowledge::AwaitsGuard)
        {
            identify(nsid, true)?;
        }
    }
    start_hold(path);
    Ok(())
}

/// Takes a reply to Identify Namespace, for a namespace that the core has as `ns`. Returns what the
/// core is to be shown. It sleeps.
pub fn identified(
    path: &impl PathOps,
    nsid: u32,
    mut report: Report,
    target: Target,
    ns: &NamespaceSnapshot,
) -> Result<View, NoMemory> {
    let has_elbas = path.controller().has_elbas;
    if report.needs_guard(has_elbas) {
        start_hold(path);
        if report.sizes().1 == 16 && ns.disk_tuple_size == 16 {
            report = report.with_guard_64();
        }
    }
    let new = Record::new(report, target, has_elbas);
    let old = match ns.is_new {
        true => None,
        false => path.update(nsid, |old| old.followed_by(new)),
    };
    if old.is_none() {
        path.insert(nsid, new)?;
    }
    // A new block size means that the namespace has been formatted, which the other paths must find
    // out. Only a change is passed on, or two paths that disagree would have each other scanned for
    // ever.
    let block_size = |report: Report| report.sizes().0;
    if ns.is_shared && old.is_none_or(|old| block_size(old.report) != block_size(report)) {
        path.for_others(|other| {
            if other
                .record(nsid)
                .is_some_and(|theirs| block_size(theirs.report) != block_size(report))
            {
                doubt(other, nsid);
            }
        });
    }
    review(path, nsid, ns).ok_or(NoMemory)
}

/// Takes the reply that gives the width of the guard, or zeros if the target has refused it.
pub fn guard_identified(path: &impl PathOps, nsid: u32, reply: &Reply) {
    let has_elbas = path.controller().has_elbas;
    path.update(nsid, |record| match record.knowledge {
        Knowledge::Known | Knowledge::AwaitsGuard if record.report.needs_guard(has_elbas) => {
            let report = record.report.with_guard_of(reply);
            let is_announced = record.is_announced && report == record.report;
            Record {
                report,
                knowledge: Knowledge::Known,
                is_announced,
                ..record
            }
        }
        _ => record,
    });
}

/// Notes that a reply to Identify Namespace was kept from the core, for want of memory.
pub fn missed(path: &impl PathOps) {
    path.with_state(|state| state.has_missed = true);
}

/// Has each of the other paths look again at what it shows the core. It sleeps.
pub fn wake_others(path: &impl PathOps) {
    path.for_others(|other| other.act(Action::Wake));
}

/// Whether the path is out of use because it has damaged data.
pub(crate) fn is_suspended(path: &impl PathOps) -> bool {
    path.with_state(|state| state.health_monitor.is_suspended())
}

/// What `path` can do for a namespace, if it has a record of that namespace.
fn capabilities(path: &impl PathOps, nsid: u32) -> Option<PathCapabilities> {
    let (record, policy, constraints) = (path.record(nsid)?, path.policy(), path.constraints());
    Some(PathCapabilities {
        report: record.report,
        has_engine: constraints.has_engine,
        is_strict: constraints.is_strict,
        has_elbas: path.controller().has_elbas,
        wants_profile: policy.wants_profile(),
        gives_profiles: policy.gives_profiles(),
    })
}

/// Whether `path` can take the place of a path that damages the data of namespace `nsid`.
pub(crate) fn can_stand_in(path: &impl PathOps, nsid: u32) -> bool {
    capabilities(path, nsid).is_some_and(|capabilities| capabilities.serves(true))
        && !is_suspended(path)
        && path.namespace(nsid).is_some_and(|ns| ns.is_usable)
}

/// Decides what the core should have of a namespace, and notes the result in the record's
/// `standing` and `tuple_units`. It sleeps.
pub(crate) fn review(path: &impl PathOps, nsid: u32, ns: &NamespaceSnapshot) -> Option<View> {
    let (own, is_suspended) = (capabilities(path, nsid)?, is_suspended(path));
    let (mut others, mut is_relieved) = (OtherPaths::default(), false);
    if ns.is_shared {
        path.for_others(|other| {
            others.extend(&own, capabilities(other, nsid));
            is_relieved |= is_suspended && can_stand_in(other, nsid);
        });
    }
    let view = own.view(others, ns);
    let standing = match (view.has_stand_in, is_relieved && ns.is_multipath) {
        (true, _) => Standing::Replaced,
        (false, true) => Standing::Suspended,
        (false, false) => Standing::Serves,
    };
    let tuple_units = (view.tuple_size / 8) as u8;
    path.update(nsid, |record| {
        match (record.standing, record.tuple_units) == (standing, tuple_units) {
            true => record,
            false => Record {
                standing,
                tuple_units,
                rescans: 0,
                ..record
            },
        }
    });
    Some(view)
}
