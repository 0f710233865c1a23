// SPDX-License-Identifier: GPL-2.0

//! The blocks of a read or a write that has tuples, and what software does with them.

use crate::{
    ffi::nvmet::{
        CommandInfo,
        Request, //
    },
    offer::Offer, //
};
use pi_engine::{
    find_unusual,
    Bounce,
    Command,
    Damage,
    KernelCrc,
    Layout,
    Memory,
    Recoding,
    TooShort,
    Tuples,
    MARK, //
};
use t10pi::Format;

/// The command itself is given back to the device before a read has ended, so this has its fields.
pub(crate) struct Blocks {
    pub(crate) offer: Offer,
    pub(crate) command: Command,
    pub(crate) nsid: u32,
    pub(crate) first: u64,
    pub(crate) is_write: bool,
}

impl Blocks {
    /// Returns nothing for a command that the core can serve as if there were no PI.
    #[inline]
    pub(crate) fn new(info: &CommandInfo, offer: Offer) -> Option<Self> {
        let this = Self {
            offer,
            command: Command {
                last_block: info.length,
                control: info.control,
                ref_tag: info.ref_tag,
                app_tag: info.lbat,
                app_tag_mask: info.lbatm,
            },
            nsid: info.nsid,
            first: info.slba,
            is_write: info.is_write,
        };
        // A host that was connected to the stock target has yet to learn that there is PI.
        let is_unaware = !offer.is_stock()
            && info.control & Command::PRINFO == 0
            && info.remote_len as usize == this.layout().data_len();
        let has_no_tuples = offer.drive.is_none() && this.command.has_pract();
        (!is_unaware && !has_no_tuples).then_some(this)
    }

    /// The blocks on the wire.
    #[inline]
    pub(crate) fn layout(&self) -> Layout {
        self.command.layout_at_target(self.offer.format)
    }

    /// The bytes of metadata that go to the drive, or come from it.
    #[inline]
    pub(crate) fn metadata_len(&self) -> usize {
        let size = self.offer.drive.map_or(0, |drive| drive.metadata_size);
        size.saturating_mul(self.layout().blocks)
    }

    /// Copies them between the bounce pages and the command's memory. Returns the first damage.
    pub(crate) fn convert(
        &self,
        bounce: &mut Bounce,
        req: &Request,
    ) -> Result<Option<Damage>, TooShort> {
        let (data, metadata) = req.memory();
        let tuples = match self.offer.drive {
            None => Tuples::Absent,
            Some(_) if self.offer.is_stock() => Tuples::Apart(metadata, None),
            Some(drive) => {
                let recoding = Recoding::new(self.command, self.first, self.offer.format, drive);
                let pieces = bounce.pages.chunks_mut();
                return match self.is_write {
                    true => recoding.to_drive::<KernelCrc>(pieces, data, metadata),
                    false => recoding.to_wire::<KernelCrc>(pieces, data, metadata),
                };
            }
        };
        let (layout, memory) = (self.layout(), Memory { data, tuples });
        let mut converter = bounce.converter(layout);
        match self.is_write {
            true => converter.scatter(layout.blocks, memory),
            false => converter.gather(layout.blocks, memory),
        }?;
        Ok(converter.findings().damage)
    }

    /// Whether a write that has arrived is better sent down without its metadata.
    ///
    /// The legs of a mirror share one buffer of tuples, and each renumbers the reference tags in
    /// place. So all but the first would store wrong ones, unless their data start at the same
    /// block. A write that has no such buffer gets one for each drive, from the block layer. That
    /// changes nothing if the host's metadata is what the block layer would make, but for our
    /// host's mark, which nobody reads back.
    pub(crate) fn can_leave_metadata(&self, req: &Request) -> bool {
        let has_good_guards = self.command.control & (Command::PRACT | Command::CHECK_GUARD) != 0;
        let drive = self
            .offer
            .drive
            .filter(|_| self.is_write && self.offer.may_mirror);
        drive.is_some_and(|drive| self.compare(drive, req, !has_good_guards) == Ok(None))
    }

    /// Checks a write that went down without its metadata, once it has ended. If our guards still
    /// hold, then the block layer made its own from the right data.
    pub(crate) fn check_again(&self, req: &Request) -> Result<Option<Damage>, TooShort> {
        self.compare(self.offer.drive.ok_or(TooShort)?, req, true)
    }

    fn compare(
        &self,
        drive: Format,
        req: &Request,
        checks_guards: bool,
    ) -> Result<Option<Damage>, TooShort> {
        let ((data, metadata), range) = (req.memory(), (self.first, self.layout().blocks));
        let app_tag = if self.command.is_marked() { MARK } else { 0 };
        find_unusual::<KernelCrc>(
            drive,
            range,
            app_tag,
            checks_guards.then_some(data),
            metadata,
        )
    }
}
