// SPDX-License-Identifier: GPL-2.0

//! The blocks of a read or a write on a namespace that has PI, and what software does with them.

use crate::{
    course::{
        Carried,
        Course,
        Need, //
    },
    offer::{
        Backing,
        Device,
        Offer, //
    },
    seat::Seat, //
};
use pi_engine::{
    status,
    Command,
    Converter,
    Cursor,
    Damage,
    InPlace,
    Layout,
    Memory,
    Recoding,
    Stored,
    TooShort,
    Tuples,
    MARK, //
};
use pi_settings::WireFormat;
use t10pi::GuardKind;

/// The most data of a command, as MDTS says. So one bio can hold all of its pages.
const MAX_DATA: usize = 1 << 20;

/// The smallest block that is worth two segments of a work request. An adapter pays about as much
/// for each segment as the CPU does to copy some hundred bytes.
const MIN_GATHERED_BLOCK: usize = 4096;
/// The fewest segments that a work request must take for the same reason.
const MIN_SEGMENTS: usize = 4;

/// How many segments with gaps between them a queue can transfer without an MR.
#[derive(Clone, Copy, Debug)]
pub struct Gathering {
    /// The segments of one work request.
    pub per_request: usize,
    /// The segments of one command.
    pub total: usize,
}

/// A Read or a Write as the host has sent it.
#[derive(Clone, Copy, Debug)]
pub struct Order {
    /// Its fields for PI.
    pub command: Command,
    /// Its first block.
    pub first: u64,
    /// Whether it is a Write.
    pub is_write: bool,
    /// The bytes that the host offers for an RDMA READ or WRITE. In-capsule data does not count.
    pub remote_len: usize,
}

/// The command itself is given back to the device before a read has ended, so this has its fields.
#[derive(Clone, Copy, Debug)]
pub struct Blocks {
    /// The namespace's offer when the command started.
    pub offer: Offer,
    /// The host's command, with the checks and the reference tag that PRACT leaves to the target.
    pub command: Command,
    /// Its first block.
    pub first: u64,
    /// Whether it is a write.
    pub is_write: bool,
    /// What takes its bios.
    pub device: Device,
    /// Whether an integrity MR can move the blocks, if they fit one.
    pub can_be_offloaded: bool,
    /// Whether a program on the host may see the tuples of a read.
    shows_tuples: bool,
}

impl Blocks {
    /// Returns nothing for a command that the core can serve as if there were no PI, and the NVMe
    /// status for one that is invalid.
    #[inline]
    pub fn new(order: Order, backing: &Backing, seat: &Seat) -> Result<Option<Self>, u16> {
        let Some(offer) = Offer::new(backing, seat) else {
            return Ok(None);
        };
        let this = Self {
            offer,
            command: complete(order, &offer),
            first: order.first,
            is_write: order.is_write,
            // A zone takes each write only once, and so cannot have one bare and one with tags.
            device: match backing.device {
                Device::Volume if backing.is_zoned && order.is_write => Device::Array,
                device => device,
            },
            // The driver programs the MR for the type that the core has on record.
            can_be_offloaded: offer.is_common()
                && offer.format.can_be_offloaded()
                && offer.format.pi.map(|pi| pi.pi_type) == backing.first_pi_type,
            shows_tuples: seat.terms.wire_format == WireFormat::Native
                || seat
                    .greeting
                    .is_some_and(|greeting| greeting.gives_profiles),
        };
        let layout = this.layout();
        // A host that was connected to the stock target has yet to learn that there is PI.
        let is_unaware = !offer.stock_has_pi
            && order.command.control & Command::PRINFO == 0
            && order.remote_len == layout.data_len();
        if is_unaware || !this.has_tuples() && (order.is_write || this.device == Device::File) {
            return Ok(None);
        }
        let refusal = match () {
            // This also refuses in-capsule data, which a controller with PI does not invite.
            () if order.remote_len != layout.wire_len() => status::BAD_LENGTH,
            () if order.command.checks_type3_tags(offer.format) => status::INVALID_PI,
            () if layout.data_len() > MAX_DATA => status::INVALID_FIELD,
            () if order.first.saturating_add(layout.blocks as u64) > backing.blocks => {
                status::OUT_OF_RANGE
            }
            () => return Ok(Some(this)),
        };
        Err(refusal | status::DO_NOT_RETRY)
    }

    /// Whether there are tuples on the wire or in the command's memory. If not, nothing converts.
    #[inline]
    pub fn has_tuples(&self) -> bool {
        self.offer.drive.is_some() || !self.command.has_pract()
    }

    /// The blocks on the wire.
    #[inline]
    pub fn layout(&self) -> Layout {
        self.command.layout_at_target(self.offer.format)
    }

    /// Whether the adapter can move the data straight to or from the command's own pages when
    /// software protects it. The target owns those pages, so the guards can be computed in place.
    ///
    /// That is so if the wire has no metadata. Otherwise each block needs a segment for each of its
    /// pages, and one for its metadata.
    #[inline]
    pub fn needs_no_copy(&self, gathering: Gathering) -> bool {
        let Layout { blocks, wire, .. } = self.layout();
        let segments =
            blocks.saturating_mul((wire.block_size / MIN_GATHERED_BLOCK).saturating_add(1));
        wire.metadata_size == 0
            || wire.block_size >= MIN_GATHERED_BLOCK
                && gathering.per_request >= MIN_SEGMENTS
                && segments <= gathering.total
    }

    /// The bytes of metadata that go to the drive, or come from it.
    #[inline]
    pub fn metadata_len(&self) -> usize {
        let size = self.offer.drive.map_or(0, |drive| drive.metadata_size);
        size.saturating_mul(self.layout().blocks)
    }

    /// The blocks in the command's memory, if that has their metadata.
    #[inline]
    pub fn stored(&self) -> Option<Stored> {
        let (first, blocks) = (self.first, self.layout().blocks);
        self.offer.drive.map(|format| Stored {
            format,
            first,
            blocks,
        })
    }

    fn asks_for(&self, check: u16) -> bool {
        self.command.control & check != 0
    }

    fn has_right_ref_tag(&self) -> bool {
        let mask = self.layout().scheme.width.ref_tag_mask();
        (self.command.ref_tag ^ self.first) & mask == 0
    }

    /// Whether it is a write that began with PRACT and no reference tag, on a stock host with
    /// offload. That host's adapter gives each tuple the tag 0, and the host then clears PRACT. A
    /// command that has any other tag, or checks it, may be misplaced, and its tags must stay
    /// wrong.
    #[inline]
    pub fn lacks_ref_tags(&self) -> bool {
        self.is_write
            && self.command.ref_tag == 0
            && !self.asks_for(Command::PRACT | Command::CHECK_REF_TAG)
            && !self.offer.format.is_type3()
            && !self.has_right_ref_tag()
    }

    /// Whether the stock drivers may have stored their wrong reference tags here.
    pub fn may_have_stock_tags(&self) -> bool {
        self.offer.stock_has_pi && !self.offer.format.is_type3()
    }

    /// Whether a read's stored tuples are to be searched for a marked block that is misplaced. The
    /// host cannot do that without tuples, and a check of all tags would refuse the stock drivers'.
    #[inline]
    pub fn checks_marks(&self) -> bool {
        !self.is_write
            && self.command.has_pract()
            && self.may_have_stock_tags()
            && !self.asks_for(Command::CHECK_REF_TAG)
    }

    /// Finds the first block of a write whose metadata is not what the block layer would make, but
    /// for our host's mark. Without `data`, the guards are taken to be right.
    pub fn find_unusual(
        &self,
        data: Option<Cursor<'_>>,
        metadata: Cursor<'_>,
    ) -> Result<Option<Damage>, TooShort> {
        let app_tag = if self.command.is_marked() { MARK } else { 0 };
        self.stored()
            .ok_or(TooShort)?
            .find_unusual(app_tag, data, metadata)
    }

    /// The course to the backing. `data` and `metadata` are the memory of a write that has arrived.
    #[inline]
    pub fn course(&self, data: Cursor<'_>, metadata: Cursor<'_>) -> Course {
        let can_carry = self.offer.drive.is_some();
        let need = match self.is_write {
            _ if !can_carry || self.device == Device::Drive => Need::Data,
            true => {
                let data = (!self.asks_for(Command::PRACT | Command::CHECK_GUARD)).then_some(data);
                match self.find_unusual(data, metadata) {
                    Ok(None) => Need::Data,
                    _ => Need::Tags,
                }
            }
            false if !self.asks_for(Command::PRINFO) => Need::Raw,
            false if self.asks_for(Command::CHECK_APP_TAG) => Need::Tags,
            false if self.asks_for(Command::CHECK_REF_TAG) && !self.has_right_ref_tag() => {
                Need::Tags
            }
            false if self.shows_tuples && self.layout().wire.has_pi() => Need::Tuples,
            false => Need::Data,
        };
        Course {
            is_write: self.is_write,
            device: self.device,
            need,
            can_carry,
            is_wary: !self.is_write && self.may_have_stock_tags(),
        }
    }

    /// The blocks on the wire, for a read whose tuples are made here.
    fn made_layout(&self) -> Layout {
        let mut layout = self.layout();
        if layout.scheme.ref_increment && !self.asks_for(Command::CHECK_REF_TAG) {
            layout.scheme.ref_tag = self.first;
        }
        layout
    }

    /// Makes the tuples of a read that an integrity MR is to send, and that came without any.
    pub fn stamp(&self, data: Cursor<'_>, mut tuples: Cursor<'_>) -> Result<(), TooShort> {
        let layout = self.made_layout();
        InPlace::new(layout).stamp(GuardKind::Crc, layout.blocks, data, &mut tuples)
    }

    /// Copies a write from `wire` to the command's memory, apart from any data that `wire` has in
    /// that very memory. Returns the first damage.
    #[inline]
    pub fn receive(
        &self,
        wire: Cursor<'_>,
        (data, metadata): (Cursor<'_>, Cursor<'_>),
    ) -> Result<Option<Damage>, TooShort> {
        let tuples = match self.offer.drive {
            None => Tuples::Absent,
            Some(_) if self.offer.is_common() => Tuples::Apart(metadata, None),
            Some(drive) => {
                let recoding = Recoding::new(self.command, self.first, self.offer.format, drive);
                return recoding.to_drive(wire, (data, metadata));
            }
        };
        let mut converter = Converter::new(self.layout(), wire);
        converter.scatter(self.layout().blocks, Memory { data, tuples })?;
        Ok(converter.findings().damage)
    }

    /// The reverse of [`Blocks::receive`], for a read whose bios have `carried` that.
    #[inline]
    pub fn send(
        &self,
        wire: Cursor<'_>,
        (data, metadata): (Cursor<'_>, Cursor<'_>),
        carried: Carried,
    ) -> Result<Option<Damage>, TooShort> {
        let (layout, tuples) = match self.offer.drive.filter(|_| carried == Carried::Tuples) {
            None => (self.made_layout(), Tuples::Absent),
            Some(_) if self.offer.is_common() => (self.layout(), Tuples::Apart(metadata, None)),
            Some(drive) => {
                let recoding = Recoding::new(self.command, self.first, self.offer.format, drive);
                return recoding.to_wire(wire, (data, metadata));
            }
        };
        let mut converter = Converter::new(layout, wire);
        converter.gather(layout.blocks, Memory { data, tuples })?;
        Ok(converter.findings().damage)
    }
}

/// Fills in what a host leaves to the target when it sets PRACT.
///
/// Such a host need not send the reference tag, and can check nothing itself. Where the stock
/// target has no PI, its block layer checks each reference tag, and so must we.
#[inline]
fn complete(
    Order {
        mut command,
        first,
        is_write,
        ..
    }: Order,
    offer: &Offer,
) -> Command {
    let is_type3 = offer.format.is_type3();
    if command.has_pract() && !is_type3 {
        command.ref_tag = first & offer.format.pi.map_or(0, |pi| pi.width.ref_tag_mask());
    }
    if command.has_pract() && !is_write {
        command.control |= Command::CHECK_GUARD;
        if !is_type3 && !offer.stock_has_pi {
            command.control |= Command::CHECK_REF_TAG;
        }
    }
    command
}
