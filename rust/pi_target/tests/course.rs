// SPDX-License-Identifier: GPL-2.0

//! The courses to a backing, against a model of a mirror that may be under a volume.

#[path = "../../seeded.rs"]
mod seeded;

use pi_engine::Condition;
use pi_target::course::*;
use pi_target::offer::Device;
use proptest::{prelude::*, sample::select};

#[derive(Clone, Debug)]
struct Stack {
    device: Device,
    /// The first leg serves every read, unless md retries one.
    legs: [Condition; 2],
    has_profile: bool,
    /// The pauses for which a volume stays suspended, and whether its next table has a profile.
    suspension: Option<(u16, bool)>,
    is_dead: bool,
    has_lost_leg: bool,
    /// What the command's memory holds after a read.
    memory: Option<(Condition, Carried)>,
    passes: Vec<(Pass, Outcome)>,
}

impl Stack {
    fn resume(&mut self) {
        if let Some((_, has_profile)) = self.suspension.take() {
            self.has_profile = has_profile;
        }
    }

    fn pass(&mut self, pass: Pass, is_write: bool) -> Outcome {
        assert!(
            pass != Pass::Direct || self.device != Device::Volume,
            "dm may hold this bio, and crash"
        );
        assert!(
            pass != Pass::Guarded || self.device == Device::Volume,
            "only dm may wait under the lock"
        );
        self.memory = None;
        if pass.carries() == Carried::Tuples && !self.has_profile {
            return Err(Failure::NoProfile);
        } else if self.is_dead || self.suspension.is_some() && pass.is_readahead() {
            return Err(Failure::Refused);
        }
        self.resume();
        let is_refused =
            |leg: Condition| pass.carries() == Carried::DataAlone && leg != Condition::Sound;
        if is_write {
            return Ok(());
        } else if is_refused(self.legs[0]) && pass == Pass::Bare && self.device != Device::Drive {
            match is_refused(self.legs[1]) {
                true => self.has_lost_leg = true,
                false => self.legs[0] = Condition::Sound,
            }
        }
        self.memory = (!is_refused(self.legs[0])).then_some((self.legs[0], pass.carries()));
        self.memory.map(drop).ok_or(Failure::Error(EILSEQ))
    }
}

struct Run<'a>(&'a mut Stack, bool);

impl Backend for Run<'_> {
    fn run(&mut self, pass: Pass) -> Outcome {
        let outcome = self.0.pass(pass, self.1);
        self.0.passes.push((pass, outcome));
        assert!(self.0.passes.len() < 300, "the course does not end");
        outcome
    }

    fn condition(&mut self) -> Condition {
        assert_eq!(self.0.memory.unwrap().1, Carried::Tuples);
        self.0.memory.unwrap().0
    }

    fn pause(&mut self) {
        match &mut self.0.suspension {
            Some((left @ 1.., _)) => *left -= 1,
            _ => self.0.resume(),
        }
    }
}

fn cases() -> impl Strategy<Value = (Course, Stack)> {
    use Condition::*;
    let device = select(vec![
        Device::Drive,
        Device::Array,
        Device::Volume,
        Device::Volume,
    ]);
    let legs = select(vec![
        [Sound; 2],
        [Damaged, Sound],
        [Damaged; 2],
        [HasStockTags; 2],
    ]);
    let need = select(vec![Need::Data, Need::Tuples, Need::Tags, Need::Raw]);
    let suspension = prop::option::of((0..240u16, any::<bool>()));
    let rare = || prop::bool::weighted(0.15);
    (
        device,
        legs,
        need,
        suspension,
        any::<bool>(),
        [rare(), rare(), rare()],
    )
        .prop_map(
            |(device, legs, need, suspension, is_wary, [is_write, is_dead, lacks_profile])| {
                let can_carry = !lacks_profile;
                let need = match need {
                    _ if !can_carry => Need::Data,
                    Need::Tuples | Need::Raw if is_write => Need::Tags,
                    need => need,
                };
                let is_wary = !is_write && (is_wary || legs[0] == HasStockTags);
                let stack = Stack {
                    device,
                    legs,
                    has_profile: can_carry,
                    suspension: suspension.filter(|_| device == Device::Volume),
                    is_dead,
                    has_lost_leg: false,
                    memory: None,
                    passes: Vec::new(),
                };
                (
                    Course {
                        is_write,
                        device,
                        need,
                        can_carry,
                        is_wary,
                    },
                    stack,
                )
            },
        )
}

/// Runs a course as the module does, and returns its result with the stack as that leaves it.
fn serve(course: Course, mut stack: Stack) -> (Result<Carried, Failure>, Stack) {
    let mut run = Run(&mut stack, course.is_write);
    let outcome = run.run(course.first_pass());
    (
        course
            .settle(outcome)
            .unwrap_or_else(|| course.finish(outcome, &mut run)),
        stack,
    )
}

#[test]
fn a_read_reports_what_its_memory_holds() {
    seeded::check(cases(), |(course, before)| {
        let (result, after) = serve(course, before.clone());
        assert!(result.is_err() || !before.is_dead);
        if let (Ok(carried), false) = (result, course.is_write) {
            assert_eq!(
                after.memory.map(|memory| memory.1),
                Some(carried),
                "{after:?}"
            );
        }
    });
}

#[test]
fn sound_blocks_are_served_through_any_suspension() {
    seeded::check(cases(), |(course, before)| {
        let (result, after) = serve(
            course,
            Stack {
                legs: [Condition::Sound; 2],
                is_dead: false,
                ..before.clone()
            },
        );
        let keeps_tuples = course.need != Need::Data && after.has_profile;
        assert_eq!(
            result == Ok(Carried::Tuples),
            keeps_tuples || course.device == Device::Drive && course.can_carry
        );
        assert!(result.is_ok());
        if before.suspension.is_none() && !(course.is_write && course.need == Need::Tags) {
            assert_eq!(after.passes.len(), 1);
        }
    });
}

#[test]
fn a_mirror_mends_a_rotten_leg() {
    seeded::check(cases(), |(course, before)| {
        let (result, after) = serve(
            course,
            Stack {
                legs: [Condition::Damaged, Condition::Sound],
                is_dead: false,
                ..before
            },
        );
        // Without a profile, a wary read cannot tell rot from stock tags.
        let can_tell = !course.is_wary || after.has_profile && course.can_carry;
        if !course.is_write
            && course.device != Device::Drive
            && course.need != Need::Raw
            && can_tell
        {
            assert!(result.is_ok());
            assert_eq!(
                (after.memory.unwrap().0, after.legs[0]),
                (Condition::Sound, Condition::Sound)
            );
        }
    });
}

#[test]
fn stock_tags_are_served_and_cost_no_leg() {
    seeded::check(cases(), |(course, before)| {
        let course = Course {
            is_wary: !course.is_write,
            ..course
        };
        let (result, after) = serve(
            course,
            Stack {
                legs: [Condition::HasStockTags; 2],
                ..before
            },
        );
        assert!(!after.has_lost_leg, "{after:?}");
        if !course.is_write && !after.is_dead && course.can_carry && after.has_profile {
            assert_eq!(result, Ok(Carried::Tuples));
        }
    });
}

#[test]
fn every_write_has_a_pass_whose_errors_a_mirror_acts_on() {
    seeded::check(cases(), |(course, before)| {
        if let ((Ok(_), after), true) = (serve(course, before), course.is_write) {
            assert!(after
                .passes
                .iter()
                .any(|(pass, outcome)| !pass.is_readahead() && outcome.is_ok()));
        }
    });
}
