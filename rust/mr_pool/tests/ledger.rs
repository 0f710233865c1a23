// SPDX-License-Identifier: GPL-2.0

//! A pool's arithmetic. Each case plays the workers itself.

#[path = "../../seeded.rs"]
mod seeded;

use mr_pool::{Ledger, Limits, Step};
use proptest::collection::vec;

const LIMITS: Limits = Limits {
    depth: 16,
    reserve: 2,
    idle_ms: 0,
};

/// Does all that is due at `now`, on a device with room for `room` MRs. Returns how many it made.
fn work(ledger: &mut Ledger, now: i64, room: usize) -> usize {
    let mut made = 0;
    while let Some(step) = ledger.step(now) {
        match step {
            Step::Make if ledger.total() < room => made += usize::from(ledger.made(now)),
            Step::Make => ledger.refused(now),
            Step::Destroy => {}
        }
    }
    made
}

fn filled(limits: Limits) -> Ledger {
    let mut ledger = Ledger::new(limits);
    while ledger.begin_reserve() {
        assert!(ledger.made(0));
    }
    ledger
}

/// Lends `count` MRs, with the workers keeping up, and takes them back.
fn burst(ledger: &mut Ledger, count: usize, now: i64) {
    for _ in 0..count {
        assert!(ledger.lend());
        work(ledger, now, usize::MAX);
    }
    (0..count).for_each(|_| ledger.returned());
}

#[test]
fn an_unused_pool_makes_nothing_and_a_miss_makes_its_reserve() {
    let mut ledger = Ledger::new(LIMITS);
    assert_eq!(ledger.due(), i64::MAX);
    assert!(!ledger.lend());
    assert_eq!(work(&mut ledger, 0, usize::MAX), LIMITS.reserve);
}

#[test]
fn one_request_at_a_time_needs_only_the_reserve() {
    let mut ledger = filled(Limits {
        reserve: 1,
        ..LIMITS
    });
    (0..3).for_each(|_| burst(&mut ledger, 1, 0));
    assert_eq!(ledger.total(), 1);
}

#[test]
fn grows_ahead_of_demand_up_to_the_depth() {
    let mut ledger = filled(LIMITS);
    burst(&mut ledger, 4, 0);
    assert_eq!(ledger.total(), 7);
    burst(&mut ledger, LIMITS.depth, 0);
    assert_eq!(ledger.total(), LIMITS.depth);
    assert_eq!(
        filled(Limits {
            reserve: usize::MAX,
            ..LIMITS
        })
        .total(),
        LIMITS.depth
    );
}

#[test]
fn a_miss_aims_further() {
    let mut ledger = filled(LIMITS);
    assert_eq!([(); 4].map(|()| ledger.lend()), [true, true, false, false]);
    assert_eq!(work(&mut ledger, 0, usize::MAX), 6);
}

#[test]
fn a_full_device_is_asked_less_and_less_often_and_only_on_demand() {
    let mut ledger = filled(LIMITS);
    assert!(ledger.lend() && ledger.lend());
    let mut now = 0;
    for pause in [10, 20, 40, 80, 160, 320, 640, 1000, 1000] {
        work(&mut ledger, now, 2);
        assert_eq!(ledger.due(), i64::MAX);
        assert!(!ledger.lend());
        assert_eq!(ledger.due(), now + pause);
        now += pause;
    }
    assert_eq!(work(&mut ledger, now, usize::MAX), 6);
}

#[test]
fn an_idle_surplus_goes_back_in_step_with_the_load() {
    let mut ledger = filled(Limits {
        idle_ms: 100,
        ..LIMITS
    });
    burst(&mut ledger, 12, 0);
    work(&mut ledger, 100, usize::MAX);
    assert_eq!((ledger.total(), ledger.due()), (LIMITS.depth, 200));
    burst(&mut ledger, 3, 150);
    work(&mut ledger, 200, usize::MAX);
    assert_eq!(ledger.total(), 5);
    work(&mut ledger, 300, usize::MAX);
    assert_eq!((ledger.total(), ledger.due()), (LIMITS.reserve, i64::MAX));
}

/// Whatever happens, in any order, no lent MR is destroyed, and the pool comes to rest within its
/// limits.
#[test]
fn any_history_keeps_the_bounds() {
    seeded::check(vec((0..9u8, 0..20usize), 0..300), |history| {
        let (mut ledger, mut reserve) = (filled(LIMITS), LIMITS.reserve);
        let (mut now, mut lent, mut making) = (0, 0, 0);
        for (action, number) in history {
            match action {
                0 | 1 => lent += usize::from(ledger.lend()),
                2 if lent > 0 => (ledger.returned(), lent -= 1).0,
                3 if lent > 0 => (ledger.written_off(), lent -= 1).0,
                4 => making += usize::from(ledger.step(now) == Some(Step::Make)),
                5 if making > 0 && number > 4 => (ledger.made(now), making -= 1).1,
                5 if making > 0 => (ledger.refused(now), making -= 1).0,
                6 => assert!(!ledger.spare() || ledger.total() >= reserve.min(LIMITS.depth)),
                7 => {
                    (
                        reserve = number + 1,
                        ledger.tune(reserve, number as u32 * 10),
                    )
                        .1
                }
                _ => now += number as i64 * 20,
            }
            assert!((lent..=LIMITS.depth).contains(&ledger.total()));
        }
        (0..making).for_each(|_| ledger.refused(now));
        (0..lent).for_each(|_| ledger.returned());
        ledger.tune(reserve, 1);
        (1..5).for_each(|round| _ = work(&mut ledger, now + round * 1000, usize::MAX));
        assert_eq!(
            (ledger.total(), ledger.due()),
            (reserve.min(LIMITS.depth), i64::MAX)
        );
    });
}
