// SPDX-License-Identifier: GPL-2.0

//! The entry points for a request: [`begin`] before it is sent, and [`conclude`] after the target
//! has answered. They connect `route` and `attempt`, which keep no state, to the path's records and
//! health.

use crate::{
    attempt::{
        self,
        Attempt,
        Cause,
        Circumstances,
        Lesson,
        Next,
        Observed,
        Origin,
        Verdict, //
    },
    health::{
        DamagedBlock,
        Event,
        Outcome,
        CROSS_CHECK_MS, //
    },
    path::{
        Action,
        PathOps, //
    },
    reconcile::MAX_RESCANS,
    record::{
        Knowledge,
        Record,
        Standing, //
    },
    request::{
        Metadata,
        RequestSnapshot,
        Sender,
        READ, //
    },
    route::{
        self,
        Refusal,
        Route,
        TransferPlan, //
    },
    scan, //
};
use pi_engine::{
    Command,
    Damage, //
};

/// Why a request is not sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NotSent {
    /// The block layer is to offer the request again shortly. No such wait lasts more than a few
    /// seconds.
    Wait,
    /// The request is to end with a path error, so that its sender chooses another path.
    OtherPath,
    /// The request is to fail.
    Refused(Refusal),
}

/// Whether the request's sender could send it down another usable path.
fn has_other_path(path: &impl PathOps, rq: &RequestSnapshot) -> bool {
    rq.can_fail_over() && path.namespace(rq.nsid).is_some_and(|ns| ns.has_other_path)
}

/// Decides whether and how a request is sent. Any context.
#[inline]
pub fn begin(
    path: &impl PathOps,
    rq: &RequestSnapshot,
    metadata: Option<Metadata>,
    attempt: &Attempt,
) -> Result<Route, NotSent> {
    let (record, mut constraints) = (path.record(rq.nsid), path.constraints());
    if let Some(record) = record {
        let is_usual = record.knowledge == Knowledge::Known
            && record.standing == Standing::Serves
            && attempt.cause == Cause::First;
        if !is_usual {
            admit(path, rq, record, attempt)?;
        }
        if rq.path_tuple_size != rq.disk_tuple_size && record.rescans < MAX_RESCANS {
            // Profiles that differ are the only sign that a path of another transport has joined
            // the namespace. The worker then has the core shown a format without metadata.
            path.act(Action::Wake);
        }
        constraints = constraints.for_namespace(record);
    }
    let format = record.and_then(Record::format);
    route::choose(rq, format, metadata, &constraints, attempt.cause).map_err(NotSent::Refused)
}

/// Sends a request to another path, and keeps the core's multipath from choosing this path again.
fn fail_over(path: &impl PathOps, rq: &RequestSnapshot) -> NotSent {
    if rq.sender == Sender::Multipath {
        path.act(Action::Disable(rq.nsid));
        path.act(Action::Wake);
    }
    NotSent::OtherPath
}

/// Holds or turns away a request that is a retry, or whose record is in doubt, or whose path should
/// not be used. `Ok` lets the request be sent on this path.
#[cold]
fn admit(
    path: &impl PathOps,
    rq: &RequestSnapshot,
    record: Record,
    attempt: &Attempt,
) -> Result<(), NotSent> {
    let (is_native, has_other_path, now) = (
        rq.sender == Sender::Multipath,
        has_other_path(path, rq),
        path.now(),
    );
    // The damage that such a read has found is only reported by its next verdict on this path, so
    // the read must not fail over yet.
    let must_stay = matches!(
        attempt.cause,
        Cause::Confirming(_) | Cause::CrossChecking(_)
    );
    match record.standing {
        Standing::Replaced if is_native => return Err(fail_over(path, rq)),
        Standing::Suspended if is_native && has_other_path && !must_stay => {
            return Err(fail_over(path, rq))
        }
        _ => {}
    }
    match record.knowledge {
        Knowledge::Known => {}
        _ if now < path.with_state(|state| state.hold_until) => return Err(NotSent::Wait),
        _ if has_other_path => return Err(fail_over(path, rq)),
        _ => return Err(NotSent::Refused(Refusal::UnknownFormat)),
    }
    let Some((damaged, until)) = attempt.cross_check.filter(|_| has_other_path) else {
        return Ok(());
    };
    match record.has_better_path {
        true if must_stay => Ok(()),
        true => {
            // Only a scan enables the path again after `fail_over`, so reset `rescans`, however
            // often the worker has scanned.
            path.update(rq.nsid, |record| Record {
                rescans: 0,
                ..record
            });
            Err(fail_over(path, rq))
        }
        false if now >= until => Ok(()),
        false => match path.with_state(|state| {
            state
                .health_monitor
                .step(Event::CrossCheckWanted(damaged), now)
        }) {
            Outcome::Wait(is_new) => {
                if is_new {
                    path.act(Action::Wake);
                }
                Err(NotSent::Wait)
            }
            _ => Ok(()),
        },
    }
}

/// Judges an attempt that the target has answered, and makes `attempt` the one that would follow.
/// `rq` has the command as it was sent. Any context.
#[inline]
pub fn conclude(
    path: &impl PathOps,
    rq: &RequestSnapshot,
    plan: Option<&TransferPlan>,
    attempt: &mut Attempt,
    observed: Observed,
) -> Verdict {
    let circumstances = match observed.is_clean() {
        true => Circumstances::default(),
        false => circumstances(path, rq),
    };
    let verdict = attempt::judge(rq, plan, *attempt, observed, circumstances);
    if verdict.status != 0 || verdict.finding.is_some() {
        *attempt = learn(path, rq, *attempt, &verdict);
    }
    verdict
}

/// Gathers what `attempt::judge` needs to know of the path after an attempt that was not clean.
#[cold]
fn circumstances(path: &impl PathOps, rq: &RequestSnapshot) -> Circumstances {
    let record = path.record(rq.nsid);
    Circumstances {
        is_strict: path.constraints().is_strict,
        target_checks: record.is_some_and(|record| record.target.checks()),
        rejects_pract: record.is_none_or(|record| record.rejects_pract),
        has_other_path: has_other_path(path, rq),
        has_better_path: record.is_some_and(|record| record.has_better_path),
    }
}

/// Tells the path what a verdict has shown, and returns the next attempt.
#[cold]
fn learn(
    path: &impl PathOps,
    rq: &RequestSnapshot,
    attempt: Attempt,
    verdict: &Verdict,
) -> Attempt {
    match verdict.lesson {
        Some(Lesson::FormatInDoubt) => scan::doubt(path, rq.nsid),
        Some(Lesson::RejectsAppendTuples) => {
            path.update(rq.nsid, |record| Record {
                rejects_append_tuples: true,
                ..record
            });
        }
        None => {}
    }
    let now = path.now();
    let blamed = verdict
        .finding
        .filter(|finding| finding.origin == Origin::Path);
    let outcome =
        blamed.map(|_| path.with_state(|state| state.health_monitor.step(Event::Damaged, now)));
    let Next::Retry(cause) = verdict.next else {
        return attempt.after_error();
    };
    let locate = |damage: Option<Damage>| DamagedBlock {
        nsid: rq.nsid,
        block: rq
            .slba
            .saturating_add(damage.map_or(0, |damage| damage.block as u64)),
        check: damage
            .filter(|_| rq.opcode == READ)
            .map_or(0, |damage| Command::check_bit(damage.mismatch.field)),
    };
    let damaged = match (cause, blamed) {
        (Cause::CrossChecking(damage), _) => Some(locate(Some(damage))),
        (_, Some(finding)) if outcome == Some(Outcome::Repeated) => Some(locate(finding.damage)),
        _ => None,
    };
    Attempt {
        cause,
        retries: attempt.retries.saturating_add(1),
        cross_check: damaged.map(|damaged| (damaged, now.saturating_add(CROSS_CHECK_MS))),
    }
}
