// SPDX-License-Identifier: GPL-2.0

//! Judges one attempt at a request: what its status is, where any damage was done, and whether and
//! why it is sent again.

use crate::{
    health::DamagedBlock,
    request::{
        RequestSnapshot,
        READ,
        WRITE,
        ZONE_APPEND, //
    },
    route::{
        Place,
        TransferPlan, //
    }, //
};
use pi_engine::{
    status,
    Command,
    Damage,
    Findings, //
};
use t10pi::Field;

pub use crate::cause::Cause;

/// The most retries of a request for damage. These retries leave the core's `nvme_request::retries`
/// alone, so they neither depend on `nvme_core.max_retries` nor use up what a failover needs.
///
/// Retries of every [`Cause`] share the one count in [`Attempt`], which belongs to the request on
/// this path, and so starts again after a failover. The guest tests `damage-report` and
/// `changing-memory` expect this number too.
pub const MAX_RETRIES: u8 = 5;
/// The most retries after the target has refused the length.
const MAX_REFORMATS: u8 = 3;

/// One attempt at a request.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Attempt {
    /// Why the attempt is made.
    pub cause: Cause,
    /// The retries that [`judge`] has asked for.
    pub retries: u8,
    /// The block whose cross-check the attempt waits for, and the time at which it stops waiting.
    pub(crate) cross_check: Option<(DamagedBlock, i64)>,
}

impl Attempt {
    /// The attempt that the NVMe core would make if this one ended with an error.
    pub fn after_error(self) -> Self {
        Self {
            cause: Cause::AfterError,
            cross_check: None,
            ..self
        }
    }
}

/// What the host has seen of a request's blocks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Seen {
    /// The host has checked nothing.
    #[default]
    Nothing,
    /// The host has checked the blocks in the form in which they crossed the wire, and so has seen
    /// the same bytes as the target.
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

/// What [`judge`] needs to know of the path, besides the attempt's own result.
#[derive(Clone, Copy, Debug, Default)]
pub struct Circumstances {
    /// Whether a `strict` rule applies.
    pub is_strict: bool,
    /// Whether the target is known to make the checks that a command asks for.
    pub target_checks: bool,
    /// Whether the target is known to refuse PRACT, so that a refused length does not mean a new
    /// format.
    pub rejects_pract: bool,
    /// Whether the request could take another path.
    pub has_other_path: bool,
    /// Whether another path has just read a block that this path had damaged.
    pub has_better_path: bool,
}

/// Where damage was done.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    /// The block was damaged at the target, before it was sent.
    Medium,
    /// The block was damaged between the host and the target.
    Path,
    /// The block was damaged in the host's memory, or its tuple was wrong from the start.
    Host,
}

/// Who has found damage.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Finder {
    /// Only the host has found the damage.
    Host,
    /// The target has named a check that failed.
    Target,
    /// The target has only reported an internal error.
    VagueTarget,
}

/// A failed check, for the counters and the log.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Finding {
    /// The field of the tuple whose check failed.
    pub field: Field,
    /// The block, if the host could tell.
    pub damage: Option<Damage>,
    /// Who has found the damage.
    pub finder: Finder,
    /// Where the damage was done.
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
    /// The request goes back to the NVMe core.
    Complete,
    /// The request was cut. So many of its bytes are done, and the rest are sent next.
    Continue(u32),
    /// The request is sent again.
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
    /// The NVMe status of the attempt. It is never 0 for an attempt that is retried, because the
    /// driver takes a request whose status is 0 for a new one.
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
/// Linux's target reports the failure of a drive as an internal error too, but with `DO_NOT_RETRY`.
pub fn may_hide_damage(status: u16) -> bool {
    status::code(status) == status::INTERNAL
        && status & (status::DO_NOT_RETRY | status::RETRY_DELAY) == 0
}

/// Whether two reads have found the same damage. An adapter may report the expected and the actual
/// value in either order.
fn is_same(one: Damage, other: Damage) -> bool {
    let key =
        |Damage { block, mismatch }| (block, mismatch.field, mismatch.expected ^ mismatch.actual);
    key(one) == key(other)
}

/// The arguments of [`judge`], for a request that has a plan.
struct Judge<'a> {
    rq: &'a RequestSnapshot,
    plan: &'a TransferPlan,
    attempt: Attempt,
    circumstances: Circumstances,
}

/// Gives the verdict on an attempt that the target has answered. `rq` has the command as it was
/// sent, and `plan` is that of its route.
#[inline]
pub fn judge(
    rq: &RequestSnapshot,
    plan: Option<&TransferPlan>,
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

/// The verdict on a request of the block layer's whose length the target has refused.
#[cold]
fn judge_length(
    rq: &RequestSnapshot,
    plan: Option<&TransferPlan>,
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

    /// Completes the request with `DO_NOT_RETRY`. A passthrough command keeps its status, since the
    /// core never retries one.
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

    /// The verdict on an attempt that has succeeded. If an earlier attempt found damage, the block
    /// is good on the medium, and so the path is reported.
    #[inline]
    fn served(&self) -> Verdict {
        let next = match self.plan.layout.data_len() as u32 {
            done if done < self.rq.bytes && !self.rq.is_passthrough() => Next::Continue(done),
            _ => Next::Complete,
        };
        let finding = match self.attempt.cause {
            Cause::Confirming(damage) | Cause::CrossChecking(damage) => {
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

    /// The verdict for [`Seen::Memory`]. The memory has changed in flight, or the bytes were
    /// damaged between memory and the adapter. The two look the same, and a retry by software mends
    /// either or catches it again.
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

    /// The verdict on a read that the target has completed with success, and in which the host has
    /// found `damage`. `is_unfilled` says that the target never sent that block.
    #[cold]
    fn found_by_host(&self, damage: Damage, is_unfilled: bool) -> Verdict {
        let failed = status::of(damage.mismatch.field);
        let was_checked = self.circumstances.target_checks
            && self.rq.command.control & Command::check_bit(damage.mismatch.field) != 0;
        let on_medium = self
            .give_up(failed)
            .reporting(Finding::of_host(damage, Origin::Medium));
        let on_path = self.damaged_on_path(failed, Finding::of_host(damage, Origin::Path));
        match self.attempt.cause {
            _ if is_unfilled || was_checked => on_path,
            Cause::Unchecked => on_medium,
            Cause::Confirming(before) if is_same(before, damage) => {
                match self.circumstances.has_other_path && self.can_retry() {
                    true => Verdict::retry(failed, Cause::CrossChecking(damage)),
                    false => on_medium,
                }
            }
            Cause::CrossChecking(before)
                if is_same(before, damage) && !self.circumstances.has_better_path =>
            {
                on_medium
            }
            Cause::Confirming(_) | Cause::CrossChecking(_) => on_path,
            _ if self.can_retry() => Verdict::retry(failed, Cause::Confirming(damage)),
            _ => on_path,
        }
    }

    /// Reports damage on the path, and retries the request if it may be retried.
    fn damaged_on_path(&self, status: u16, finding: Finding) -> Verdict {
        match self.can_retry() && !self.rq.is_passthrough() {
            true => Verdict::retry(status, Cause::AfterPathDamage),
            false => self.give_up(status),
        }
        .reporting(finding)
    }

    /// The verdict on a command that the target has failed. `damage` is what the host has found on
    /// its own side.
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
            // Only a write can be sent again without knowing how much of the command was done.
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

    /// The verdict on a read whose error names no check. An internal error may hide damage, so the
    /// read is retried as [`Cause::Unchecked`] if the host can make the checks itself.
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
