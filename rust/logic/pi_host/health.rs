// SPDX-License-Identifier: GPL-2.0

//! Whether a path damages data, and for how long that takes it out of use.
//!
//! A path is suspended only after a *cross-check*, in which another path has read the very block
//! that this path damaged. Without that proof, a block that is bad on the medium would take a good
//! path out of use. A path could also be suspended in favour of a standby path that cannot serve,
//! which the NVMe core calls optimized under dm-multipath.
//!
//! [`HealthMonitor::step`] is the state machine. `transit` feeds it the events of requests, and
//! `reconcile` those of the workers.

/// A second damaged transfer within this time leads to a cross-check.
const WINDOW_MS: i64 = 60_000;
/// The first period of suspension and the longest. Each period is twice the one before.
const PERIOD_MS: (i64, i64) = (5_000, 300_000);
/// The periods start from the first again once the path has been in use for this long.
const MEMORY_MS: i64 = 600_000;
/// The longest that a cross-check lasts, and that a request waits for one.
pub const CROSS_CHECK_MS: i64 = 5_000;
/// How long the result of a cross-check is used before another is needed.
const RESULT_VALID_MS: i64 = 1_000;

/// How a path has behaved.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Health {
    /// The path has damaged nothing.
    #[default]
    Good,
    /// The path last damaged a transfer at this time.
    Warned(i64),
    /// The path is out of use until this time, wherever another path can serve.
    Suspended(i64),
}

/// The block of a damaged transfer that the other paths read in a cross-check.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DamagedBlock {
    /// The block's namespace.
    pub nsid: u32,
    /// The block's number (LBA).
    pub block: u64,
    /// The bit of the control field for the check that a read failed. It is 0 for a write, whose
    /// blocks may well be bad on the medium until it succeeds.
    pub check: u16,
}

/// How far a path's cross-check has come. A path has one at a time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum CrossCheck {
    #[default]
    None,
    /// The path's worker has yet to ask the other paths.
    Requested(DamagedBlock),
    /// So many of the other paths have yet to answer, and have until this time.
    Running(DamagedBlock, u32, i64),
}

/// Something that bears on a path's health.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event {
    /// The path has damaged a transfer.
    Damaged,
    /// A request waits for a cross-check of this block.
    CrossCheckWanted(DamagedBlock),
    /// The path's worker runs.
    Tick,
    /// The worker is about to ask one more path to read the block.
    PathAsked,
    /// Another path has read this block (`true`), or has failed to (`false`).
    Answered(DamagedBlock, bool),
}

/// What follows from an [`Event`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// Nothing follows.
    None,
    /// The path has damaged another transfer of late, so the request is to ask for a cross-check.
    Repeated,
    /// The request is to wait. With `true` the cross-check is new, and the worker must be woken to
    /// start it.
    Wait(bool),
    /// The worker is to ask the other paths to read this block. The worker itself counts as one
    /// pending answer until it has asked them all, so that an early failure cannot end the
    /// cross-check.
    AskOtherPaths(DamagedBlock),
    /// Another path has read the block, so this path is at fault. If this path was in use, it is
    /// suspended for so many milliseconds.
    AtFault(Option<i64>),
    /// The path is in use again.
    Restored,
    /// The last `AtFault` is too old to show that another path works.
    ResultExpired,
}

/// A path's [`Health`], and the state of its cross-check.
#[derive(Clone, Copy, Debug, Default)]
pub struct HealthMonitor {
    health: Health,
    cross_check: CrossCheck,
    /// The length of the last suspension, and its end.
    last_period: Option<(i64, i64)>,
    /// When the last [`Outcome::AtFault`] expires.
    at_fault_until: Option<i64>,
    /// The last block that no other path could read, and until when no cross-check of it is
    /// repeated.
    inconclusive: Option<(DamagedBlock, i64)>,
}

impl HealthMonitor {
    /// Whether the path is out of use, wherever another can serve.
    pub fn is_suspended(&self) -> bool {
        matches!(self.health, Health::Suspended(_))
    }

    /// Whether a later [`Event::Tick`] can change anything.
    pub fn needs_ticks(&self) -> bool {
        self.is_suspended() || self.cross_check != CrossCheck::None || self.at_fault_until.is_some()
    }

    /// Takes an event at the time `now`.
    pub fn step(&mut self, event: Event, now: i64) -> Outcome {
        match (event, self.cross_check) {
            (Event::Damaged, _) => self.note_damage(now),
            (Event::CrossCheckWanted(damaged), _)
                if self
                    .inconclusive
                    .is_some_and(|(last, until)| last == damaged && now < until) =>
            {
                Outcome::None
            }
            (Event::CrossCheckWanted(damaged), CrossCheck::None) => {
                self.cross_check = CrossCheck::Requested(damaged);
                Outcome::Wait(true)
            }
            (Event::CrossCheckWanted(_), _) => Outcome::Wait(false),
            (Event::Tick, CrossCheck::Requested(damaged)) => {
                self.cross_check =
                    CrossCheck::Running(damaged, 1, now.saturating_add(CROSS_CHECK_MS));
                Outcome::AskOtherPaths(damaged)
            }
            (Event::Tick, CrossCheck::Running(damaged, _, until)) if now >= until => {
                self.end_inconclusive(damaged, now)
            }
            (Event::Tick, _) => self.expire(now),
            (Event::PathAsked, CrossCheck::Running(damaged, waiting, until)) => {
                self.cross_check = CrossCheck::Running(damaged, waiting.saturating_add(1), until);
                Outcome::None
            }
            (
                Event::Answered(answered, could_read),
                CrossCheck::Running(damaged, waiting, until),
            ) if answered == damaged => {
                self.cross_check = CrossCheck::Running(damaged, waiting.saturating_sub(1), until);
                match (could_read, waiting) {
                    (true, _) => self.end_at_fault(now),
                    (false, ..=1) => self.end_inconclusive(damaged, now),
                    (false, _) => Outcome::None,
                }
            }
            (Event::PathAsked | Event::Answered(..), _) => Outcome::None,
        }
    }

    /// Notes a damaged transfer, and returns [`Outcome::Repeated`] if it calls for a cross-check.
    fn note_damage(&mut self, now: i64) -> Outcome {
        let is_repeat = match self.health {
            Health::Suspended(_) => return Outcome::Repeated,
            Health::Warned(time) => now.saturating_sub(time) < WINDOW_MS,
            Health::Good => false,
        };
        self.health = Health::Warned(now);
        if is_repeat {
            Outcome::Repeated
        } else {
            Outcome::None
        }
    }

    /// Ends a cross-check in which no other path has read the block. The path's health is
    /// unchanged.
    fn end_inconclusive(&mut self, damaged: DamagedBlock, now: i64) -> Outcome {
        (self.cross_check, self.inconclusive) = (
            CrossCheck::None,
            Some((damaged, now.saturating_add(RESULT_VALID_MS))),
        );
        Outcome::None
    }

    /// Ends a cross-check in which another path has read the block, and suspends this path.
    fn end_at_fault(&mut self, now: i64) -> Outcome {
        (self.cross_check, self.at_fault_until) =
            (CrossCheck::None, Some(now.saturating_add(RESULT_VALID_MS)));
        if self.is_suspended() {
            return Outcome::AtFault(None);
        }
        let recent = self
            .last_period
            .filter(|(_, end)| now.saturating_sub(*end) < MEMORY_MS);
        let period = recent.map_or(0, |(period, _)| period.saturating_mul(2));
        let period = period.clamp(PERIOD_MS.0, PERIOD_MS.1);
        let end = now.saturating_add(period);
        (self.health, self.last_period) = (Health::Suspended(end), Some((period, end)));
        Outcome::AtFault(Some(period))
    }

    /// Ends `at_fault_until`, or else the suspension, if its time has come.
    fn expire(&mut self, now: i64) -> Outcome {
        if self.at_fault_until.take_if(|until| now >= *until).is_some() {
            return Outcome::ResultExpired;
        }
        match (self.health, self.last_period) {
            (Health::Suspended(end), Some((period, _))) if now >= end => {
                self.health = Health::Warned(end.saturating_sub(period));
                Outcome::Restored
            }
            _ => Outcome::None,
        }
    }
}
