// SPDX-License-Identifier: GPL-2.0

//! The life of one command, from its start to its response.
//!
//! [`Transfer::start`] gets the MRs and pages that the command will need. A command with tuples
//! takes an integrity MR if one is free, and otherwise goes by software at once. So a command waits
//! only for a plain MR or for bounce pages, and both have a reserve. Software copies the data
//! unless [`Blocks::needs_no_copy`] finds that the adapter can use the command's own pages.
//!
//! A write's data then arrives ([`Transfer::moved`]), goes to the backing ([`Transfer::execute`]),
//! and may be checked once more ([`Transfer::executed`]). A read is fetched from the backing
//! ([`Transfer::execute`]), made ready for the wire ([`Transfer::executed`]) and sent
//! ([`Transfer::moved`]).

use crate::{
    admin::AdminCommand,
    backend::RequestBackend,
    counters::{
        Evidence,
        Finding, //
    },
    ffi::{
        nvmet::{
            ActiveRequest,
            CommandInfo,
            CommandKind,
            Request, //
        },
        wire::Wire, //
    },
    queue::Queue, //
};
use kernel::{
    page::PAGE_SIZE,
    prelude::*,
    sync::atomic::Relaxed, //
};
use kernel_ext::simd;
use pi_engine::{
    status,
    Damage,
    Layout,
    TooShort, //
};
use pi_target::{
    bio_plan::{
        self,
        BioKind,
        BioPlan,
        Carried,
        Failure,
        Need,
        Outcome, //
    },
    blocks::Blocks,
    offer::Device, //
};
use verbs::{
    mr::MrKind,
    signature::SigError, //
};

/// For a command with up to this many bytes of data, [`Transfer::executed`] runs where the bio
/// ends, because that costs less than waking a worker.
const MAX_INLINE: usize = 8 << 10;

/// Why a command does not start.
pub(crate) enum StartError {
    /// The command lacks a plain MR or bounce pages, and can start once another command has ended.
    Wait,
    /// The command is to fail with this NVMe status.
    Fail(u16),
}

/// What the module has to do for a command, other than to lend it MRs.
enum Operation {
    /// The core executes the command, and the module handles no tuples for it.
    None,
    /// The module executes this admin command.
    AdminCommand(AdminCommand),
    /// The command is a Read or a Write of these blocks, on the namespace with this NSID.
    Blocks(Blocks, u32),
}

/// How far a command has come.
#[derive(Clone, Copy)]
enum Stage {
    /// The module has yet to execute the command. A write's data may still be on the way.
    Started,
    /// The first bio of this plan is in flight.
    AtBacking(BioPlan),
    /// The first bio has had this outcome, and a worker is to run the rest of the plan.
    Deferred(BioPlan, Outcome),
    /// The bios have succeeded, and [`Transfer::executed`] may follow. A command on a file starts
    /// in this stage, because the core executes it.
    Executed(Carried),
    /// Nothing is left but to send the response, which has this status, after the data of a read.
    Sending(u16),
}

/// What is to be done with a command that the module executes.
pub(crate) enum Next {
    /// Submit a bio of this kind, and call [`Transfer::first_bio_ended`] with its outcome.
    Submit(BioKind),
    /// Call [`Transfer::finish_plan`] from a worker.
    Defer,
    /// Complete the command with this NVMe status. If there is an offset, the error log blames the
    /// command's field at that offset.
    Complete(u16, Option<u16>),
}

/// What the module knows of one command that has started. It is kept in the field `state` of the
/// command's `struct nvmet_rdma_pi_io`.
pub(crate) struct Transfer {
    /// The kind and the number of the MRs that were lent to the QP for the command.
    lent: (MrKind, usize),
    /// What the adapter transfers, if software handles the command's tuples.
    wire: Option<Wire>,
    operation: Operation,
    stage: Stage,
}

impl Transfer {
    /// Validates a command, and gets its MRs and bounce pages. After an error the command holds
    /// none of them, so the call can be repeated.
    pub(crate) fn start(queue: &Queue, info: CommandInfo) -> Result<Self, StartError> {
        let operation = match (info.kind, queue.config()) {
            (CommandKind::Admin(opcode, dwords), Some(config)) => {
                AdminCommand::new(opcode, dwords, &config).map(Operation::AdminCommand)
            }
            (CommandKind::Blocks(rw, backing, nsid), Some(config)) => {
                let blocks = Blocks::new(rw, &backing, &config).map_err(StartError::Fail)?;
                blocks.map(|blocks| Operation::Blocks(blocks, nsid))
            }
            _ => None,
        };
        let mut this = Self {
            lent: (MrKind::Integrity, 1),
            wire: None,
            operation: operation.unwrap_or(Operation::None),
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
            queue.plain_demand(info.remote_len.div_ceil(PAGE_SIZE), info.is_write);
        let wait = || {
            queue.counters.waits.add(1, Relaxed);
            StartError::Wait
        };
        let count = match queue.lend(MrKind::Plain, count) {
            true => count,
            false if is_optional => 0,
            // The command is longer than the target allows, and the pool may never have `count`
            // MRs, so waiting might not end.
            false if count > queue.plain_reserve => return Err(StartError::Fail(status::INTERNAL)),
            false => return Err(wait()),
        };
        this.lent = (MrKind::Plain, count);
        if let Some(blocks) = this.blocks().filter(|blocks| blocks.has_tuples()) {
            let take = |len| queue.bounces.take(&queue.bounce_reserve, len);
            let wire = match !info.has_peer_memory
                && blocks.needs_no_copy(queue.segment_limits(info.is_write))
            {
                true => Wire::room_for_metadata(&blocks.layout())
                    .map(take)
                    .transpose()
                    .map(Wire::in_place),
                false => take(info.remote_len).map(Wire::copy),
            };
            this.wire = Some(wire.map_err(|_| {
                queue.take_back(MrKind::Plain, count);
                wait()
            })?);
        }
        Ok(this)
    }

    /// The command's blocks, if it is a Read or a Write that the module protects.
    #[inline]
    pub(crate) fn blocks(&self) -> Option<&Blocks> {
        match &self.operation {
            Operation::Blocks(blocks, _) => Some(blocks),
            _ => None,
        }
    }

    /// What the adapter is to transfer and how the blocks lie there, if software handles the
    /// tuples.
    pub(crate) fn wire(&mut self) -> Option<(&mut Wire, Layout)> {
        let Operation::Blocks(blocks, _) = &self.operation else {
            return None;
        };
        self.wire.as_mut().map(|wire| (wire, blocks.layout()))
    }

    /// Whether [`Transfer::execute`] takes the place of the core's `req->execute()`.
    pub(crate) fn executes(&self) -> bool {
        !matches!(self.operation, Operation::None) && matches!(self.stage, Stage::Started)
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

    /// Counts and logs a failed check of the block at `index` within the command.
    fn record_damage(&self, queue: &Queue, index: usize, evidence: Evidence) {
        if let (Operation::Blocks(blocks, nsid), Some(controller)) =
            (&self.operation, queue.controller())
        {
            queue.counters.damaged(Finding {
                controller: controller.clone(),
                nsid: *nsid,
                block: blocks.first.saturating_add(index as u64),
                evidence,
                is_write: blocks.is_write,
            });
        }
    }

    /// Records any damage that a check has `found`, and returns the NVMe status, which is 0 for
    /// none.
    fn status_of_check(&self, queue: &Queue, found: Result<Option<Damage>, TooShort>) -> u16 {
        match found {
            Ok(None) => 0,
            Ok(Some(Damage { block, mismatch })) => {
                self.record_damage(queue, block, Evidence::Mismatch(mismatch));
                status::of(mismatch.field)
            }
            Err(TooShort) => status::INTERNAL,
        }
    }

    /// Executes an admin command, or plans the bios of a Read or a Write. The command has its
    /// memory, and a write's data has arrived. It sleeps.
    pub(crate) fn execute(&mut self, queue: &Queue, req: &ActiveRequest) -> Next {
        match &self.operation {
            Operation::None => Next::Complete(status::INTERNAL, None),
            Operation::AdminCommand(command) => {
                Next::Complete(command.execute(queue, req).err().unwrap_or(0), None)
            }
            Operation::Blocks(blocks, _) => {
                let unnumbered = blocks.stored().filter(|_| blocks.lacks_ref_tags());
                if unnumbered.is_some_and(|stored| stored.number(req.memory().1).is_err()) {
                    return Next::Complete(status::INTERNAL, None);
                }
                let (data, metadata) = req.memory();
                let plan = blocks.bio_plan(data, metadata);
                self.stage = Stage::AtBacking(plan);
                Next::Submit(plan.first_bio())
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

    /// Takes the outcome of the first bio, and says whether to complete the command or to defer it
    /// to a worker. Any context.
    pub(crate) fn first_bio_ended(
        &mut self,
        queue: &Queue,
        req: &Request,
        outcome: Outcome,
    ) -> Next {
        let Stage::AtBacking(plan) = self.stage else {
            return Next::Complete(status::INTERNAL, None);
        };
        if let Some(result) = plan.result_after_first_bio(outcome) {
            return match self.record_backing_result(queue, plan, result, None) {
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
        self.stage = Stage::Deferred(plan, outcome);
        Next::Defer
    }

    /// Runs the bios that follow the first. If the backing refuses a read for a tuple, also
    /// searches for the block. It sleeps.
    pub(crate) fn finish_plan(&mut self, queue: &Queue, req: &ActiveRequest) -> Next {
        let (Stage::Deferred(plan, outcome), Some(blocks)) = (self.stage, self.blocks()) else {
            return Next::Complete(status::INTERNAL, None);
        };
        let mut backend = RequestBackend {
            req,
            blocks,
            damage: None,
        };
        match (plan.finish(outcome, &mut backend), backend.damage) {
            (Err(_), Some(damage)) => Next::Complete(
                self.status_of_check(queue, Ok(Some(damage))) | status::DO_NOT_RETRY,
                None,
            ),
            (result @ Err(Failure::Error(bio_plan::EILSEQ)), _) if !plan.is_write => {
                let refused =
                    bio_plan::find_refused_block(blocks.layout().blocks as u32, &mut backend);
                self.record_backing_result(queue, plan, result, refused)
            }
            (result, _) => self.record_backing_result(queue, plan, result, None),
        }
    }

    /// Records the `result` of the last bio: a success advances the stage, and `EILSEQ` counts as
    /// damage. Returns how to complete the command. `refused` is the index of the block whose tuple
    /// the backing has refused, if that is known.
    fn record_backing_result(
        &mut self,
        queue: &Queue,
        plan: BioPlan,
        result: Result<Carried, Failure>,
        refused: Option<u32>,
    ) -> Next {
        match result {
            Ok(carried) => {
                // `executed` compares a write's tuples with those that the block layer would make.
                // A write with tags of its own would fail that check, and so skips it.
                let is_tagged = plan.is_write && plan.need == Need::Tags;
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
                    .filter(|_| failure == Failure::Error(bio_plan::EILSEQ))
                {
                    let (index, count) =
                        refused.map_or((0, blocks.layout().blocks), |index| (index as usize, 1));
                    self.record_damage(queue, index, Evidence::Refusal(count));
                }
                let (status, location) = failure.status();
                Next::Complete(status, Some(location))
            }
        }
    }

    /// Follows up a command that has succeeded at the backing: checks a write's guards once more,
    /// or makes a read ready for the wire. Returns an NVMe status to fail the command with, or 0.
    /// Any context.
    ///
    /// A damaged read is sent before it fails, so that the host can tell which block was damaged.
    /// Its status waits in [`Stage::Sending`] for [`Transfer::moved`].
    pub(crate) fn executed(&mut self, queue: &Queue, req: &Request) -> u16 {
        let (Operation::Blocks(blocks, _), Stage::Executed(carried)) =
            (&self.operation, self.stage)
        else {
            return 0;
        };
        let (data, metadata) = req.memory();
        if blocks.is_write {
            // The bio had no tuples. If the guards in `metadata` still match the data, then the
            // block layer made its own guards from the right data.
            return self.status_of_check(queue, blocks.find_unusual(Some(data), metadata));
        }
        if let Some(stored) = blocks
            .stored()
            .filter(|_| carried == Carried::Tuples && blocks.checks_marks())
        {
            if let status @ 1.. = self.status_of_check(queue, stored.find_misplaced(req.memory().1))
            {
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
        // After `TooShort` the pages may still hold an earlier command's data, so they must not be
        // sent.
        if found.is_err() {
            return status::INTERNAL;
        }
        self.stage = Stage::Sending(self.status_of_check(queue, found));
        0
    }

    /// Follows up an RDMA READ or WRITE that has completed, and returns the NVMe status of the
    /// command's checks. `sig_error` is what the integrity MR found. A write that goes by software
    /// is checked here. The MRs and bounce pages are then released.
    pub(crate) fn moved(
        &mut self,
        queue: &Queue,
        req: &Request,
        sig_error: Option<SigError>,
    ) -> u16 {
        let found = match (&self.operation, sig_error, &mut self.wire) {
            (Operation::Blocks(blocks, _), Some(error), _) => {
                Damage::of_offload(error, blocks.offer.format)
                    .map(Some)
                    .ok_or(TooShort)
            }
            (Operation::Blocks(blocks, _), None, Some(wire)) if blocks.is_write => {
                queue.counters.software_requests.add(1, Relaxed);
                blocks.receive(wire.cursor(), req.memory())
            }
            _ => Ok(None),
        };
        self.release(queue);
        match self.stage {
            Stage::Sending(status @ 1..) => status,
            _ => self.status_of_check(queue, found),
        }
    }

    /// Gives the command's MRs and bounce pages back to `queue`. A second call does nothing. Any
    /// context.
    pub(crate) fn release(&mut self, queue: &Queue) {
        if let count @ 1.. = core::mem::take(&mut self.lent.1) {
            queue.take_back(self.lent.0, count);
        }
        if let Some(bounce) = self.wire.take().and_then(Wire::into_bounce) {
            queue.bounces.give(&queue.bounce_reserve, bounce);
        }
    }
}
