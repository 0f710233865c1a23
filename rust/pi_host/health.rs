// SPDX-License-Identifier: GPL-2.0

//! Whether a path damages data, and for how long that takes it out of use.
//!
//! A path is suspended only after a *trial*, in which another path has read the very block that it
//! damaged. Without that proof, a block that is bad on the medium would cost a good path. So would
//! a standby path that cannot serve, which the NVMe core calls optimized under dm-multipath.

/// A path is tried for its second damaged transfer within this time.
const WINDOW_MS: i64 = 60_000;
/// The first period of suspension and the longest. Each is twice the one before.
const PERIOD_MS: (i64, i64) = (5_000, 300_000);
/// The periods start from the first again once the path has been in use for this long.
const MEMORY_MS: i64 = 600_000;
/// The longest that a trial lasts, and that a request waits for one.
pub const TRIAL_MS: i64 = 5_000;
/// How long the result of a trial stands.
const RULING_MS: i64 = 1_000;

/// How a path has behaved.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Health {
    /// It has damaged nothing.
    #[default]
    Good,
    /// It last damaged a transfer at that time.
    Warned(i64),
    /// It is out of use until that time, wherever another path can serve.
    Suspended(i64),
}

/// The block of a transfer that was damaged.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Case {
    /// Its namespace.
    pub nsid: u32,
    /// Its number.
    pub block: u64,
    /// The bit of the control field for the check that a read failed. It is 0 for a write, whose
    /// blocks may well be bad on the medium until it succeeds.
    pub check: u16,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Trial {
    #[default]
    None,
    /// The path's worker has yet to ask the other paths.
    Wanted(Case),
    /// So many of the other paths have yet to answer, and have until that time.
    Heard(Case, u32, i64),
}

/// Something that bears on a path's health.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event {
    /// The path has damaged a transfer.
    Damaged,
    /// A request waits for a trial of that case.
    Accused(Case),
    /// The path's worker runs.
    Tick,
    /// The worker is about to ask one more path to read the block.
    Summoned,
    /// Another path has read the block of that case, or has failed to.
    Answered(Case, bool),
}

/// What follows from an [`Event`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// Nothing does.
    None,
    /// It was not the first damage of late, so the path is to be tried.
    Repeated,
    /// The request is to wait. If this is true, the worker has a new trial to hold.
    Wait(bool),
    /// The worker is to ask the other paths. It counts as one of them until it has asked them all.
    Summon(Case),
    /// Another path does better. If this one was in use, it is suspended for so many milliseconds.
    Convicted(Option<i64>),
    /// The path is in use again.
    Restored,
    /// The last conviction no longer shows that another path works.
    Lapsed,
}

/// A path's [`Health`], and its trial.
#[derive(Clone, Copy, Debug, Default)]
pub struct Conduct {
    health: Health,
    trial: Trial,
    /// The length of the last suspension, and its end.
    last_period: Option<(i64, i64)>,
    /// When the last conviction lapses.
    convicted_until: Option<i64>,
    /// The last case in which no other path did better, and when that lapses.
    acquitted: Option<(Case, i64)>,
}

impl Conduct {
    /// Whether the path is out of use, wherever another can serve.
    pub fn is_suspended(&self) -> bool {
        matches!(self.health, Health::Suspended(_))
    }

    /// Whether a later [`Event::Tick`] can change anything.
    pub fn needs_ticks(&self) -> bool {
        self.is_suspended() || self.trial != Trial::None || self.convicted_until.is_some()
    }

    /// Takes an event at the time `now`.
    pub fn step(&mut self, event: Event, now: i64) -> Outcome {
        match (event, self.trial) {
            (Event::Damaged, _) => self.note_damage(now),
            (Event::Accused(case), _)
                if self.acquitted.is_some_and(|it| it.0 == case && now < it.1) =>
            {
                Outcome::None
            }
            (Event::Accused(case), Trial::None) => {
                self.trial = Trial::Wanted(case);
                Outcome::Wait(true)
            }
            (Event::Accused(_), _) => Outcome::Wait(false),
            (Event::Tick, Trial::Wanted(case)) => {
                self.trial = Trial::Heard(case, 1, now.saturating_add(TRIAL_MS));
                Outcome::Summon(case)
            }
            (Event::Tick, Trial::Heard(case, _, until)) if now >= until => self.acquit(case, now),
            (Event::Tick, _) => self.expire(now),
            (Event::Summoned, Trial::Heard(case, waiting, until)) => {
                self.trial = Trial::Heard(case, waiting.saturating_add(1), until);
                Outcome::None
            }
            (Event::Answered(answered, could_read), Trial::Heard(case, waiting, until))
                if answered == case =>
            {
                self.trial = Trial::Heard(case, waiting.saturating_sub(1), until);
                match (could_read, waiting) {
                    (true, _) => self.convict(now),
                    (false, ..=1) => self.acquit(case, now),
                    (false, _) => Outcome::None,
                }
            }
            (Event::Summoned | Event::Answered(..), _) => Outcome::None,
        }
    }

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

    fn acquit(&mut self, case: Case, now: i64) -> Outcome {
        (self.trial, self.acquitted) = (Trial::None, Some((case, now.saturating_add(RULING_MS))));
        Outcome::None
    }

    fn convict(&mut self, now: i64) -> Outcome {
        (self.trial, self.convicted_until) = (Trial::None, Some(now.saturating_add(RULING_MS)));
        if self.is_suspended() {
            return Outcome::Convicted(None);
        }
        let recent = self
            .last_period
            .filter(|(_, end)| now.saturating_sub(*end) < MEMORY_MS);
        let period = recent.map_or(0, |(period, _)| period.saturating_mul(2));
        let period = period.clamp(PERIOD_MS.0, PERIOD_MS.1);
        let end = now.saturating_add(period);
        (self.health, self.last_period) = (Health::Suspended(end), Some((period, end)));
        Outcome::Convicted(Some(period))
    }

    fn expire(&mut self, now: i64) -> Outcome {
        if self
            .convicted_until
            .take_if(|until| now >= *until)
            .is_some()
        {
            return Outcome::Lapsed;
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
