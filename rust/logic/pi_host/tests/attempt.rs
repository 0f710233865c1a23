// SPDX-License-Identifier: GPL-2.0

//! The verdicts that the simulation does not reach, or does not look at closely.

use pi_engine::{status, Command, Damage, Findings};
use pi_host::attempt::{Cause, Finder, Next, Origin::*, *};
use pi_host::request::*;
use pi_host::route::{self, Constraints};
use t10pi::{Field, Format, Mismatch, PiType, Width};

const GUARD: u16 = 0x282;
const CONSTRAINTS: Constraints = Constraints {
    has_engine: true,
    is_strict: false,
    accepts_stock_tags: false,
    marks_tuples: true,
    rejects_append_tuples: false,
    max_wire: 1 << 20,
};

fn damage(actual: u64) -> Damage {
    Damage {
        block: 1,
        mismatch: Mismatch {
            field: Field::Guard,
            expected: 0,
            actual,
        },
    }
}

fn wire(damage: Option<Damage>) -> Seen {
    Seen::Wire(Findings {
        damage,
        ..Findings::default()
    })
}

/// Has a request answered in these ways, one attempt after another. Returns the verdicts.
fn verdicts(
    opcode: u8,
    metadata: Option<Metadata>,
    circumstances: Circumstances,
    answers: &[(u16, Seen)],
) -> Vec<Verdict> {
    let format = Format::with_tuple(4096, PiType::Type1, Width::Guard16);
    let tuple_size = if metadata.is_some() { 8 } else { 0 };
    let rq = RequestSnapshot {
        opcode,
        bytes: 8192,
        path_tuple_size: tuple_size,
        disk_tuple_size: tuple_size,
        ..RequestSnapshot::default()
    };
    let mut attempt = Attempt::default();
    let answer = |&(status, seen): &(u16, Seen)| {
        let route =
            route::choose(&rq, Some(format), metadata, &CONSTRAINTS, attempt.cause).unwrap();
        let sent = RequestSnapshot {
            command: route.command,
            ..rq
        };
        let verdict = judge(
            &sent,
            route.plan.as_ref(),
            attempt,
            Observed { status, seen },
            circumstances,
        );
        if let Next::Retry(cause) = verdict.next {
            (attempt.cause, attempt.retries) = (cause, attempt.retries + 1);
        }
        verdict
    };
    answers.iter().map(answer).collect()
}

fn origins(verdicts: &[Verdict]) -> Vec<Option<Origin>> {
    verdicts
        .iter()
        .map(|verdict| verdict.finding.map(|finding| finding.origin))
        .collect()
}

#[test]
fn a_read_is_blamed_on_the_medium_only_for_the_same_mismatch_twice() {
    let (one, other, sound) = (
        (0, wire(Some(damage(1)))),
        (0, wire(Some(damage(2)))),
        (0, wire(None)),
    );
    for (target_checks, answers, expected) in [
        (false, [one, one], [None, Some(Medium)]),
        (false, [one, other], [None, Some(Path)]),
        (false, [one, sound], [None, Some(Path)]),
        (true, [one, one], [Some(Path), Some(Path)]),
        (
            false,
            [(status::INTERNAL, Seen::Nothing), one],
            [None, Some(Medium)],
        ),
    ] {
        let circumstances = Circumstances {
            target_checks,
            ..Circumstances::default()
        };
        assert_eq!(
            origins(&verdicts(READ, None, circumstances, &answers)),
            expected
        );
    }
}

#[test]
fn a_write_that_gets_internal_errors_counts_as_damaged_from_the_second_on() {
    let all = verdicts(
        WRITE,
        None,
        Circumstances::default(),
        &[(status::INTERNAL, wire(None)); 6],
    );
    assert_eq!(origins(&all[..3]), [None, Some(Path), Some(Path)]);
    assert_eq!(
        all[1].finding.map(|finding| finding.finder),
        Some(Finder::VagueTarget)
    );
    assert_eq!(
        (all[5].next, all[5].status),
        (Next::Complete, status::INTERNAL | status::DO_NOT_RETRY)
    );

    // Linux's target marks the failure of a drive as final.
    let failure = status::INTERNAL | status::DO_NOT_RETRY;
    let all = verdicts(
        WRITE,
        None,
        Circumstances::default(),
        &[(failure, wire(None))],
    );
    assert_eq!((all[0].next, all[0].finding), (Next::Complete, None));
}

#[test]
fn memory_that_differs_is_sent_again_unless_its_tuples_have_an_owner() {
    let tuples = |from_block_layer| {
        Some(Metadata {
            len: 16,
            from_block_layer,
            checks: Command::CHECK_GUARD,
            app_tag: 0,
        })
    };
    for (metadata, is_strict, is_retried) in [
        (None, true, true),
        (tuples(true), false, true),
        (tuples(true), true, false),
        (tuples(false), false, false),
    ] {
        let circumstances = Circumstances {
            is_strict,
            ..Circumstances::default()
        };
        let verdict = verdicts(
            WRITE,
            metadata,
            circumstances,
            &[(0, Seen::Memory(damage(1)))],
        )[0];
        let expected = if is_retried {
            (Next::Retry(Cause::AfterChange), None)
        } else {
            (Next::Complete, Some(Host))
        };
        assert_eq!(
            (verdict.status, (verdict.next, origins(&[verdict])[0])),
            (GUARD, expected)
        );
    }
}

#[test]
fn a_refused_length_is_tried_three_more_times() {
    let refusal = (status::BAD_LENGTH, Seen::Nothing);
    let lessons = |opcode| {
        Vec::from_iter(
            verdicts(opcode, None, Circumstances::default(), &[refusal; 4])
                .iter()
                .map(|verdict| verdict.lesson),
        )
    };
    let doubt = Some(Lesson::FormatInDoubt);
    assert_eq!(lessons(WRITE), [doubt, doubt, doubt, None]);
    assert_eq!(lessons(ZONE_APPEND)[0], Some(Lesson::RejectsAppendTuples));
}
