// SPDX-License-Identifier: GPL-2.0

//! The blocks of a read or a write on a namespace that has PI, and what software does with them.

use crate::{
    bio_plan::{
        BioPlan,
        Carried,
        Need, //
    },
    grant::ControllerConfig,
    offer::{
        Backing,
        Device,
        Offer, //
    }, //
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

/// The most data of a command, as MDTS says. At this size one bio can hold all of a command's
/// pages.
const MAX_DATA: usize = 1 << 20;

/// The smallest block that is worth two segments of a work request. An adapter pays about as much
/// for each segment as the CPU does to copy some hundred bytes.
const MIN_GATHERED_BLOCK: usize = 4096;
/// The fewest segments that a work request must take for a transfer without a copy to be
/// worthwhile, since the adapter pays for each work request too.
const MIN_SEGMENTS: usize = 4;

/// How many segments with gaps between them a queue can transfer without an MR.
#[derive(Clone, Copy, Debug)]
pub struct SegmentLimits {
    /// The most segments of one work request.
    pub per_request: usize,
    /// The most segments of one command.
    pub total: usize,
}

/// A Read or a Write as the host has sent it.
#[derive(Clone, Copy, Debug)]
pub struct ReadWrite {
    /// The command's fields for PI.
    pub command: Command,
    /// The command's first block (SLBA).
    pub first: u64,
    /// Whether the command is a Write.
    pub is_write: bool,
    /// The bytes that the host offers for an RDMA READ or WRITE. In-capsule data does not count.
    pub remote_len: usize,
}

/// A valid Read or Write on a namespace that has PI.
///
/// nvmet-rdma posts the buffer that holds the command for another receive before the data of a read
/// has been sent. So this has a copy of each field that is needed later.
#[derive(Clone, Copy, Debug)]
pub struct Blocks {
    /// The namespace's offer when the command started.
    pub offer: Offer,
    /// The host's command, with the checks and the reference tag that PRACT leaves to the target.
    pub command: Command,
    /// The command's first block (SLBA).
    pub first: u64,
    /// Whether the command is a Write.
    pub is_write: bool,
    /// The kind of device that takes the command's bios.
    pub device: Device,
    /// Whether an integrity MR can move the blocks, if they fit one.
    pub can_be_offloaded: bool,
    /// Whether a program on the host may see the tuples of a read.
    shows_tuples: bool,
}

impl Blocks {
    /// Validates `rw` against the namespace's [`Offer`]. Returns `None` for a command that the core
    /// can serve as if there were no PI, and the NVMe status for one that is invalid.
    #[inline]
    pub fn new(
        rw: ReadWrite,
        backing: &Backing,
        config: &ControllerConfig,
    ) -> Result<Option<Self>, u16> {
        let Some(offer) = Offer::new(backing, config) else {
            return Ok(None);
        };
        let this = Self {
            offer,
            command: fill_in_pract(rw, &offer),
            first: rw.first,
            is_write: rw.is_write,
            // A volume gets a write with tags twice, first without its tuples. A zone takes each
            // write only once, so a zoned volume is written as an array is.
            device: match backing.device {
                Device::Volume if backing.is_zoned && rw.is_write => Device::Array,
                device => device,
            },
            // nvmet-rdma programs an integrity MR for the core's `ns->pi_type`, which is
            // `first_pi_type`.
            can_be_offloaded: offer.is_common()
                && offer.format.can_be_offloaded()
                && offer.format.pi.map(|pi| pi.pi_type) == backing.first_pi_type,
            shows_tuples: config.settings.wire_format == WireFormat::Native
                || config
                    .greeting
                    .is_some_and(|greeting| greeting.gives_profiles),
        };
        let layout = this.layout();
        // A host that was connected to the stock target, and has not scanned again, does not know
        // that there is PI. Its commands have no PRINFO bits and no room for tuples.
        let is_unaware = !offer.stock_has_pi
            && rw.command.control & Command::PRINFO == 0
            && rw.remote_len == layout.data_len();
        if is_unaware || !this.has_tuples() && (rw.is_write || this.device == Device::File) {
            return Ok(None);
        }
        let refusal = match () {
            // This also refuses in-capsule data, which a controller with PI does not invite.
            () if rw.remote_len != layout.wire_len() => status::BAD_LENGTH,
            () if rw.command.checks_type3_tags(offer.format) => status::INVALID_PI,
            () if layout.data_len() > MAX_DATA => status::INVALID_FIELD,
            () if rw.first.saturating_add(layout.blocks as u64) > backing.blocks => {
                status::OUT_OF_RANGE
            }
            () => return Ok(Some(this)),
        };
        Err(refusal | status::DO_NOT_RETRY)
    }

    /// Whether there are tuples on the wire or in the command's memory. If there are none, nothing
    /// needs converting.
    #[inline]
    pub fn has_tuples(&self) -> bool {
        self.offer.drive.is_some() || !self.command.has_pract()
    }

    /// How the blocks and their tuples lie on the wire.
    #[inline]
    pub fn layout(&self) -> Layout {
        self.command.layout_at_target(self.offer.format)
    }

    /// Whether the adapter can move the data straight to or from the command's own pages when
    /// software protects it. The target owns those pages, so the guards can be computed in place.
    ///
    /// No copy is needed if the wire has no metadata. Otherwise each block needs a segment for each
    /// of its pages and one for its metadata, and the queue's `segment_limits` must allow that
    /// many.
    #[inline]
    pub fn needs_no_copy(&self, segment_limits: SegmentLimits) -> bool {
        let Layout { blocks, wire, .. } = self.layout();
        let segments =
            blocks.saturating_mul((wire.block_size / MIN_GATHERED_BLOCK).saturating_add(1));
        wire.metadata_size == 0
            || wire.block_size >= MIN_GATHERED_BLOCK
                && segment_limits.per_request >= MIN_SEGMENTS
                && segments <= segment_limits.total
    }

    /// The bytes of metadata that go to the drive, or come from it.
    #[inline]
    pub fn metadata_len(&self) -> usize {
        let size = self.offer.drive.map_or(0, |drive| drive.metadata_size);
        size.saturating_mul(self.layout().blocks)
    }

    /// The blocks as they lie in the command's memory, in the drive's format. Returns `None` if
    /// that memory has no metadata.
    #[inline]
    pub fn stored(&self) -> Option<Stored> {
        let (first, blocks) = (self.first, self.layout().blocks);
        self.offer.drive.map(|format| Stored {
            format,
            first,
            blocks,
        })
    }

    /// Whether the command has any of the PRINFO bits in `check`.
    fn asks_for(&self, check: u16) -> bool {
        self.command.control & check != 0
    }

    /// Whether the command's reference tag is that of its first block.
    fn has_right_ref_tag(&self) -> bool {
        let mask = self.layout().scheme.width.ref_tag_mask();
        (self.command.ref_tag ^ self.first) & mask == 0
    }

    /// Whether the command is a write that began with PRACT and no reference tag, on a stock host
    /// with offload. That host's adapter gives each tuple the tag 0, and the host then clears
    /// PRACT. The target gives such tuples their tags with `Stored::number`.
    ///
    /// A command that has any other reference tag, or asks for the tag to be checked, may be
    /// misplaced, so its tags must stay wrong.
    #[inline]
    pub fn lacks_ref_tags(&self) -> bool {
        self.is_write
            && self.command.ref_tag == 0
            && !self.asks_for(Command::PRACT | Command::CHECK_REF_TAG)
            && !self.offer.format.is_type3()
            && !self.has_right_ref_tag()
    }

    /// Whether the stock drivers may have stored their wrong reference tags in this namespace.
    pub fn may_have_stock_tags(&self) -> bool {
        self.offer.stock_has_pi && !self.offer.format.is_type3()
    }

    /// Whether a read's stored tuples are to be searched for a block that has our host's [`MARK`]
    /// and a wrong reference tag. With PRACT the host gets no tuples and so cannot search, and a
    /// check of all reference tags would refuse those that the stock drivers have stored.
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

    /// Plans the command's bios. For a write, `data` and `metadata` are the command's memory, whose
    /// blocks have arrived and are searched for tags that the block layer would not make.
    #[inline]
    pub fn bio_plan(&self, data: Cursor<'_>, metadata: Cursor<'_>) -> BioPlan {
        let can_carry_tuples = self.offer.drive.is_some();
        let need = match self.is_write {
            _ if !can_carry_tuples || self.device == Device::Drive => Need::Data,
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
        BioPlan {
            is_write: self.is_write,
            device: self.device,
            need,
            can_carry_tuples,
            may_have_stock_tags: !self.is_write && self.may_have_stock_tags(),
        }
    }

    /// The [`Blocks::layout`] of a read whose tuples the target makes. Unless the command checks
    /// its own reference tag, the tags are those of the blocks.
    fn made_layout(&self) -> Layout {
        let mut layout = self.layout();
        if layout.scheme.ref_increment && !self.asks_for(Command::CHECK_REF_TAG) {
            layout.scheme.ref_tag = self.first;
        }
        layout
    }

    /// Makes the tuples of a read that an integrity MR is to send, and whose bio carried no tuples.
    pub fn stamp(&self, data: Cursor<'_>, mut tuples: Cursor<'_>) -> Result<(), TooShort> {
        let layout = self.made_layout();
        InPlace::new(layout).stamp(GuardKind::Crc, layout.blocks, data, &mut tuples)
    }

    /// Checks a write and copies it from `wire` to the command's memory. Data that `wire` already
    /// has in the command's own pages is not copied. Returns the first damage.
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

    /// Checks a read and copies it from the command's memory to `wire`, as the reverse of
    /// [`Blocks::receive`]. Unless the read's bio has `carried` tuples, new ones are made.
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
/// Such a host need not send the reference tag, and can check nothing itself. So the tag comes from
/// the first block, and each read has its guards checked. Where the stock target would offer no PI,
/// its block layer would check each reference tag, so ours checks those too.
#[inline]
fn fill_in_pract(
    ReadWrite {
        mut command,
        first,
        is_write,
        ..
    }: ReadWrite,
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
