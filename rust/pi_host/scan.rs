// SPDX-License-Identifier: GPL-2.0

//! Keeps a path's records as the target's replies to Identify have them.
//!
//! Nothing here starts a scan. Each function notes what is owed, and wakes the worker that calls
//! [`crate::reconcile::run`].

use crate::{
    path::{
        Action,
        Namespace,
        NoMemory,
        Path, //
    },
    record::{
        Knowledge,
        Record,
        Standing,
        Target, //
    },
    view::{
        Offer,
        Others,
        View, //
    }, //
};
use t10pi::{
    Reply,
    Report, //
};

/// The longest that I/O waits for an Identify.
pub const HOLD_MS: i64 = 5000;

fn start_hold(path: &impl Path) {
    let until = path.now().saturating_add(HOLD_MS);
    path.with_state(|state| state.hold_until = until);
}

/// Has the namespace identified again, while its I/O waits. Any context.
pub fn doubt(path: &impl Path, nsid: u32) {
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

/// Renews every record before a new connection carries I/O. The scan comes too late for that, and
/// not every target refuses a write that is in the wrong format.
///
/// `identify` sends Identify Namespace, or with `true` the one that gives the guard, and its reply
/// must reach [`identified`] or [`guard_identified`]. A record that gets no good reply stays in
/// doubt.
pub fn renew<E>(
    path: &impl Path,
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
    path: &impl Path,
    nsid: u32,
    mut report: Report,
    target: Target,
    ns: &Namespace,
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
    // Only news is passed on, or two paths that disagree would have each other scanned for ever.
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
pub fn guard_identified(path: &impl Path, nsid: u32, reply: &Reply) {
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
pub fn missed(path: &impl Path) {
    path.with_state(|state| state.has_missed = true);
}

/// Has each of the other paths look again at what it shows the core. It sleeps.
pub fn wake_others(path: &impl Path) {
    path.for_others(|other| other.act(Action::Wake));
}

pub(crate) fn is_suspended(path: &impl Path) -> bool {
    path.with_state(|state| state.conduct.is_suspended())
}

fn offer(path: &impl Path, nsid: u32) -> Option<Offer> {
    let (record, policy, terms) = (path.record(nsid)?, path.policy(), path.terms());
    Some(Offer {
        report: record.report,
        has_engine: terms.has_engine,
        is_strict: terms.is_strict,
        has_elbas: path.controller().has_elbas,
        wants_profile: policy.wants_profile(),
        gives_profiles: policy.gives_profiles(),
    })
}

/// Whether `path` can take the place of one that damages the data of that namespace.
pub(crate) fn can_stand_in(path: &impl Path, nsid: u32) -> bool {
    offer(path, nsid).is_some_and(|offer| offer.serves(true))
        && !is_suspended(path)
        && path.namespace(nsid).is_some_and(|ns| ns.is_usable)
}

/// Decides what the core should have of a namespace, and notes that in its record. It sleeps.
pub(crate) fn review(path: &impl Path, nsid: u32, ns: &Namespace) -> Option<View> {
    let (own, is_suspended) = (offer(path, nsid)?, is_suspended(path));
    let (mut others, mut is_relieved) = (Others::default(), false);
    if ns.is_shared {
        path.for_others(|other| {
            others.extend(&own, offer(other, nsid));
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
