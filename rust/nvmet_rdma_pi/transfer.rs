// SPDX-License-Identifier: GPL-2.0

//! The data of one command, on its way between the host and the backing.
//!
//! A command with tuples takes an integrity MR if one is free, and otherwise goes by software at
//! once. So a command waits only for a plain MR or for bounce pages, and both have a reserve.

use crate::{
    blocks::Blocks,
    counters::Finding,
    ffi::nvmet::{
        CommandInfo,
        Request, //
    },
    offer::Offer,
    queue::Queue, //
};
use kernel::{
    page::PAGE_SIZE,
    prelude::*,
    sync::atomic::Relaxed, //
};
use kernel_ext::pages::Pages;
use pi_engine::{
    status,
    Bounce,
    Damage,
    TooShort, //
};
use verbs::{
    mr::MrKind,
    signature::SigError, //
};

/// Why a command does not start.
pub(crate) enum Hindrance {
    /// It can once another has ended.
    Wait,
    /// It fails with this NVMe status.
    Fail(u16),
}

pub(crate) struct Transfer {
    /// The MRs that were lent for it.
    lent: (MrKind, usize),
    /// Present if it has tuples.
    blocks: Option<Blocks>,
    /// Present if it goes by software.
    bounce: Option<Bounce>,
    /// Whether it is a write that went to the backing without its metadata.
    has_left_metadata: bool,
    /// What software found in a read.
    status: u16,
}

impl Transfer {
    pub(crate) fn start(queue: &Queue, info: &CommandInfo) -> Result<Self, Hindrance> {
        let terms = queue.terms().filter(|_| info.moves_blocks);
        let offer = terms.and_then(|terms| Offer::new(&info.backing, terms));
        let mut this = Self {
            lent: (MrKind::Integrity, 1),
            blocks: offer.and_then(|offer| Blocks::new(info, offer)),
            bounce: None,
            has_left_metadata: false,
            status: 0,
        };
        let len = info.remote_len as usize;
        if let Some(blocks) = &this.blocks {
            let (layout, offer) = (blocks.layout(), &blocks.offer);
            // This also refuses data inside the command, which a port with PI does not offer.
            if len != layout.wire_len() {
                return Err(Hindrance::Fail(status::BAD_LENGTH | status::DO_NOT_RETRY));
            }
            if blocks.command.checks_type3_tags(offer.format) {
                return Err(Hindrance::Fail(status::INVALID_PI | status::DO_NOT_RETRY));
            }
            if offer.is_stock()
                && offer.format.can_be_offloaded()
                && layout.data_len().div_ceil(PAGE_SIZE) <= queue.pages_per_mr()
                && queue.lend(MrKind::Integrity, 1)
            {
                return Ok(this);
            }
        }

        let (count, is_optional) = queue.plain_demand(len.div_ceil(PAGE_SIZE), info.is_write);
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
        if this.blocks.is_some() {
            let bounce = queue.bounces.take(&queue.bounce_reserve, len);
            this.bounce = Some(bounce.map_err(|_| {
                queue.take_back(MrKind::Plain, count);
                wait()
            })?);
        }
        Ok(this)
    }

    /// The bytes of metadata that the command's memory is to have.
    pub(crate) fn metadata_len(&self) -> usize {
        self.blocks.as_ref().map_or(0, Blocks::metadata_len)
    }

    /// The pages that take the place of the command's own.
    pub(crate) fn pages(&mut self) -> Option<&mut Pages> {
        self.bounce.as_mut().map(|bounce| &mut bounce.pages)
    }

    /// Whether [`Transfer::executed`] has anything to do.
    pub(crate) fn has_work(&self) -> bool {
        let is_read = self.blocks.as_ref().is_some_and(|it| !it.is_write);
        self.has_left_metadata || is_read && self.bounce.is_some()
    }

    /// Counts what a check found, and returns its status.
    fn judge(&self, queue: &Queue, outcome: Result<Option<Damage>, TooShort>) -> u16 {
        let (damage, blocks, link) = match (outcome, &self.blocks, queue.link()) {
            (Ok(None), ..) => return 0,
            (Ok(Some(damage)), Some(blocks), Some(link)) => (damage, blocks, link),
            _ => return status::INTERNAL,
        };
        queue.counters.damaged(Finding {
            link: link.clone(),
            nsid: blocks.nsid,
            block: blocks.first.saturating_add(damage.block as u64),
            mismatch: damage.mismatch,
            is_write: blocks.is_write,
        });
        status::of(damage.mismatch.field)
    }

    fn convert(&mut self, queue: &Queue, req: &Request) -> u16 {
        let (Some(blocks), Some(bounce)) = (&self.blocks, &mut self.bounce) else {
            return 0;
        };
        queue.counters.software_requests.add(1, Relaxed);
        let outcome = blocks.convert(bounce, req);
        if outcome.is_err() {
            // The pages of a read are sent regardless, and must not carry what they held before.
            bounce.pages.chunks_mut().for_each(|chunk| chunk.fill(0));
        }
        self.judge(queue, outcome)
    }

    /// Follows up a command that the backing has completed, and returns the status of a write.
    ///
    /// A damaged read is sent before it fails, so that the host can tell which block it was.
    pub(crate) fn executed(&mut self, queue: &Queue, req: &Request) -> u16 {
        if let Some(blocks) = self.blocks.as_ref().filter(|_| self.has_left_metadata) {
            return self.judge(queue, blocks.check_again(req));
        }
        self.status = self.convert(queue, req);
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
        let status = match (&self.blocks, sig_error) {
            (Some(blocks), Some(error)) => {
                let damage = Damage::of_offload(error, blocks.offer.format);
                self.judge(queue, damage.map(Some).ok_or(TooShort))
            }
            (Some(blocks), None) if blocks.is_write => self.convert(queue, req),
            _ => self.status,
        };
        self.release(queue);
        if status == 0
            && self
                .blocks
                .as_ref()
                .is_some_and(|it| it.can_leave_metadata(req))
        {
            req.leave_metadata();
            self.has_left_metadata = true;
        }
        status
    }

    /// Gives back its MRs and its pages, if it has not. Any context.
    pub(crate) fn release(&mut self, queue: &Queue) {
        if let count @ 1.. = core::mem::take(&mut self.lent.1) {
            queue.take_back(self.lent.0, count);
        }
        if let Some(bounce) = self.bounce.take() {
            queue.bounces.give(&queue.bounce_reserve, bounce);
        }
    }
}
