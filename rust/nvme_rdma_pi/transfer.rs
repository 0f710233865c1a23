// SPDX-License-Identifier: GPL-2.0

//! One request, from just before it is sent until it ends.
//!
//! A protected request takes an integrity MR if one is free. If none is, it goes by software at
//! once, through bounce pages and a plain MR, and the integrity pool grows behind it. Both of
//! those have a reserve, so a request only ever waits for others to end.

use crate::{
    bios,
    controller::Controller,
    damage::{
        Evidence,
        Origin, //
    },
    ffi::nvme::Request,
    path::{
        MAX_RESCANS,
        PAGE, //
    },
    queue::Queue,
    record::Flag,
    route::{
        self,
        Place,
        Plan,
        Refusal,
        READ, //
    }, //
};
use kernel::{
    page::PAGE_SIZE,
    prelude::*,
    sync::atomic::Relaxed, //
};
use kernel_ext::{
    compat::code,
    pages::Pages, //
};
use pi_engine::{
    status,
    Bounce,
    Command,
    Damage,
    Findings,
    TooShort, //
};
use t10pi::Field;
use verbs::{
    mr::Mr,
    signature::SigError, //
};

/// A longer read is checked and copied by a worker, and not in the softirq that completes it.
const MAX_INLINE_READ: usize = 32 << 10;
/// This module has a request tried again until it has had so many retries. The core fails one over
/// only if it has had fewer than five.
const MAX_RETRIES: u8 = 3;

/// How a request ended. See `enum nvme_rdma_pi_outcome`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Outcome {
    Unsent,
    Abandoned,
    Answered,
}

/// What is to become of a request that has ended.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Next {
    Complete,
    /// It is sent again, less this many bytes that are done. With none, that counts as a retry.
    Requeue(u32),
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

#[derive(Default)]
pub(crate) struct Transfer {
    pub(crate) plan: Option<Plan>,
    mr: Option<Mr>,
    /// Present if it goes by software.
    bounce: Option<Bounce>,
    /// The control field as it came. A passthrough command that is tried again is not set up anew.
    control: u16,
    /// Whether software found that a write's memory had changed since its tuples were made.
    has_changed: bool,
}

impl Transfer {
    /// Fails with `EAGAIN` or `ENOBUFS` if the request must wait, and with `EIO` if it must take
    /// another path.
    pub(crate) fn start(ctrl: &Controller, queue: &Queue, rq: &Request) -> Result<Self> {
        let (info, path, mut this) = (rq.info(), &ctrl.path, Self::default());
        if !info.has_ns {
            return Ok(this);
        }
        if !info.is_passthrough && path.stands_aside(info) {
            return Err(EIO);
        }
        let record = path.record(info.nsid);
        if let Some(record) = record {
            if path.is_held(record) {
                return Err(EAGAIN);
            } else if record.is(Flag::HasStandIn) && info.is_multipath && !info.is_passthrough {
                path.ctrl.disable_path(info.nsid);
                return Err(EIO);
            } else if info.path_tuple_size != info.disk_tuple_size && record.rescans < MAX_RESCANS {
                // This is the only sign that a path of another transport has joined.
                ctrl.after_scan.kick();
            }
        }
        let format = record.and_then(|it| it.report.format().ok());
        let route = route::choose(info, format, bios::metadata(rq), &path.terms());
        let mut route = route.map_err(|refusal| ctrl.refuse(rq, refusal))?;
        // A request keeps its last status when it is tried again.
        if info.retries != 0 && status::code(rq.status()) == status::INTERNAL {
            route.check_on_host_alone(info);
        }
        (this.plan, this.control) = (route.plan, info.control);

        if let Some(plan) = &route.plan {
            let integrity = queue.integrity.as_ref().filter(|_| plan.can_offload);
            this.mr = integrity.and_then(|pool| pool.take());
            if this.mr.is_none() {
                let started = this.start_software(ctrl, queue, rq, plan);
                started.inspect_err(|_| this.release(ctrl, queue))?;
            } else if plan.place == Place::Absent {
                // This has the driver program the MR to make the tuples. It clears the bit again.
                route.command.control |= Command::PRACT;
            }
        }
        if (route.slba, route.command) != (info.slba, info.command()) {
            rq.set_command(route.slba, route.command);
        }
        Ok(this)
    }

    fn start_software(
        &mut self,
        ctrl: &Controller,
        queue: &Queue,
        rq: &Request,
        plan: &Plan,
    ) -> Result {
        let len = plan.layout.wire_len();
        let most = (queue.plain.source().pages as usize).saturating_mul(PAGE);
        if len > most {
            return Err(ctrl.refuse(rq, Refusal::TooLong));
        }
        self.mr(queue).ok_or(EAGAIN)?;
        // swiotlb aligns only whole pages of the CPU's, and an MR needs every later entry aligned.
        let unit = if len > PAGE_SIZE { PAGE_SIZE } else { PAGE };
        let len = len.next_multiple_of(unit).min(most);
        let bounce = queue.bounces.take(&ctrl.bounce_reserve, len);
        let bounce = self
            .bounce
            .insert(bounce.inspect_err(|_| queue.count_wait())?);
        let has_changed = match rq.info().opcode {
            READ => bounce.converter(plan.layout).await_peer().map(|()| false),
            _ => bios::gather(rq, plan, bounce),
        };
        self.has_changed = has_changed.map_err(|TooShort| ctrl.refuse(rq, Refusal::DataLength))?;
        Ok(())
    }

    /// Has a request that was to be sent as it is go through bounce pages. An MR maps no gaps, and
    /// swiotlb leaves one wherever it moves a part of a page.
    #[cold]
    pub(crate) fn copy(&mut self, ctrl: &Controller, queue: &Queue, rq: &Request) -> Result {
        let plan = route::copy(rq.info()).filter(|_| self.plan.is_none());
        let plan = plan.ok_or(EINVAL)?;
        self.start_software(ctrl, queue, rq, &plan)
            .map_err(|error| {
                if error == code::enobufs() {
                    EAGAIN
                } else {
                    error
                }
            })?;
        self.plan = Some(plan);
        Ok(())
    }

    /// The pages that take the place of the request's own.
    pub(crate) fn pages(&mut self) -> Option<&mut Pages> {
        self.bounce.as_mut().map(|bounce| &mut bounce.pages)
    }

    /// Whether ending it is work for a worker. Whoever polls for a read would not notice that.
    pub(crate) fn is_slow_to_end(&self, rq: &Request) -> bool {
        self.plan.as_ref().is_some_and(|plan| {
            (self.bounce.is_some() || plan.place == Place::BlockLayer)
                && rq.info().opcode == READ
                && plan.layout.data_len() > MAX_INLINE_READ
                && !rq.info().is_polled
        })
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
        if let Some(bounce) = self.bounce.take() {
            queue.bounces.give(&ctrl.bounce_reserve, bounce);
        }
    }

    /// Ends the request. `sig_error` is what its integrity MR found.
    pub(crate) fn end(
        mut self,
        ctrl: &Controller,
        queue: &Queue,
        rq: &Request,
        outcome: Outcome,
        sig_error: Option<SigError>,
    ) -> Next {
        let info = rq.info();
        if self.plan.is_some() && info.is_passthrough {
            let control = self.control;
            rq.set_command(
                info.slba,
                Command {
                    control,
                    ..info.command()
                },
            );
        }
        match (outcome, self.mr.take()) {
            (Outcome::Abandoned, Some(mr)) => queue.give_dirty(mr, self.bounce.take()),
            (_, mr) => self.mr = mr,
        }
        let next = match outcome == Outcome::Answered && info.has_ns {
            true => self.conclude(ctrl, rq, sig_error),
            false => Next::Complete,
        };
        if outcome != Outcome::Answered || rq.status() != 0 {
            leave(rq);
        } else if next != Next::Requeue(0) {
            bios::skip_checks(rq, info.path_tuple_size == 0);
        }
        self.release(ctrl, queue);
        next
    }

    /// Delivers a read, settles the status, and reports any damage.
    fn conclude(&mut self, ctrl: &Controller, rq: &Request, sig_error: Option<SigError>) -> Next {
        let (info, path, counts) = (rq.info(), &ctrl.path, &ctrl.status);
        let from_target = rq.status();
        if status::code(from_target) == status::BAD_LENGTH
            && !info.is_passthrough
            && info.retries < MAX_RETRIES
            && path
                .record(info.nsid)
                .is_some_and(|it| !it.is(Flag::RejectsPract))
        {
            // The namespace may have been formatted anew.
            path.doubt(info.nsid);
            return Next::Requeue(0);
        }
        let by_target = status::field(from_target).is_some();
        let Some(plan) = &self.plan else {
            let evidence = Evidence {
                by_target,
                ..Evidence::default()
            };
            ctrl.damage.report(path, rq, evidence);
            return Next::Complete;
        };
        let can_retry = !info.is_passthrough && info.retries < MAX_RETRIES;
        if status::code(from_target) == status::INTERNAL
            && can_retry
            && route::may_hide_damage(info, info.control)
        {
            return Next::Requeue(0);
        }

        let is_delivery = info.opcode == READ && from_target == 0;
        let just = |damage| Findings {
            damage,
            ..Findings::default()
        };
        let findings = match (&mut self.bounce, sig_error) {
            (Some(bounce), _) if is_delivery => bios::scatter(rq, plan, bounce),
            (Some(bounce), _) if by_target => bounce.converter(plan.layout).inspect(),
            (None, Some(error)) => Ok(just(Damage::of_offload(error, plan.layout.wire))),
            (None, None) if is_delivery && plan.place == Place::BlockLayer => {
                bios::verify(rq, plan).map(just)
            }
            _ => Ok(Findings::default()),
        };
        let Ok(findings) = findings else {
            rq.set_status(status::INTERNAL | status::DO_NOT_RETRY);
            return Next::Complete;
        };
        let damage = findings
            .damage
            .filter(|_| !(by_target && findings.is_unfilled));

        // The offload compares a write with its memory, and `verify` does that for a read.
        let is_in_memory = self.bounce.is_none() && (info.opcode == READ) == sig_error.is_none();
        let is_stale = is_in_memory && damage.is_some_and(|it| it.mismatch.field == Field::Guard);
        if is_stale && plan.place == Place::BlockLayer && !path.terms().is_strict {
            counts.changed_in_flight.add(1, Relaxed);
            return Next::Requeue(0);
        }
        if let Some(damage) = damage {
            // A read that was repeated without the target's checks has had its answer.
            let is_final = info.retries != 0 && info.control & Command::PRINFO == 0;
            let flags = if is_final { status::DO_NOT_RETRY } else { 0 };
            rq.set_status(status::of(damage.mismatch.field) | flags);
        }
        let saw_wire = info.opcode != READ || !is_in_memory;
        let evidence = Evidence {
            damage,
            by_target,
            saw_wire,
        };
        if ctrl.damage.report(path, rq, evidence) == Some(Origin::Path) {
            if path.blame(info, !can_retry && !info.is_passthrough) {
                ctrl.watch.kick();
            }
            // The core would not retry a request of dm-multipath's.
            if can_retry {
                return Next::Requeue(0);
            }
        }

        let is_served = rq.status() == 0;
        for (counter, is_due) in [
            (&counts.software_requests, self.bounce.is_some()),
            (&counts.stock_tags, is_served && findings.has_stock_tags),
            (
                &counts.changed_in_flight,
                is_served && self.has_changed && info.retries == 0,
            ),
        ] {
            if is_due {
                counter.add(1, Relaxed);
            }
        }
        match plan.layout.data_len() as u32 {
            done if is_served && done < info.bytes && !info.is_passthrough => Next::Requeue(done),
            _ => Next::Complete,
        }
    }
}
