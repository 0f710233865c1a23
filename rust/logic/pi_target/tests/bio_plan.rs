// SPDX-License-Identifier: GPL-2.0

//! Tests each `BioPlan` against a model of a mirror that may be under a volume.

#[path = "../../../testing/seeded.rs"]
mod seeded;

use pi_engine::Condition;
use pi_target::bio_plan::*;
use pi_target::offer::Device;
use proptest::{prelude::*, sample::select};

/// The model of the backing, with a record of the bios that it has had.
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
    bios: Vec<(BioKind, Outcome)>,
}

impl Stack {
    fn resume(&mut self) {
        if let Some((_, has_profile)) = self.suspension.take() {
            self.has_profile = has_profile;
        }
    }

    fn submit(&mut self, kind: BioKind, is_write: bool) -> Outcome {
        assert!(
            kind != BioKind::WithTuples || self.device != Device::Volume,
            "dm may hold this bio, and crash"
        );
        assert!(
            kind != BioKind::WithTuplesReadahead || self.device == Device::Volume,
            "only dm may wait under the lock"
        );
        self.memory = None;
        if kind.carries() == Carried::Tuples && !self.has_profile {
            return Err(Failure::NoProfile);
        } else if self.is_dead || self.suspension.is_some() && kind.is_readahead() {
            return Err(Failure::Refused);
        }
        self.resume();
        let is_refused =
            |leg: Condition| kind.carries() == Carried::DataAlone && leg != Condition::Sound;
        if is_write {
            return Ok(());
        } else if is_refused(self.legs[0])
            && kind == BioKind::DataOnly
            && self.device != Device::Drive
        {
            match is_refused(self.legs[1]) {
                true => self.has_lost_leg = true,
                false => self.legs[0] = Condition::Sound,
            }
        }
        self.memory = (!is_refused(self.legs[0])).then_some((self.legs[0], kind.carries()));
        self.memory.map(drop).ok_or(Failure::Error(EILSEQ))
    }
}

/// The `Backend` of one command. The flag says whether the command is a write.
struct Run<'a>(&'a mut Stack, bool);

impl Backend for Run<'_> {
    fn run(&mut self, kind: BioKind) -> Outcome {
        let outcome = self.0.submit(kind, self.1);
        self.0.bios.push((kind, outcome));
        assert!(self.0.bios.len() < 300, "the course does not end");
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

fn cases() -> impl Strategy<Value = (BioPlan, Stack)> {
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
            |(
                device,
                legs,
                need,
                suspension,
                may_have_stock_tags,
                [is_write, is_dead, lacks_profile],
            )| {
                let can_carry_tuples = !lacks_profile;
                let need = match need {
                    _ if !can_carry_tuples => Need::Data,
                    Need::Tuples | Need::Raw if is_write => Need::Tags,
                    need => need,
                };
                let may_have_stock_tags =
                    !is_write && (may_have_stock_tags || legs[0] == HasStockTags);
                let stack = Stack {
                    device,
                    legs,
                    has_profile: can_carry_tuples,
                    suspension: suspension.filter(|_| device == Device::Volume),
                    is_dead,
                    has_lost_leg: false,
                    memory: None,
                    bios: Vec::new(),
                };
                (
                    BioPlan {
                        is_write,
                        device,
                        need,
                        can_carry_tuples,
                        may_have_stock_tags,
                    },
                    stack,
                )
            },
        )
}

/// Runs `plan` as the module does, and returns its result and the final state of the stack.
fn serve(plan: BioPlan, mut stack: Stack) -> (Result<Carried, Failure>, Stack) {
    let mut run = Run(&mut stack, plan.is_write);
    let outcome = run.run(plan.first_bio());
    (
        plan.result_after_first_bio(outcome)
            .unwrap_or_else(|| plan.finish(outcome, &mut run)),
        stack,
    )
}

#[test]
fn a_read_reports_what_its_memory_holds() {
    seeded::check(cases(), |(plan, before)| {
        let (result, after) = serve(plan, before.clone());
        assert!(result.is_err() || !before.is_dead);
        if let (Ok(carried), false) = (result, plan.is_write) {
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
    seeded::check(cases(), |(plan, before)| {
        let (result, after) = serve(
            plan,
            Stack {
                legs: [Condition::Sound; 2],
                is_dead: false,
                ..before.clone()
            },
        );
        let keeps_tuples = plan.need != Need::Data && after.has_profile;
        assert_eq!(
            result == Ok(Carried::Tuples),
            keeps_tuples || plan.device == Device::Drive && plan.can_carry_tuples
        );
        assert!(result.is_ok());
        if before.suspension.is_none() && !(plan.is_write && plan.need == Need::Tags) {
            assert_eq!(after.bios.len(), 1);
        }
    });
}

#[test]
fn a_mirror_mends_a_rotten_leg() {
    seeded::check(cases(), |(plan, before)| {
        let (result, after) = serve(
            plan,
            Stack {
                legs: [Condition::Damaged, Condition::Sound],
                is_dead: false,
                ..before
            },
        );
        // Without a profile, a read that may meet stock tags cannot tell them from rot.
        let can_tell = !plan.may_have_stock_tags || after.has_profile && plan.can_carry_tuples;
        if !plan.is_write && plan.device != Device::Drive && plan.need != Need::Raw && can_tell {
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
    seeded::check(cases(), |(plan, before)| {
        let plan = BioPlan {
            may_have_stock_tags: !plan.is_write,
            ..plan
        };
        let (result, after) = serve(
            plan,
            Stack {
                legs: [Condition::HasStockTags; 2],
                ..before
            },
        );
        assert!(!after.has_lost_leg, "{after:?}");
        if !plan.is_write && !after.is_dead && plan.can_carry_tuples && after.has_profile {
            assert_eq!(result, Ok(Carried::Tuples));
        }
    });
}

#[test]
fn every_write_has_a_bio_whose_errors_a_mirror_acts_on() {
    seeded::check(cases(), |(plan, before)| {
        if let ((Ok(_), after), true) = (serve(plan, before), plan.is_write) {
            assert!(after
                .bios
                .iter()
                .any(|(kind, outcome)| !kind.is_readahead() && outcome.is_ok()));
        }
    });
}

/// A drive that refuses each read of block `bad`, and counts the reads.
struct CheckingDrive {
    bad: u32,
    reads: u32,
}

impl Backend for CheckingDrive {
    fn run(&mut self, kind: BioKind) -> Outcome {
        self.reads += 1;
        match kind {
            BioKind::Prefix(count @ 1..) if count <= self.bad => Ok(()),
            BioKind::Prefix(1..) => Err(Failure::Error(EILSEQ)),
            _ => panic!("{kind:?} is no part of a search"),
        }
    }

    fn condition(&mut self) -> Condition {
        unreachable!()
    }

    fn pause(&mut self) {}
}

#[test]
fn the_block_that_a_drive_refuses_is_found_in_a_few_reads() {
    seeded::check((1..=2048u32, 0..2100u32), |(blocks, bad)| {
        let mut drive = CheckingDrive { bad, reads: 0 };
        assert_eq!(
            find_refused_block(blocks, &mut drive),
            (bad < blocks).then_some(bad)
        );
        assert!(drive.reads <= 12);
    });
}
