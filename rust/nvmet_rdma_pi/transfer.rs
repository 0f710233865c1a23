// SPDX-License-Identifier: GPL-2.0

//! The life of one command, from its start to its response.
//!
//! [`Transfer::start`] gets what the command will need. A command with tuples takes an integrity MR
//! if one is free, and otherwise goes by software at once. So a command waits only for a plain MR
//! or for bounce pages, and both have a reserve. Software copies the data only where
//! `Blocks::needs_no_copy` says that it must.
//!
//! A write's data then arrives ([`Transfer::moved`]), goes to the backing ([`Transfer::execute`]),
//! and may be checked once more ([`Transfer::executed`]). A read has the same steps, with
//! [`Transfer::moved`] as the last.

use crate::{
    admin::Feature,
    counters::{
        Evidence,
        Finding, //
    },
    ffi::{
        nvmet::{
            Active,
            Kind,
            Request,
            Task, //
        },
        wire::Wire, //
    },
    queue::Queue, //
};
use kernel::{
    page::PAGE_SIZE,
    prelude::*,
    sync::atomic::Relaxed,
    time::{
        delay::fsleep,
        Delta, //
    }, //
};
use kernel_ext::simd;
use pi_engine::{
    status,
    Condition,
    Damage,
    Layout,
    TooShort, //
};
use pi_target::{
    blocks::Blocks,
    course::{
        self,
        Backend,
        Carried,
        Course,
        Failure,
        Need,
        Outcome,
        Pass, //
    },
    offer::Device, //
};
use verbs::{
    mr::MrKind,
    signature::SigError, //
};

/// A command of up to so many bytes is followed up where its bio ends, because that costs less than
/// waking a worker does.
const MAX_INLINE: usize = 8 << 10;

/// Why a command does not start.
pub(crate) enum Hindrance {
    /// It can once another has ended.
    Wait,
    /// It fails with this NVMe status.
    Fail(u16),
}

/// What the module has to do for a command, other than to lend it MRs.
enum Duty {
    None,
    Feature(Feature),
    /// It moves these blocks of the namespace with this NSID.
    Blocks(Blocks, u32),
}

/// How far a command has come.
#[derive(Clone, Copy)]
enum Stage {
    /// The module has yet to execute it. A write's data may still be on the way.
    Started,
    /// The first bio of this course is in flight.
    AtBacking(Course),
    /// That bio has had this outcome, and a worker is to run the rest of the course.
    Deferred(Course, Outcome),
    /// The backing has finished, or it is a file, for which the core executes the command.
    Executed(Carried),
    /// Nothing is left but to send the response, which has this status, after the data of a read.
    Sending(u16),
}

/// What is to be done with a command that the module executes.
pub(crate) enum Next {
    /// Submit this pass, and then call [`Transfer::pass_ended`].
    Submit(Pass),
    /// Call [`Transfer::finish_course`] from a worker.
    Defer,
    /// Complete it with this status. The error log names the field at this offset, if there is one.
    Complete(u16, Option<u16>),
}

pub(crate) struct Transfer {
    /// The MRs that were lent for it.
    lent: (MrKind, usize),
    /// Present if it goes by software.
    wire: Option<Wire>,
    duty: Duty,
    stage: Stage,
}

impl Transfer {
    pub(crate) fn start(queue: &Queue, task: Task) -> Result<Self, Hindrance> {
        let duty = match (task.kind, queue.seat()) {
            (Kind::Admin(opcode, dwords), Some(seat)) => {
                Feature::new(opcode, dwords, &seat).map(Duty::Feature)
            }
            (Kind::Blocks(order, backing, nsid), Some(seat)) => {
                let blocks = Blocks::new(order, &backing, &seat).map_err(Hindrance::Fail)?;
                blocks.map(|blocks| Duty::Blocks(blocks, nsid))
            }
            _ => None,
        };
        let mut this = Self {
            lent: (MrKind::Integrity, 1),
            wire: None,
            duty: duty.unwrap_or(Duty::None),
            stage: Stage::Started,
        };
        if this
            .blocks()
            .is_some_and(|blocks| blocks.device == Device::File)
        {
            this.stage = Stage::Executed(Carried::DataAlone);
        }
        let fits = |blocks: &Blocks| {
            blocks.layout().data_len().div_ceil(PAGE_SIZE) <= queue.pages_per_mr()
        };
        if this
            .blocks()
            .is_some_and(|blocks| blocks.can_be_offloaded && fits(blocks))
            && queue.lend(MrKind::Integrity, 1)
        {
            return Ok(this);
        }

        let (count, is_optional) =
            queue.plain_demand(task.remote_len.div_ceil(PAGE_SIZE), task.is_write);
        let wait = || {
            queue.counters.waits.add(1, Relaxed);
            Hindrance::Wait
        };
        let count = match queue.lend(MrKind::Plain, count) {
            true => count,
            false if is_optional => 0,
            // It is longer than the target allows, and the pool may never be large enough for it.
            false if count > queue.plain_reserve => return Err(Hindrance::Fail(status::INTERNAL)),
            false => return Err(wait()),
        };
        this.lent = (MrKind::Plain, count);
        if let Some(blocks) = this.blocks().filter(|blocks| blocks.has_tuples()) {
            let take = |len| queue.bounces.take(&queue.bounce_reserve, len);
            let wire = match !task.has_peer_memory
                && blocks.needs_no_copy(queue.gathering(task.is_write))
            {
                true => Wire::room_for_metadata(&blocks.layout())
                    .map(take)
                    .transpose()
                    .map(Wire::in_place),
                false => take(task.remote_len).map(Wire::copy),
            };
            this.wire = Some(wire.map_err(|_| {
                queue.take_back(MrKind::Plain, count);
                wait()
            })?);
        }
        Ok(this)
    }

    /// Its blocks, if it has any that the module protects.
    #[inline]
    pub(crate) fn blocks(&self) -> Option<&Blocks> {
        match &self.duty {
            Duty::Blocks(blocks, _) => Some(blocks),
            _ => None,
        }
    }

    /// What the adapter is to transfer and how the blocks lie there, if they go by software.
    pub(crate) fn wire(&mut self) -> Option<(&mut Wire, Layout)> {
        let Duty::Blocks(blocks, _) = &self.duty else {
            return None;
        };
        self.wire.as_mut().map(|wire| (wire, blocks.layout()))
    }

    /// Whether [`Transfer::execute`] takes the place of the core's function for the command.
    pub(crate) fn executes(&self) -> bool {
        !matches!(self.duty, Duty::None) && matches!(self.stage, Stage::Started)
    }

    /// Whether [`Transfer::executed`] has anything to do.
    pub(crate) fn has_work(&self) -> bool {
        match (self.blocks(), self.stage) {
            (Some(blocks), Stage::Executed(Carried::Tuples)) => {
                !blocks.is_write && self.wire.is_some() || blocks.checks_marks()
            }
            (Some(blocks), Stage::Executed(_)) if blocks.is_write => blocks.stored().is_some(),
            (Some(blocks), Stage::Executed(_)) => blocks.has_tuples(),
            _ => false,
        }
    }

    fn count(&self, queue: &Queue, index: usize, evidence: Evidence) {
        if let (Duty::Blocks(blocks, nsid), Some(link)) = (&self.duty, queue.link()) {
            queue.counters.damaged(Finding {
                link: link.clone(),
                nsid: *nsid,
                block: blocks.first.saturating_add(index as u64),
                evidence,
                is_write: blocks.is_write,
            });
        }
    }

    /// Counts what a check found, and returns its status.
    fn judge(&self, queue: &Queue, found: Result<Option<Damage>, TooShort>) -> u16 {
        match found {
            Ok(None) => 0,
            Ok(Some(Damage { block, mismatch })) => {
                self.count(queue, block, Evidence::Mismatch(mismatch));
                status::of(mismatch.field)
            }
            Err(TooShort) => status::INTERNAL,
        }
    }

    /// Executes a command whose memory is ready. It sleeps.
    pub(crate) fn execute(&mut self, queue: &Queue, req: &Active) -> Next {
        match &self.duty {
            Duty::None => Next::Complete(status::INTERNAL, None),
            Duty::Feature(feature) => {
                Next::Complete(feature.execute(queue, req).err().unwrap_or(0), None)
            }
            Duty::Blocks(blocks, _) => {
                let unnumbered = blocks.stored().filter(|_| blocks.lacks_ref_tags());
                if unnumbered.is_some_and(|stored| stored.number(req.memory().1).is_err()) {
                    return Next::Complete(status::INTERNAL, None);
                }
                let (data, metadata) = req.memory();
                let course = blocks.course(data, metadata);
                self.stage = Stage::AtBacking(course);
                Next::Submit(course.first_pass())
            }
        }
    }

    /// Whether [`Transfer::executed`] would take no more than a microsecond or two in this context.
    fn is_quick(&self, req: &Request) -> bool {
        self.blocks()
            .is_some_and(|blocks| blocks.layout().data_len() <= MAX_INLINE)
            && simd::is_usable()
            && !req.memory().0.is_in_device()
    }

    /// Takes the outcome of the first bio. Any context.
    pub(crate) fn pass_ended(&mut self, queue: &Queue, req: &Request, outcome: Outcome) -> Next {
        let Stage::AtBacking(course) = self.stage else {
            return Next::Complete(status::INTERNAL, None);
        };
        if let Some(result) = course.settle(outcome) {
            return match self.leave_backing(queue, course, result) {
                Next::Complete(0, None) if self.has_work() && self.is_quick(req) => {
                    let status = self.executed(queue, req);
                    if let Stage::Executed(_) = self.stage {
                        self.stage = Stage::Sending(0);
                    }
                    Next::Complete(status, None)
                }
                next => next,
            };
        }
        self.stage = Stage::Deferred(course, outcome);
        Next::Defer
    }

    /// Runs the bios that follow the first. It sleeps.
    pub(crate) fn finish_course(&mut self, queue: &Queue, req: &Active) -> Next {
        let (Stage::Deferred(course, outcome), Some(blocks)) = (self.stage, self.blocks()) else {
            return Next::Complete(status::INTERNAL, None);
        };
        let mut passes = Passes {
            req,
            blocks,
            damage: None,
        };
        match (course.finish(outcome, &mut passes), passes.damage) {
            (Err(_), Some(damage)) => Next::Complete(
                self.judge(queue, Ok(Some(damage))) | status::DO_NOT_RETRY,
                None,
            ),
            (result, _) => self.leave_backing(queue, course, result),
        }
    }

    fn leave_backing(
        &mut self,
        queue: &Queue,
        course: Course,
        result: Result<Carried, Failure>,
    ) -> Next {
        match result {
            Ok(carried) => {
                // A write with tags of its own is not compared with the block layer's.
                let is_tagged = course.is_write && course.need == Need::Tags;
                self.stage = if is_tagged {
                    Stage::Sending(0)
                } else {
                    Stage::Executed(carried)
                };
                Next::Complete(0, None)
            }
            Err(failure) => {
                if let Some(blocks) = self
                    .blocks()
                    .filter(|_| failure == Failure::Error(course::EILSEQ))
                {
                    self.count(queue, 0, Evidence::Refusal(blocks.layout().blocks));
                }
                let (status, location) = failure.status();
                Next::Complete(status, Some(location))
            }
        }
    }

    /// Follows up a command that has succeeded at the backing. Returns a status to fail it with.
    /// Any context.
    ///
    /// A damaged read is sent before it fails, so that the host can tell which block it was.
    pub(crate) fn executed(&mut self, queue: &Queue, req: &Request) -> u16 {
        let (Duty::Blocks(blocks, _), Stage::Executed(carried)) = (&self.duty, self.stage) else {
            return 0;
        };
        let (data, metadata) = req.memory();
        if blocks.is_write {
            // If our guards still hold, then the block layer made its own from the right data.
            return self.judge(queue, blocks.find_unusual(Some(data), metadata));
        }
        if let Some(stored) = blocks
            .stored()
            .filter(|_| carried == Carried::Tuples && blocks.checks_marks())
        {
            if let status @ 1.. = self.judge(queue, stored.find_misplaced(req.memory().1)) {
                return status;
            }
        }
        let found = match (&mut self.wire, carried) {
            (Some(wire), _) => {
                queue.counters.software_requests.add(1, Relaxed);
                blocks.send(wire.cursor(), (data, metadata), carried)
            }
            (None, Carried::DataAlone) => blocks.stamp(data, metadata).map(|()| None),
            (None, Carried::Tuples) => Ok(None),
        };
        // The pages may still hold what they did before, and so are not sent.
        if found.is_err() {
            return status::INTERNAL;
        }
        self.stage = Stage::Sending(self.judge(queue, found));
        0
    }

    /// Follows up a transfer that has moved its data, and returns the status of its checks.
    /// `sig_error` is what its integrity MR found.
    pub(crate) fn moved(
        &mut self,
        queue: &Queue,
        req: &Request,
        sig_error: Option<SigError>,
    ) -> u16 {
        let found = match (&self.duty, sig_error, &mut self.wire) {
            (Duty::Blocks(blocks, _), Some(error), _) => {
                Damage::of_offload(error, blocks.offer.format)
                    .map(Some)
                    .ok_or(TooShort)
            }
            (Duty::Blocks(blocks, _), None, Some(wire)) if blocks.is_write => {
                queue.counters.software_requests.add(1, Relaxed);
                blocks.receive(wire.cursor(), req.memory())
            }
            _ => Ok(None),
        };
        self.release(queue);
        match self.stage {
            Stage::Sending(status @ 1..) => status,
            _ => self.judge(queue, found),
        }
    }

    /// Gives back its MRs and its pages, if it has not. Any context.
    pub(crate) fn release(&mut self, queue: &Queue) {
        if let count @ 1.. = core::mem::take(&mut self.lent.1) {
            queue.take_back(self.lent.0, count);
        }
        if let Some(bounce) = self.wire.take().and_then(Wire::into_bounce) {
            queue.bounces.give(&queue.bounce_reserve, bounce);
        }
    }
}

/// The backing of a command, for the worker that finishes its course.
struct Passes<'a> {
    req: &'a Active,
    blocks: &'a Blocks,
    /// What a pass has found, in case no later one can read the blocks.
    damage: Option<Damage>,
}

impl Backend for Passes<'_> {
    fn run(&mut self, pass: Pass) -> Outcome {
        self.req.run(pass)
    }

    fn condition(&mut self) -> Condition {
        let ((data, metadata), is_wary) = (self.req.memory(), self.blocks.may_have_stock_tags());
        let found = self
            .blocks
            .stored()
            .and_then(|stored| stored.condition(is_wary, data, metadata).ok());
        if let Some(stored) = self
            .blocks
            .stored()
            .filter(|_| found == Some(Condition::Damaged))
        {
            let (data, metadata) = self.req.memory();
            self.damage = stored.find_damage(data, metadata).ok().flatten();
        }
        // The checks on the way to the host fail whatever cannot be examined here.
        found.unwrap_or(Condition::Sound)
    }

    fn pause(&mut self) {
        fsleep(Delta::from_millis(course::PAUSE_MS));
    }
}
