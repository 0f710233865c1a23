// SPDX-License-Identifier: GPL-2.0

//! A request's dealings with its path, before it is sent and after it has been answered.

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
        Case,
        Event,
        Outcome,
        TRIAL_MS, //
    },
    path::{
        Action,
        Path, //
    },
    reconcile::MAX_RESCANS,
    record::{
        Knowledge,
        Record,
        Standing, //
    },
    request::{
        Metadata,
        Request,
        Sender,
        READ, //
    },
    route::{
        self,
        Plan,
        Refusal,
        Route, //
    },
    scan, //
};
use pi_engine::{
    Command,
    Damage, //
};

/// Why a request is not sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hindrance {
    /// It is to be offered again shortly. No such wait lasts more than a few seconds.
    Wait,
    /// It is to end with a path error, so that its sender chooses another path.
    OtherPath,
    /// It is to fail.
    Refused(Refusal),
}

fn has_other_path(path: &impl Path, rq: &Request) -> bool {
    rq.can_fail_over() && path.namespace(rq.nsid).is_some_and(|ns| ns.has_other_path)
}

/// Decides whether and how a request is sent. Any context.
#[inline]
pub fn begin(
    path: &impl Path,
    rq: &Request,
    metadata: Option<Metadata>,
    attempt: &Attempt,
) -> Result<Route, Hindrance> {
    let (record, mut terms) = (path.record(rq.nsid), path.terms());
    if let Some(record) = record {
        let is_usual = record.knowledge == Knowledge::Known
            && record.standing == Standing::Serves
            && attempt.cause == Cause::First;
        if !is_usual {
            admit(path, rq, record, attempt)?;
        }
        if rq.path_tuple_size != rq.disk_tuple_size && record.rescans < MAX_RESCANS {
            // This is the only sign that a path of another transport has joined.
            path.act(Action::Wake);
        }
        terms = terms.for_namespace(record);
    }
    let format = record.and_then(Record::format);
    route::choose(rq, format, metadata, &terms, attempt.cause).map_err(Hindrance::Refused)
}

/// Sends a request to another path, and keeps the core's multipath from choosing this one again.
fn give_way(path: &impl Path, rq: &Request) -> Hindrance {
    if rq.sender == Sender::Multipath {
        path.act(Action::Disable(rq.nsid));
        path.act(Action::Wake);
    }
    Hindrance::OtherPath
}

#[cold]
fn admit(
    path: &impl Path,
    rq: &Request,
    record: Record,
    attempt: &Attempt,
) -> Result<(), Hindrance> {
    let (is_native, has_other_path, now) = (
        rq.sender == Sender::Multipath,
        has_other_path(path, rq),
        path.now(),
    );
    // Such a read has damage that only its next verdict counts.
    let must_stay = matches!(attempt.cause, Cause::Confirming(_) | Cause::Disputed(_));
    match record.standing {
        Standing::Replaced if is_native => return Err(give_way(path, rq)),
        Standing::Suspended if is_native && has_other_path && !must_stay => {
            return Err(give_way(path, rq))
        }
        _ => {}
    }
    match record.knowledge {
        Knowledge::Known => {}
        _ if now < path.with_state(|state| state.hold_until) => return Err(Hindrance::Wait),
        _ if has_other_path => return Err(give_way(path, rq)),
        _ => return Err(Hindrance::Refused(Refusal::UnknownFormat)),
    }
    let Some((case, until)) = attempt.trial.filter(|_| has_other_path) else {
        return Ok(());
    };
    match record.has_better_path {
        true if must_stay => Ok(()),
        true => {
            // The worker must be able to enable the path again, however often it has scanned.
            path.update(rq.nsid, |record| Record {
                rescans: 0,
                ..record
            });
            Err(give_way(path, rq))
        }
        false if now >= until => Ok(()),
        false => match path.with_state(|state| state.conduct.step(Event::Accused(case), now)) {
            Outcome::Wait(is_new) => {
                if is_new {
                    path.act(Action::Wake);
                }
                Err(Hindrance::Wait)
            }
            _ => Ok(()),
        },
    }
}

/// Judges an attempt that the target has answered, and makes `attempt` the one that would follow.
/// `rq` has the command as it was sent. Any context.
#[inline]
pub fn conclude(
    path: &impl Path,
    rq: &Request,
    plan: Option<&Plan>,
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

#[cold]
fn circumstances(path: &impl Path, rq: &Request) -> Circumstances {
    let record = path.record(rq.nsid);
    Circumstances {
        is_strict: path.terms().is_strict,
        target_checks: record.is_some_and(|record| record.target.checks()),
        rejects_pract: record.is_none_or(|record| record.rejects_pract),
        has_other_path: has_other_path(path, rq),
        has_better_path: record.is_some_and(|record| record.has_better_path),
    }
}

/// Tells the path what a verdict has shown, and returns the next attempt.
#[cold]
fn learn(path: &impl Path, rq: &Request, attempt: Attempt, verdict: &Verdict) -> Attempt {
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
    let outcome = blamed.map(|_| path.with_state(|state| state.conduct.step(Event::Damaged, now)));
    let Next::Retry(cause) = verdict.next else {
        return attempt.after_error();
    };
    let case = |damage: Option<Damage>| Case {
        nsid: rq.nsid,
        block: rq
            .slba
            .saturating_add(damage.map_or(0, |damage| damage.block as u64)),
        check: damage
            .filter(|_| rq.opcode == READ)
            .map_or(0, |damage| Command::check_bit(damage.mismatch.field)),
    };
    let case = match (cause, blamed) {
        (Cause::Disputed(damage), _) => Some(case(Some(damage))),
        (_, Some(finding)) if outcome == Some(Outcome::Repeated) => Some(case(finding.damage)),
        _ => None,
    };
    Attempt {
        cause,
        retries: attempt.retries.saturating_add(1),
        trial: case.map(|case| (case, now.saturating_add(TRIAL_MS))),
    }
}
