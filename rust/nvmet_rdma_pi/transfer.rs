// SPDX-License-Identifier: GPL-2.0

//! The data of one command, on its way between the host and the target's memory.
//!
//! A command with tuples takes an integrity MR if one is free, and otherwise goes by software at
//! once. So a command waits only for a plain MR or for bounce pages, and both have a reserve.

use crate::{
    ffi::nvmet::{
        CommandInfo,
        Request, //
    },
    queue::Queue, //
};
use kernel::{
    page::PAGE_SIZE,
    prelude::*,
    sync::atomic::Relaxed, //
};
use kernel_ext::{
    cursor::Cursor,
    pages::Pages, //
};
use pi_engine::{
    status,
    Bounce,
    Command,
    Damage,
    Layout,
    Memory,
    TooShort,
    Tuples, //
};
use t10pi::{
    Format,
    PiType,
    Width, //
};
use verbs::mr::MrKind;

/// Why a command does not start.
pub(crate) enum Hindrance {
    /// It can once another has ended.
    Wait,
    /// It fails with this NVMe status.
    Fail(u16),
}

/// The blocks of a command that has tuples, and whether an integrity MR could handle them.
fn layout(info: &CommandInfo) -> Option<(Layout, bool)> {
    let block_size = 1usize.checked_shl(info.blksize_shift.into())?;
    let format = Format::with_tuple(block_size, PiType::new(info.pi_type)?, Width::Guard16);
    let command = Command {
        last_block: info.length,
        control: info.control,
        ref_tag: info.reftag.into(),
        app_tag: info.lbat,
        app_tag_mask: info.lbatm,
    };
    let mut layout = command.layout(format);
    if command.has_pract() {
        layout.wire = Format::plain(block_size);
    }
    info.has_tuples
        .then_some((layout, format.can_be_offloaded()))
}

/// A command that goes by software.
struct Software {
    bounce: Bounce,
    layout: Layout,
    is_write: bool,
    /// For the log. The command itself is given back to the device before a read has ended.
    nsid: u32,
    first_block: u64,
    status: u16,
}

impl Software {
    fn convert(&mut self, queue: &Queue, req: &Request) {
        let (data, tuples) = req.memory();
        let outcome = self.run(Memory {
            data,
            tuples: Tuples::Apart(tuples, None),
        });
        queue.counters.software_requests.add(1, Relaxed);
        self.status = match outcome {
            Ok(None) => 0,
            Ok(Some(damage)) => {
                queue.counters.damaged(self.nsid, self.first_block, damage);
                status::of(damage.mismatch.field)
            }
            Err(TooShort) => status::INTERNAL,
        };
    }

    fn run(&mut self, memory: Memory<Cursor<'_>>) -> Result<Option<Damage>, TooShort> {
        let mut converter = self.bounce.converter(self.layout);
        let result = match self.is_write {
            true => converter.scatter(self.layout.blocks, memory),
            false => converter.gather(self.layout.blocks, memory),
        };
        let damage = converter.findings().damage;
        drop(converter);
        if result.is_err() {
            // The pages of a read are sent regardless, and must not carry what they held before.
            self.bounce
                .pages
                .chunks_mut()
                .for_each(|chunk| chunk.fill(0));
        }
        result.map(|()| damage)
    }
}

pub(crate) struct Transfer {
    /// The MRs that were lent for it.
    lent: (MrKind, usize),
    software: Option<Software>,
}

impl Transfer {
    pub(crate) fn start(queue: &Queue, info: &CommandInfo) -> Result<Self, Hindrance> {
        let len = info.remote_len as usize;
        let (pages, tuples) = (len.div_ceil(PAGE_SIZE), layout(info));
        if let Some((layout, can_offload)) = tuples {
            // This also refuses data inside the command, which a port with PI does not offer.
            if len != layout.wire_len() {
                return Err(Hindrance::Fail(status::BAD_LENGTH | status::DO_NOT_RETRY));
            }
            if can_offload && pages <= queue.pages_per_mr() && queue.lend(MrKind::Integrity, 1) {
                let (lent, software) = ((MrKind::Integrity, 1), None);
                return Ok(Self { lent, software });
            }
        }

        let (count, is_optional) = queue.plain_demand(pages, info.is_write);
        let count = match queue.lend(MrKind::Plain, count) {
            true => count,
            false if is_optional => 0,
            // It is longer than the target allows, and the pool may never be large enough for it.
            false if count > queue.plain_reserve => return Err(Hindrance::Fail(status::INTERNAL)),
            false => {
                queue.counters.waits.add(1, Relaxed);
                return Err(Hindrance::Wait);
            }
        };
        let software = tuples.map(|(layout, _)| {
            Ok(Software {
                bounce: queue.bounces.take(&queue.bounce_reserve, len)?,
                layout,
                is_write: info.is_write,
                nsid: info.nsid,
                first_block: info.slba,
                status: 0,
            })
        });
        let software = software.transpose().map_err(|_: Error| {
            queue.take_back(MrKind::Plain, count);
            queue.counters.waits.add(1, Relaxed);
            Hindrance::Wait
        })?;
        let lent = (MrKind::Plain, count);
        Ok(Self { lent, software })
    }

    /// The pages that take the place of the command's own.
    pub(crate) fn pages(&mut self) -> Option<&mut Pages> {
        self.software
            .as_mut()
            .map(|software| &mut software.bounce.pages)
    }

    /// Checks the blocks that the disk has read, and puts them in the wire's form.
    pub(crate) fn fill(&mut self, queue: &Queue, req: &Request) {
        if let Some(software) = self.software.as_mut().filter(|it| !it.is_write) {
            software.convert(queue, req);
        }
    }

    /// Ends it, and returns the status of what software found. `req` is given if the data moved.
    pub(crate) fn end(self, queue: &Queue, req: Option<&Request>) -> u16 {
        queue.take_back(self.lent.0, self.lent.1);
        let Some(mut software) = self.software else {
            return 0;
        };
        if let Some(req) = req.filter(|_| software.is_write) {
            software.convert(queue, req);
        }
        queue.bounces.give(&queue.bounce_reserve, software.bounce);
        req.map_or(0, |_| software.status)
    }
}
