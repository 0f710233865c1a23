// SPDX-License-Identifier: GPL-2.0

//! One attempt at a request, from just before it is sent until it ends.
//!
//! [`Transfer::start`] asks [`transit::begin`] for a route. A protected request takes an integrity
//! MR if one is free. If none is, it goes by software at once, through bounce pages and a plain MR,
//! and the integrity pool grows behind it. Both of those have a reserve, so a request only ever
//! waits for others to end. [`Transfer::end`] checks what has arrived, and asks
//! [`transit::conclude`] for the verdict.

use crate::{
    bios,
    controller::Controller,
    ffi::nvme::Request,
    path::PAGE,
    queue::Queue, //
};
use kernel::{
    page::PAGE_SIZE,
    prelude::*,
    sync::atomic::Relaxed, //
};
use kernel_ext::compat::code;
use pi_engine::{
    status,
    Bounce,
    Command,
    Damage,
    Findings,
    TooShort, //
};
use pi_host::{
    attempt::{
        self,
        Attempt,
        Cause,
        Next,
        Observed,
        Seen, //
    },
    request::READ,
    route::{
        self,
        Place,
        Plan,
        Refusal, //
    },
    transit::{
        self,
        Hindrance, //
    }, //
};
use verbs::{
    mr::Mr,
    signature::SigError, //
};

/// A longer read is checked and copied by a worker, and not in the softirq that completes it.
const MAX_INLINE_READ: usize = 32 << 10;

/// How a request ended. See `enum nvme_rdma_pi_outcome`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Outcome {
    Unsent,
    Abandoned,
    Answered,
}

/// Readies a request that may fail over to a path of another transport, which has no profile.
///
/// Our own paths check the block layer's reads whatever their bios say. They do the same for a file
/// system's once the disk has lost its profile, as it has if there is such a path.
pub(crate) fn leave(rq: &Request) {
    if rq.info().is_multipath {
        bios::skip_checks(rq, rq.info().disk_tuple_size == 0);
    }
}

/// How a request's blocks travel.
#[derive(Default)]
pub(crate) enum Way {
    /// Its memory is sent as it is.
    #[default]
    AsIs,
    /// An integrity MR maps its memory. If that has no tuples, these pages hold the driver's.
    Offload(Plan, Option<Bounce>),
    /// Its blocks are copied to or from these pages, which have the wire's form.
    Software(Plan, Bounce),
}

impl Way {
    pub(crate) fn plan(&self) -> Option<&Plan> {
        match self {
            Self::AsIs => None,
            Self::Offload(plan, _) | Self::Software(plan, _) => Some(plan),
        }
    }

    fn into_pages(self) -> Option<Bounce> {
        match self {
            Self::AsIs => None,
            Self::Offload(_, tuples) => tuples,
            Self::Software(_, bounce) => Some(bounce),
        }
    }

    /// Fills its pages for the request. Returns whether a write's memory had changed since the
    /// block layer made its tuples.
    fn fill(&mut self, rq: &Request) -> Result<bool, TooShort> {
        match self {
            Self::AsIs | Self::Offload(_, None) => Ok(false),
            Self::Offload(plan, Some(tuples)) => bios::stamp(rq, plan, tuples).map(|()| false),
            Self::Software(plan, bounce) if rq.info().opcode == READ => {
                plan.layout.await_peer(bounce.cursor()).map(|()| false)
            }
            Self::Software(plan, bounce) => bios::gather(rq, plan, bounce),
        }
    }

    /// Delivers a read that has succeeded, and looks at the blocks of any request that may have
    /// been damaged. `sig_error` is what its integrity MR found.
    fn look(&mut self, rq: &Request, sig_error: Option<SigError>) -> Result<Seen, TooShort> {
        let (is_read, status) = (rq.info().opcode == READ, rq.status());
        let has_failed_check =
            status::field(status).is_some() || !is_read && attempt::may_hide_damage(status);
        Ok(match (self, sig_error) {
            (Self::Software(plan, bounce), _) if is_read && status == 0 => {
                Seen::Wire(bios::scatter(rq, plan, bounce)?)
            }
            (Self::Software(plan, bounce), _) if has_failed_check => {
                Seen::Wire(bounce.converter(plan.layout).inspect()?)
            }
            // The MR compares a read with the wire, and a write with its memory.
            (Self::Offload(plan, _), Some(error)) => {
                match Damage::of_offload(error, plan.layout.wire).ok_or(TooShort)? {
                    damage if is_read => Seen::Wire(Findings {
                        damage: Some(damage),
                        ..Findings::default()
                    }),
                    damage => Seen::Memory(damage),
                }
            }
            (Self::Offload(plan, tuples), None) if is_read && status == 0 => {
                let findings = bios::verify(rq, plan, tuples.as_mut())?;
                let in_memory = findings.damage.filter(|_| !findings.is_unfilled);
                in_memory.map_or(Seen::Wire(findings), Seen::Memory)
            }
            _ => Seen::Nothing,
        })
    }
}

#[derive(Default)]
pub(crate) struct Transfer {
    pub(crate) way: Way,
    mr: Option<Mr>,
    /// The control field as it came. A passthrough command that is tried again is not set up anew.
    control: u16,
    /// Whether software found that a write's memory had changed since its tuples were made.
    has_changed: bool,
}

impl Transfer {
    /// Fails with `EAGAIN` or `ENOBUFS` if the request must wait, and with `EIO` if it must take
    /// another path.
    pub(crate) fn start(
        ctrl: &Controller,
        queue: &Queue,
        rq: &Request,
        attempt: &Attempt,
    ) -> Result<Self> {
        let (info, mut this) = (rq.info(), Self::default());
        if !info.has_ns {
            return Ok(this);
        }
        let route = transit::begin(&*ctrl.path, &info.into(), bios::metadata(rq), attempt);
        let route = route.map_err(|hindrance| match hindrance {
            Hindrance::Wait => EAGAIN,
            Hindrance::OtherPath => EIO,
            Hindrance::Refused(refusal) => ctrl.refuse(rq, refusal),
        })?;
        this.control = info.control;
        if let Some(plan) = route.plan {
            let integrity = queue.integrity.as_ref().filter(|_| plan.can_offload);
            this.mr = integrity.and_then(|pool| pool.take());
            let started = this.take_way(ctrl, queue, rq, plan);
            started.inspect_err(|_| this.release(ctrl, queue))?;
        }
        if (route.slba, route.command) != (info.slba, info.command()) {
            rq.set_command(route.slba, route.command);
        }
        Ok(this)
    }

    /// Readies the request for offload if it has an integrity MR, and otherwise for software.
    fn take_way(&mut self, ctrl: &Controller, queue: &Queue, rq: &Request, plan: Plan) -> Result {
        let take = |len| {
            queue
                .bounces
                .take(&ctrl.bounce_reserve, len)
                .inspect_err(|_| queue.count_wait())
        };
        self.way = if self.mr.is_some() {
            let tuples = (plan.place == Place::Absent).then(|| take(plan.layout.tuples_len()));
            Way::Offload(plan, tuples.transpose()?)
        } else {
            let len = plan.layout.wire_len();
            let most = (queue.plain.source().pages as usize).saturating_mul(PAGE);
            if len > most {
                return Err(ctrl.refuse(rq, Refusal::TooLong));
            }
            self.mr(queue).ok_or(EAGAIN)?;
            // swiotlb aligns only whole pages of the CPU's, and an MR needs every later entry
            // aligned.
            let unit = if len > PAGE_SIZE { PAGE_SIZE } else { PAGE };
            Way::Software(plan, take(len.next_multiple_of(unit).min(most))?)
        };
        self.has_changed = self
            .way
            .fill(rq)
            .map_err(|TooShort| ctrl.refuse(rq, Refusal::DataLength))?;
        Ok(())
    }

    /// Has a request that was to be sent as it is go through bounce pages. An MR maps no gaps, and
    /// swiotlb leaves one wherever it moves a part of a page.
    #[cold]
    pub(crate) fn copy(&mut self, ctrl: &Controller, queue: &Queue, rq: &Request) -> Result {
        let can_copy = rq.info().has_ns && matches!(self.way, Way::AsIs);
        let plan = route::copy(&rq.info().into())
            .filter(|_| can_copy)
            .ok_or(EINVAL)?;
        // The request has only a plain MR, if any, which must not pass for an integrity MR.
        self.release(ctrl, queue);
        match self.take_way(ctrl, queue, rq, plan) {
            Err(error) if error == code::enobufs() => Err(EAGAIN),
            result => result,
        }
    }

    /// Whether ending it is work for a worker. Whoever polls for a read would not notice that.
    pub(crate) fn is_slow_to_end(&self, rq: &Request) -> bool {
        let reads_blocks = match &self.way {
            Way::AsIs
            | Way::Offload(
                Plan {
                    place: Place::Apart,
                    ..
                },
                _,
            ) => None,
            Way::Offload(plan, _) | Way::Software(plan, _) => Some(plan.layout.data_len()),
        };
        reads_blocks.is_some_and(|len| len > MAX_INLINE_READ)
            && rq.info().opcode == READ
            && !rq.info().is_polled
    }

    /// Its MR, or else a plain one if any is free.
    pub(crate) fn mr(&mut self, queue: &Queue) -> Option<&Mr> {
        self.mr = self.mr.take().or_else(|| queue.plain.take());
        if self.mr.is_none() {
            queue.count_wait();
        }
        self.mr.as_ref()
    }

    /// Gives back what a request holds whose key is invalid.
    fn release(&mut self, ctrl: &Controller, queue: &Queue) {
        self.mr.take().into_iter().for_each(|mr| queue.give(mr));
        if let Some(pages) = core::mem::take(&mut self.way).into_pages() {
            queue.bounces.give(&ctrl.bounce_reserve, pages);
        }
    }

    /// Ends this attempt, and makes `attempt` the one that would follow. `sig_error` is what its
    /// integrity MR found.
    pub(crate) fn end(
        mut self,
        (ctrl, queue): (&Controller, &Queue),
        rq: &Request,
        attempt: &mut Attempt,
        outcome: Outcome,
        sig_error: Option<SigError>,
    ) -> Next {
        let info = rq.info();
        if self.way.plan().is_some() && info.is_passthrough {
            rq.set_command(
                info.slba,
                Command {
                    control: self.control,
                    ..info.command()
                },
            );
        }
        if let Some(mr) = self.mr.take_if(|_| outcome == Outcome::Abandoned) {
            queue.give_dirty(mr, core::mem::take(&mut self.way).into_pages());
        }
        let next = match outcome == Outcome::Answered && info.has_ns {
            true => self.conclude(ctrl, rq, attempt, sig_error),
            false => Next::Complete,
        };
        if outcome != Outcome::Answered || rq.status() != 0 {
            leave(rq);
        } else {
            bios::skip_checks(rq, info.path_tuple_size == 0);
        }
        self.release(ctrl, queue);
        next
    }

    /// Delivers a read, settles the status, and counts and reports what has happened.
    fn conclude(
        &mut self,
        ctrl: &Controller,
        rq: &Request,
        attempt: &mut Attempt,
        sig_error: Option<SigError>,
    ) -> Next {
        let Ok(seen) = self.way.look(rq, sig_error) else {
            rq.set_status(status::INTERNAL | status::DO_NOT_RETRY);
            return Next::Complete;
        };
        let (observed, is_first) = (
            Observed {
                status: rq.status(),
                seen,
            },
            attempt.cause == Cause::First,
        );
        let verdict = transit::conclude(
            &*ctrl.path,
            &rq.info().into(),
            self.way.plan(),
            attempt,
            observed,
        );
        rq.set_status(verdict.status);
        if let Some(finding) = verdict.finding {
            ctrl.damage.report(&ctrl.path, rq, finding);
        }

        let (counts, is_served) = (&ctrl.status, verdict.status == 0);
        let is_retried = matches!(verdict.next, Next::Retry(_));
        let has_stock_tags = matches!(seen, Seen::Wire(findings) if findings.has_stock_tags);
        let has_changed = is_served && self.has_changed && is_first
            || verdict.next == Next::Retry(Cause::AfterChange);
        for (counter, is_due) in [
            (
                &counts.software_requests,
                !is_retried && matches!(self.way, Way::Software(..)),
            ),
            (&counts.stock_tags, is_served && has_stock_tags),
            (&counts.changed_in_flight, has_changed),
        ] {
            if is_due {
                counter.add(1, Relaxed);
            }
        }
        verdict.next
    }
}
