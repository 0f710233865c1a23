// SPDX-License-Identifier: GPL-2.0

//! One attempt at a request, from just before it is sent until it ends.
//!
//! [`Transfer::start`] asks [`transit::begin`] for a route. A protected request whose plan has
//! `can_offload` takes an integrity MR if one is free. If none is, the request goes by software at
//! once, through bounce pages and a plain MR, and the integrity pool grows behind it. Bounce pages
//! and plain MRs each have a reserve, so a request only ever waits for others to end.
//! [`Transfer::end`] checks what has arrived, and asks [`transit::conclude`] for the verdict.

use crate::{
    bios,
    controller::Controller,
    damage,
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
        Refusal,
        TransferPlan, //
    },
    transit::{
        self,
        NotSent, //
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
/// Our own paths check the block layer's reads whatever their bios say. They also check a file
/// system's reads once the disk has lost its profile, which it has if there is a path of another
/// transport. So the checks can be cleared in those bios.
pub(crate) fn prepare_failover(rq: &Request) {
    if rq.info().is_multipath {
        bios::skip_checks(rq, rq.info().disk_tuple_size == 0);
    }
}

/// How a request's blocks travel.
#[derive(Default)]
pub(crate) enum TransferMethod {
    /// The request's memory is sent as it is.
    #[default]
    AsIs,
    /// An integrity MR maps the request's memory. If the request has no tuples, these pages hold
    /// the driver's own.
    Offload(TransferPlan, Option<Bounce>),
    /// The blocks are copied to or from these pages, where each block is followed by its metadata,
    /// as on the wire.
    Software(TransferPlan, Bounce),
}

impl TransferMethod {
    pub(crate) fn plan(&self) -> Option<&TransferPlan> {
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

    /// Fills the bounce pages or the driver's tuples before the request is sent. Returns whether a
    /// write's memory had changed since the block layer made its tuples.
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

    /// Copies or verifies a read that has succeeded, and checks the blocks of any request that may
    /// have been damaged. `sig_error` is what the request's integrity MR found.
    fn deliver_and_check(
        &mut self,
        rq: &Request,
        sig_error: Option<SigError>,
    ) -> Result<Seen, TooShort> {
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

/// What one attempt at a request holds, from [`Transfer::start`] to [`Transfer::end`].
#[derive(Default)]
pub(crate) struct Transfer {
    pub(crate) method: TransferMethod,
    mr: Option<Mr>,
    /// The command's original control field. The core does not build a passthrough command anew for
    /// a retry, so [`Transfer::end`] puts this value back.
    control: u16,
    /// Whether software found that a write's memory had changed since its tuples were made.
    has_changed: bool,
}

impl Transfer {
    /// Builds the request's command, and takes the MR and the pages that its plan needs.
    ///
    /// This fails with `EAGAIN` or `ENOBUFS` if the request must wait, with `EIO` if it must take
    /// another path, and with the error of [`Controller::refuse`] if it cannot be sent at all.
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
        let route = route.map_err(|not_sent| match not_sent {
            NotSent::Wait => EAGAIN,
            NotSent::OtherPath => EIO,
            NotSent::Refused(refusal) => ctrl.refuse(rq, refusal),
        })?;
        this.control = info.control;
        if let Some(plan) = route.plan {
            let integrity = queue.integrity.as_ref().filter(|_| plan.can_offload);
            this.mr = integrity.and_then(|pool| pool.take());
            let started = this.prepare(ctrl, queue, rq, plan);
            started.inspect_err(|_| this.release(ctrl, queue))?;
        }
        if (route.slba, route.command) != (info.slba, info.command()) {
            rq.set_command(route.slba, route.command);
        }
        Ok(this)
    }

    /// Readies the request for offload if it has an integrity MR, and otherwise for software.
    fn prepare(
        &mut self,
        ctrl: &Controller,
        queue: &Queue,
        rq: &Request,
        plan: TransferPlan,
    ) -> Result {
        let take = |len| {
            queue
                .bounces
                .take(&ctrl.bounce_reserve, len)
                .inspect_err(|_| queue.count_wait())
        };
        self.method = if self.mr.is_some() {
            let tuples = (plan.place == Place::Absent).then(|| take(plan.layout.tuples_len()));
            TransferMethod::Offload(plan, tuples.transpose()?)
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
            TransferMethod::Software(plan, take(len.next_multiple_of(unit).min(most))?)
        };
        self.has_changed = self
            .method
            .fill(rq)
            .map_err(|TooShort| ctrl.refuse(rq, Refusal::DataLength))?;
        Ok(())
    }

    /// Has a request that was to be sent as it is go through bounce pages. An MR maps no gaps, and
    /// swiotlb leaves one wherever it moves a part of a page.
    #[cold]
    pub(crate) fn copy(&mut self, ctrl: &Controller, queue: &Queue, rq: &Request) -> Result {
        let can_copy = rq.info().has_ns && matches!(self.method, TransferMethod::AsIs);
        let plan = route::copy(&rq.info().into())
            .filter(|_| can_copy)
            .ok_or(EINVAL)?;
        // The request has only a plain MR, if any, and `prepare` would take any MR in `self.mr` for
        // an integrity MR.
        self.release(ctrl, queue);
        match self.prepare(ctrl, queue, rq, plan) {
            Err(error) if error == code::enobufs() => Err(EAGAIN),
            result => result,
        }
    }

    /// Whether a worker should end the request, because it is a long read whose blocks must be
    /// checked or copied. A polled read is ended at once, since its poller would not notice a
    /// completion by a worker.
    pub(crate) fn is_slow_to_end(&self, rq: &Request) -> bool {
        let reads_blocks = match &self.method {
            TransferMethod::AsIs
            | TransferMethod::Offload(
                TransferPlan {
                    place: Place::Apart,
                    ..
                },
                _,
            ) => None,
            TransferMethod::Offload(plan, _) | TransferMethod::Software(plan, _) => {
                Some(plan.layout.data_len())
            }
        };
        reads_blocks.is_some_and(|len| len > MAX_INLINE_READ)
            && rq.info().opcode == READ
            && !rq.info().is_polled
    }

    /// The request's MR. If it has none yet, this takes a plain one, or counts a wait if none is
    /// free.
    pub(crate) fn mr(&mut self, queue: &Queue) -> Option<&Mr> {
        self.mr = self.mr.take().or_else(|| queue.plain.take());
        if self.mr.is_none() {
            queue.count_wait();
        }
        self.mr.as_ref()
    }

    /// Gives back the MR and the pages. The MR's key must be invalid: never registered, or
    /// invalidated.
    fn release(&mut self, ctrl: &Controller, queue: &Queue) {
        self.mr.take().into_iter().for_each(|mr| queue.give(mr));
        if let Some(pages) = core::mem::take(&mut self.method).into_pages() {
            queue.bounces.give(&ctrl.bounce_reserve, pages);
        }
    }

    /// Ends this attempt, and makes `attempt` the one that would follow. `sig_error` is what the
    /// request's integrity MR found.
    pub(crate) fn end(
        mut self,
        (ctrl, queue): (&Controller, &Queue),
        rq: &Request,
        attempt: &mut Attempt,
        outcome: Outcome,
        sig_error: Option<SigError>,
    ) -> Next {
        let info = rq.info();
        if self.method.plan().is_some() && info.is_passthrough {
            rq.set_command(
                info.slba,
                Command {
                    control: self.control,
                    ..info.command()
                },
            );
        }
        if let Some(mr) = self.mr.take_if(|_| outcome == Outcome::Abandoned) {
            queue.give_dirty(mr, core::mem::take(&mut self.method).into_pages());
        }
        let next = match outcome == Outcome::Answered && info.has_ns {
            true => self.conclude(ctrl, rq, attempt, sig_error),
            false => Next::Complete,
        };
        if outcome != Outcome::Answered || rq.status() != 0 {
            prepare_failover(rq);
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
        let Ok(seen) = self.method.deliver_and_check(rq, sig_error) else {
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
            self.method.plan(),
            attempt,
            observed,
        );
        rq.set_status(verdict.status);
        if let Some(finding) = verdict.finding {
            damage::report(&ctrl.damage, &ctrl.path, rq, finding);
        }

        let (counts, is_served) = (&ctrl.status, verdict.status == 0);
        let is_retried = matches!(verdict.next, Next::Retry(_));
        let has_stock_tags = matches!(seen, Seen::Wire(findings) if findings.has_stock_tags);
        let has_changed = is_served && self.has_changed && is_first
            || verdict.next == Next::Retry(Cause::AfterChange);
        for (counter, is_due) in [
            (
                &counts.software_requests,
                !is_retried && matches!(self.method, TransferMethod::Software(..)),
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
