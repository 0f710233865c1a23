// SPDX-License-Identifier: GPL-2.0

//! Judges one attempt at a request: what its status is, where any damage was done, and whether and
//! why it is sent again.

use crate::{
    health::Case,
    request::{
        Request,
        READ,
        WRITE,
        ZONE_APPEND, //
    },
    route::{
        Place,
        Plan, //
    }, //
};
use pi_engine::{
    status,
    Command,
    Damage,
    Findings, //
};
use t10pi::Field;

/// The most retries of a request for damage. They leave the core's count alone, so they neither
/// depend on `nvme_core.max_retries` nor use up what a failover needs.
pub const MAX_RETRIES: u8 = 5;
/// The most retries after the target has refused the length.
const MAX_REFORMATS: u8 = 3;

/// Why a request is being sent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Cause {
    /// It is new.
    #[default]
    First,
    /// It ended with an error, and the NVMe core is trying again.
    AfterError,
    /// The target refused its length, so the format may have changed.
    AfterReformat,
    /// Its memory and its tuples differed. Software works on a copy, where they cannot.
    AfterChange,
    /// The path damaged it.
    AfterPathDamage,
    /// The target answered a write with an internal error, which may be its word for damage.
    AfterInternalError,
    /// The target answered a read so. It is asked for no check, so that the host sees the block.
    Unchecked,
    /// The host found this in a read that the target may not have checked. If it finds the same
    /// again, the block is bad on the medium, or the path always damages it in the same way.
    Confirming(Damage),
    /// It did find the same again, and another path is to tell which of the two it is.
    Disputed(Damage),
}

/// One attempt at a request.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Attempt {
    /// Why it is made.
    pub cause: Cause,
    /// The retries that [`judge`] has asked for.
    pub retries: u8,
    /// The trial that it waits for, with the time at which it stops waiting.
    pub(crate) trial: Option<(Case, i64)>,
}

impl Attempt {
    /// The attempt that the NVMe core would make if this one ended with an error.
    pub fn after_error(self) -> Self {
        Self {
            cause: Cause::AfterError,
            trial: None,
            ..self
        }
    }
}

/// What the host has seen of a request's blocks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Seen {
    /// It has checked nothing.
    #[default]
    Nothing,
    /// It has checked the blocks as they crossed the wire, and so has seen what the target did.
    Wire(Findings),
    /// The request's memory differs from the tuples that went with it.
    Memory(Damage),
}

/// How an attempt has ended.
#[derive(Clone, Copy, Debug, Default)]
pub struct Observed {
    /// The target's status.
    pub status: u16,
    /// What the host has seen.
    pub seen: Seen,
}

impl Observed {
    /// Whether neither end has found fault.
    #[inline]
    pub fn is_clean(&self) -> bool {
        match self.seen {
            Seen::Nothing | Seen::Wire(Findings { damage: None, .. }) => self.status == 0,
            Seen::Wire(_) | Seen::Memory(_) => false,
        }
    }
}

/// What else a verdict depends on.
#[derive(Clone, Copy, Debug, Default)]
pub struct Circumstances {
    /// Whether a `strict` rule applies.
    pub is_strict: bool,
    /// Whether the target is known to make the checks that a command asks for.
    pub target_checks: bool,
    /// Whether the target is known to refuse PRACT, and so every length that it gets.
    pub rejects_pract: bool,
    /// Whether the request could take another path.
    pub has_other_path: bool,
    /// Whether another path has just read a block that this one had damaged.
    pub has_better_path: bool,
}

/// Where damage was done.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    /// At the target, before it sent the block.
    Medium,
    /// Between the two ends.
    Path,
    /// In memory, or by whoever made the tuples.
    Host,
}

/// Who has found damage.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Finder {
    /// Only the host has.
    Host,
    /// The target has named a check that failed.
    Target,
    /// The target has only reported an internal error.
    VagueTarget,
}

/// A failed check, for the counters and the log.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Finding {
    /// The check.
    pub field: Field,
    /// The block, if the host could tell.
    pub damage: Option<Damage>,
    /// Who has found it.
    pub finder: Finder,
    /// Where it was done.
    pub origin: Origin,
}

impl Finding {
    fn of_host(damage: Damage, origin: Origin) -> Self {
        Self {
            field: damage.mismatch.field,
            damage: Some(damage),
            finder: Finder::Host,
            origin,
        }
    }
}

/// What becomes of a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Next {
    /// It goes back to the NVMe core.
    Complete,
    /// So many of its bytes are done, and the rest are sent next.
    Continue(u32),
    /// It is sent again.
    Retry(Cause),
}

/// What an attempt has shown about its path, other than damage.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lesson {
    /// The namespace may have been formatted anew.
    FormatInDoubt,
    /// The target takes a Zone Append only without tuples, as Linux does.
    RejectsAppendTuples,
}

/// The result of [`judge`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Verdict {
    /// The status of the attempt. It is never 0 for one that is retried.
    pub status: u16,
    /// What becomes of the request.
    pub next: Next,
    /// The damage to report.
    pub finding: Option<Finding>,
    /// What the path has learnt.
    pub lesson: Option<Lesson>,
}

impl Verdict {
    fn complete(status: u16) -> Self {
        Self {
            status,
            next: Next::Complete,
            finding: None,
            lesson: None,
        }
    }

    fn retry(status: u16, cause: Cause) -> Self {
        Self {
            next: Next::Retry(cause),
            ..Self::complete(status)
        }
    }

    fn reporting(self, finding: Finding) -> Self {
        Self {
            finding: Some(finding),
            ..self
        }
    }
}

/// Whether `status` may be a target's word for a check that failed, as SPDK's internal error is.
/// Linux marks the failure of a drive as final.
pub fn may_hide_damage(status: u16) -> bool {
    status::code(status) == status::INTERNAL
        && status & (status::DO_NOT_RETRY | status::RETRY_DELAY) == 0
}

/// Whether two reads have found the same. An adapter may name the two values in either order.
fn is_same(one: Damage, other: Damage) -> bool {
    let key =
        |Damage { block, mismatch }| (block, mismatch.field, mismatch.expected ^ mismatch.actual);
    key(one) == key(other)
}

struct Judge<'a> {
    rq: &'a Request,
    plan: &'a Plan,
    attempt: Attempt,
    circumstances: Circumstances,
}

/// Gives the verdict on an attempt that the target has answered. `rq` has the command as it was
/// sent, and `plan` is that of its route.
#[inline]
pub fn judge(
    rq: &Request,
    plan: Option<&Plan>,
    attempt: Attempt,
    observed: Observed,
    circumstances: Circumstances,
) -> Verdict {
    if status::code(observed.status) == status::BAD_LENGTH && !rq.is_passthrough() {
        return judge_length(rq, plan, attempt, observed.status, circumstances);
    }
    match (plan, status::field(observed.status)) {
        (Some(plan), _) => Judge {
            rq,
            plan,
            attempt,
            circumstances,
        }
        .judge(observed),
        (None, Some(field)) => Verdict::complete(observed.status).reporting(Finding {
            field,
            damage: None,
            finder: Finder::Target,
            origin: if rq.opcode == READ {
                Origin::Medium
            } else {
                Origin::Host
            },
        }),
        (None, None) => Verdict::complete(observed.status),
    }
}

#[cold]
fn judge_length(
    rq: &Request,
    plan: Option<&Plan>,
    attempt: Attempt,
    status: u16,
    circumstances: Circumstances,
) -> Verdict {
    let has_tuples =
        plan.is_some_and(|plan| plan.layout.wire.has_pi() && !plan.layout.wire.is_wide());
    let lesson = match rq.opcode {
        _ if attempt.retries >= MAX_REFORMATS || circumstances.rejects_pract => {
            return Verdict::complete(status)
        }
        ZONE_APPEND if has_tuples => Lesson::RejectsAppendTuples,
        _ => Lesson::FormatInDoubt,
    };
    Verdict {
        lesson: Some(lesson),
        ..Verdict::retry(status, Cause::AfterReformat)
    }
}

impl Judge<'_> {
    #[inline]
    fn judge(&self, Observed { status, seen }: Observed) -> Verdict {
        let findings = match seen {
            Seen::Memory(damage) => return self.memory_differs(damage, status),
            Seen::Wire(findings) => findings,
            Seen::Nothing => Findings::default(),
        };
        match (status, findings.damage) {
            (0, None) => self.served(),
            (0, Some(damage)) => self.found_by_host(damage, findings.is_unfilled),
            // A target that fails a read need not send its blocks.
            (_, damage) => self.failed(status, damage.filter(|_| !findings.is_unfilled)),
        }
    }

    /// Keeps the core from trying again, as it never does with a passthrough command anyway.
    fn give_up(&self, status: u16) -> Verdict {
        Verdict::complete(
            status
                | if self.rq.is_passthrough() {
                    0
                } else {
                    status::DO_NOT_RETRY
                },
        )
    }

    fn can_retry(&self) -> bool {
        self.attempt.retries < MAX_RETRIES
    }

    #[inline]
    fn served(&self) -> Verdict {
        let next = match self.plan.layout.data_len() as u32 {
            done if done < self.rq.bytes && !self.rq.is_passthrough() => Next::Continue(done),
            _ => Next::Complete,
        };
        let finding = match self.attempt.cause {
            Cause::Confirming(damage) | Cause::Disputed(damage) => {
                Some(Finding::of_host(damage, Origin::Path))
            }
            _ => None,
        };
        Verdict {
            next,
            finding,
            ..Verdict::complete(0)
        }
    }

    /// The memory has changed, or the bytes were damaged between it and the adapter. The two look
    /// the same, and a retry by software mends either or catches it again.
    #[cold]
    fn memory_differs(&self, damage: Damage, status: u16) -> Verdict {
        let failed = status::of(damage.mismatch.field);
        let may_renew = match self.plan.place {
            Place::Absent => true,
            Place::BlockLayer => !self.circumstances.is_strict,
            Place::Apart | Place::Inline => false,
        };
        if may_renew {
            return Verdict::retry(failed, Cause::AfterChange);
        }
        let finder = match status::field(status) {
            Some(_) => Finder::Target,
            None if may_hide_damage(status) => Finder::VagueTarget,
            None => Finder::Host,
        };
        Verdict::complete(failed).reporting(Finding {
            finder,
            ..Finding::of_host(damage, Origin::Host)
        })
    }

    /// The target has called a read good.
    #[cold]
    fn found_by_host(&self, damage: Damage, is_unfilled: bool) -> Verdict {
        let (failed, it) = (status::of(damage.mismatch.field), &self.circumstances);
        let was_checked = it.target_checks
            && self.rq.command.control & Command::check_bit(damage.mismatch.field) != 0;
        let on_medium = self
            .give_up(failed)
            .reporting(Finding::of_host(damage, Origin::Medium));
        let on_path = self.damaged_on_path(failed, Finding::of_host(damage, Origin::Path));
        match self.attempt.cause {
            _ if is_unfilled || was_checked => on_path,
            Cause::Unchecked => on_medium,
            Cause::Confirming(before) if is_same(before, damage) => {
                match it.has_other_path && self.can_retry() {
                    true => Verdict::retry(failed, Cause::Disputed(damage)),
                    false => on_medium,
                }
            }
            Cause::Disputed(before) if is_same(before, damage) && !it.has_better_path => on_medium,
            Cause::Confirming(_) | Cause::Disputed(_) => on_path,
            _ if self.can_retry() => Verdict::retry(failed, Cause::Confirming(damage)),
            _ => on_path,
        }
    }

    fn damaged_on_path(&self, status: u16, finding: Finding) -> Verdict {
        match self.can_retry() && !self.rq.is_passthrough() {
            true => Verdict::retry(status, Cause::AfterPathDamage),
            false => self.give_up(status),
        }
        .reporting(finding)
    }

    /// The target has failed the command. `damage` is what the host has found on its own side.
    #[cold]
    fn failed(&self, status: u16, damage: Option<Damage>) -> Verdict {
        let (control, is_read) = (self.rq.command.control, self.rq.opcode == READ);
        let asks_for_checks = control & Command::PRINFO & !Command::PRACT != 0;
        let (field, finder) = match status::field(status) {
            Some(field) => (field, Finder::Target),
            None if is_read => return self.failed_read(status),
            None if may_hide_damage(status)
                && asks_for_checks
                && self.plan.layout.wire.has_pi() =>
            {
                (Field::Guard, Finder::VagueTarget)
            }
            None => return Verdict::complete(status),
        };
        let field = damage.map_or(field, |damage| damage.mismatch.field);
        let finding = |origin| Finding {
            field,
            damage,
            finder,
            origin,
        };
        let named = damage.map_or(status, |_| status::of(field));
        let is_again = matches!(
            self.attempt.cause,
            Cause::AfterInternalError | Cause::AfterPathDamage
        );
        match finder {
            _ if is_read => Verdict::complete(named).reporting(finding(Origin::Medium)),
            // The host leaves application tags to the target.
            _ if damage.is_some() || field == Field::AppTag => {
                Verdict::complete(named).reporting(finding(Origin::Host))
            }
            // Only a write can be sent again without knowing how much of it was done.
            Finder::VagueTarget
                if self.rq.is_passthrough()
                    || self.rq.opcode != WRITE
                    || !self.can_retry() && !is_again =>
            {
                Verdict::complete(status)
            }
            // One internal error can have many causes, so the first is not counted.
            Finder::VagueTarget if !is_again => Verdict::retry(status, Cause::AfterInternalError),
            _ => self.damaged_on_path(status, finding(Origin::Path)),
        }
    }

    fn failed_read(&self, status: u16) -> Verdict {
        let control = self.rq.command.control;
        let host_can_check = control & Command::PRINFO != 0
            && control & (Command::PRACT | Command::CHECK_APP_TAG) == 0;
        match status::code(status) == status::INTERNAL
            && host_can_check
            && self.can_retry()
            && !self.rq.is_passthrough()
        {
            true => Verdict::retry(status, Cause::Unchecked),
            false => Verdict::complete(status),
        }
    }
}
