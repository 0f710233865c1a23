// SPDX-License-Identifier: GPL-2.0

//! Tests of `Sizing`, a pool's arithmetic. Each test takes the steps that the workers would take.

#[path = "../../../testing/seeded.rs"]
mod seeded;

use mr_pool::{Limits, Sizing, Step};
use proptest::collection::vec;

const LIMITS: Limits = Limits {
    depth: 16,
    reserve: 2,
    idle_ms: 0,
};

/// Does all that is due at `now`, on a device with room for `room` MRs. Returns the number made.
fn work(sizing: &mut Sizing, now: i64, room: usize) -> usize {
    let mut made = 0;
    while let Some(step) = sizing.step(now) {
        match step {
            Step::Make if sizing.total() < room => made += usize::from(sizing.made(now)),
            Step::Make => sizing.refused(now),
            Step::Destroy => {}
        }
    }
    made
}

fn filled(limits: Limits) -> Sizing {
    let mut sizing = Sizing::new(limits);
    while sizing.begin_reserve() {
        assert!(sizing.made(0));
    }
    sizing
}

/// Lends `count` MRs, with the workers keeping up, and takes them back.
fn burst(sizing: &mut Sizing, count: usize, now: i64) {
    for _ in 0..count {
        assert!(sizing.lend());
        work(sizing, now, usize::MAX);
    }
    (0..count).for_each(|_| sizing.returned());
}

#[test]
fn an_unused_pool_makes_nothing_and_a_miss_makes_its_reserve() {
    let mut sizing = Sizing::new(LIMITS);
    assert_eq!(sizing.due(), i64::MAX);
    assert!(!sizing.lend());
    assert_eq!(work(&mut sizing, 0, usize::MAX), LIMITS.reserve);
}

#[test]
fn one_request_at_a_time_needs_only_the_reserve() {
    let mut sizing = filled(Limits {
        reserve: 1,
        ..LIMITS
    });
    (0..3).for_each(|_| burst(&mut sizing, 1, 0));
    assert_eq!(sizing.total(), 1);
}

#[test]
fn grows_ahead_of_demand_up_to_the_depth() {
    let mut sizing = filled(LIMITS);
    burst(&mut sizing, 4, 0);
    assert_eq!(sizing.total(), 7);
    burst(&mut sizing, LIMITS.depth, 0);
    assert_eq!(sizing.total(), LIMITS.depth);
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
    let mut sizing = filled(LIMITS);
    assert_eq!([(); 4].map(|()| sizing.lend()), [true, true, false, false]);
    assert_eq!(work(&mut sizing, 0, usize::MAX), 6);
}

#[test]
fn a_full_device_is_asked_less_and_less_often_and_only_on_demand() {
    let mut sizing = filled(LIMITS);
    assert!(sizing.lend() && sizing.lend());
    let mut now = 0;
    for pause in [10, 20, 40, 80, 160, 320, 640, 1000, 1000] {
        work(&mut sizing, now, 2);
        assert_eq!(sizing.due(), i64::MAX);
        assert!(!sizing.lend());
        assert_eq!(sizing.due(), now + pause);
        now += pause;
    }
    assert_eq!(work(&mut sizing, now, usize::MAX), 6);
}

#[test]
fn an_idle_surplus_goes_back_in_step_with_the_load() {
    let mut sizing = filled(Limits {
        idle_ms: 100,
        ..LIMITS
    });
    burst(&mut sizing, 12, 0);
    work(&mut sizing, 100, usize::MAX);
    assert_eq!((sizing.total(), sizing.due()), (LIMITS.depth, 200));
    burst(&mut sizing, 3, 150);
    work(&mut sizing, 200, usize::MAX);
    assert_eq!(sizing.total(), 5);
    work(&mut sizing, 300, usize::MAX);
    assert_eq!((sizing.total(), sizing.due()), (LIMITS.reserve, i64::MAX));
}

/// Whatever happens, in any order, no lent MR is destroyed, and the pool comes to rest within its
/// limits.
#[test]
fn any_history_keeps_the_bounds() {
    seeded::check(vec((0..9u8, 0..20usize), 0..300), |history| {
        let (mut sizing, mut reserve) = (filled(LIMITS), LIMITS.reserve);
        let (mut now, mut lent, mut making) = (0, 0, 0);
        for (action, number) in history {
            match action {
                0 | 1 => lent += usize::from(sizing.lend()),
                2 if lent > 0 => (sizing.returned(), lent -= 1).0,
                3 if lent > 0 => (sizing.written_off(), lent -= 1).0,
                4 => making += usize::from(sizing.step(now) == Some(Step::Make)),
                5 if making > 0 && number > 4 => (sizing.made(now), making -= 1).1,
                5 if making > 0 => (sizing.refused(now), making -= 1).0,
                6 => assert!(
                    !sizing.give_up_surplus() || sizing.total() >= reserve.min(LIMITS.depth)
                ),
                7 => {
                    (
                        reserve = number + 1,
                        sizing.tune(reserve, number as u32 * 10),
                    )
                        .1
                }
                _ => now += number as i64 * 20,
            }
            assert!((lent..=LIMITS.depth).contains(&sizing.total()));
        }
        (0..making).for_each(|_| sizing.refused(now));
        (0..lent).for_each(|_| sizing.returned());
        sizing.tune(reserve, 1);
        (1..5).for_each(|round| _ = work(&mut sizing, now + round * 1000, usize::MAX));
        assert_eq!(
            (sizing.total(), sizing.due()),
            (reserve.min(LIMITS.depth), i64::MAX)
        );
    });
}
