// SPDX-License-Identifier: GPL-2.0

//! The fields of NVMe's Identify Namespace data that give a [`Format`].
//!
//! The fields come in two replies. The *first reply* is Identify Namespace (CNS 00h, `struct
//! nvme_id_ns`), which has the sizes and the PI type. The *second reply* is that of the NVM command
//! set (CNS 05h, `struct nvme_id_ns_nvm`), which has the width of the guard.

use crate::{
    format::{
        Format,
        Pi,
        PiType, //
    },
    scheme::Width, //
};

/// The start of either reply, up to the end of the first reply's list of LBA formats (LBAF).
pub type Reply = [u8; 384];

// The byte offsets of fields in the first reply, under the specification's names. Each offset is
// followed by the masks of that field's bits.
const NCAP: usize = 8;
const FLBAS: usize = 26;
const FLBAS_EXTENDED: u8 = 1 << 4;
const MC: usize = 27;
const MC_EXTENDED: u8 = 1;
const DPC: usize = 28;
const DPC_ALL: u8 = 0x1f;
const DPS: usize = 29;
const DPS_TYPE: u8 = 0x07;
const DPS_FIRST: u8 = 1 << 3;
const LBAF: usize = 128;

// The byte offsets and masks of fields in the second reply.
const PIC: usize = 8;
const PIC_QUALIFIED: u8 = 1 << 3;
const ELBAF: usize = 12;

// The values of `Report::guard`. All but the last are the specification's Protection Information
// Formats. `STORAGE_TAG` is our own, and stands for any guard in a format with a storage tag.
const GUARD_16: u8 = 0;
const GUARD_32: u8 = 1;
const GUARD_64: u8 = 2;
const GUARD_QUALIFIED: u8 = 3;
const STORAGE_TAG: u8 = 0x10;

/// Why a namespace has no [`Format`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unsupported {
    /// A block is smaller than 512 bytes, or larger than 16 MiB.
    BlockSize,
    /// The metadata is to be sent in a buffer of its own.
    SeparateMetadata,
    /// The PI type is above 3.
    PiType,
    /// The guard has 32 bits.
    Guard32,
    /// The guard is of a kind that the specification reserves.
    GuardType,
    /// Some bits of the reference tag are a storage tag.
    StorageTag,
    /// The metadata is shorter than its tuple.
    ShortMetadata,
}

impl Unsupported {
    /// Returns the cause as a phrase about the namespace, for a log line.
    pub fn explain(self) -> &'static str {
        match self {
            Self::BlockSize => "its block size is out of range",
            Self::SeparateMetadata => "it wants metadata in a separate buffer, which fabrics lack",
            Self::PiType => "its PI type is not 1, 2 or 3",
            Self::Guard32 => "it has a 32-bit guard",
            Self::GuardType => "its guard is of an unknown kind",
            Self::StorageTag => "it has storage tags",
            Self::ShortMetadata => "its metadata is too short for a tuple",
        }
    }
}

/// What a controller's Identify replies say about the format that a namespace is in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Report {
    /// The field MS of the LBA format in use.
    metadata_size: u16,
    /// The field LBADS of the LBA format in use, which is the base-2 logarithm of the block size.
    block_shift: u8,
    /// The field FLBAS: which LBA format is in use, and whether metadata follows each block's data.
    flbas: u8,
    /// The bits of the field DPS that give the PI type and the position of the tuple.
    dps: u8,
    /// The kind of guard: one of the `GUARD_*` constants, a reserved value, or `STORAGE_TAG`.
    guard: u8,
}

impl Report {
    /// Reads the first reply. Returns `None` if NCAP is 0, which means that the namespace is not
    /// attached. The report assumes a 16-bit guard until [`Report::with_guard_of`] corrects it.
    pub fn new(reply: &Reply) -> Option<Self> {
        let [low, high, block_shift, _] = *reply.get(entry(LBAF, reply[FLBAS])..)?.first_chunk()?;
        (reply[NCAP..].first_chunk() != Some(&[0; 8])).then_some(Self {
            metadata_size: u16::from_le_bytes([low, high]),
            block_shift,
            flbas: reply[FLBAS],
            dps: reply[DPS] & (DPS_TYPE | DPS_FIRST),
            guard: GUARD_16,
        })
    }

    fn has_pi(self) -> bool {
        self.metadata_size != 0 && self.dps & DPS_TYPE != 0
    }

    /// Whether the second reply can change the format, and so must be fetched.
    ///
    /// `has_elbas` says whether the controller claims extended LBA formats (ELBAS). SPDK serves a
    /// 64-bit guard without that claim, so metadata with room for a 16-byte tuple counts too.
    pub fn needs_guard(self, has_elbas: bool) -> bool {
        self.has_pi() && (has_elbas || usize::from(self.metadata_size) >= Width::Guard64.size())
    }

    /// Returns the report with the guard that `reply`, the second reply, gives.
    pub fn with_guard_of(self, reply: &Reply) -> Self {
        let bytes = reply.get(entry(ELBAF, self.flbas)..);
        let fields = bytes.and_then(<[u8]>::first_chunk).copied();
        let fields = fields.map_or(0, u16::from_le_bytes);
        let guard = match (fields >> 7) as u8 & 0x03 {
            _ if !self.has_pi() => GUARD_16,
            _ if fields & 0x7f != 0 => STORAGE_TAG,
            GUARD_QUALIFIED if reply[PIC] & PIC_QUALIFIED != 0 => (fields >> 9) as u8 & 0x0f,
            guard => guard,
        };
        Self { guard, ..self }
    }

    /// Returns the report with a 64-bit guard, as an assumption until the second reply comes.
    pub fn with_guard_64(self) -> Self {
        let guard = GUARD_64;
        Self { guard, ..self }
    }

    /// Whether `self` and `other` agree in all that the first reply gives, which is all but the
    /// guard.
    pub fn begins_as(self, other: Self) -> bool {
        self.with_guard_64() == other.with_guard_64()
    }

    /// Returns the sizes of a block's data and metadata, even for a format that is not supported.
    #[inline]
    pub fn sizes(self) -> (usize, usize) {
        let block_size = 1usize.checked_shl(self.block_shift.into());
        (block_size.unwrap_or(0), self.metadata_size.into())
    }

    /// Returns the format that the report describes, or why that format is not supported.
    #[inline]
    pub fn format(self) -> Result<Format, Unsupported> {
        let (block_size, metadata_size) = self.sizes();
        let pi = match self.dps & DPS_TYPE {
            _ if !(9..=24).contains(&self.block_shift) => return Err(Unsupported::BlockSize),
            _ if metadata_size == 0 => None,
            _ if self.flbas & FLBAS_EXTENDED == 0 => return Err(Unsupported::SeparateMetadata),
            0 => None,
            number => Some(self.pi(number)?),
        };
        Ok(Format {
            block_size,
            metadata_size,
            pi,
        })
    }

    /// Describes the tuple of a format whose PI type is `number`.
    #[inline]
    fn pi(self, number: u8) -> Result<Pi, Unsupported> {
        let width = match self.guard {
            GUARD_16 => Width::Guard16,
            GUARD_64 => Width::Guard64,
            GUARD_32 => return Err(Unsupported::Guard32),
            STORAGE_TAG => return Err(Unsupported::StorageTag),
            _ => return Err(Unsupported::GuardType),
        };
        let rest = usize::from(self.metadata_size).checked_sub(width.size());
        let rest = rest.ok_or(Unsupported::ShortMetadata)?;
        Ok(Pi {
            pi_type: PiType::new(number).ok_or(Unsupported::PiType)?,
            width,
            offset: if self.dps & DPS_FIRST == 0 { rest } else { 0 },
        })
    }

    /// Rewrites the first reply to give the metadata size and the PI type of `format`. The host
    /// calls this before the NVMe core reads the reply.
    pub fn present(self, format: Format, reply: &mut Reply) {
        let bytes = reply.get_mut(entry(LBAF, self.flbas)..);
        if let Some(size) = bytes.and_then(<[u8]>::first_chunk_mut) {
            *size = (format.metadata_size as u16).to_le_bytes();
        }
        claim_extended_blocks(reply);
        reply[DPS] = format.pi.map_or(0, |pi| pi.pi_type as u8 | DPS_FIRST);
    }

    /// Makes the first reply give the metadata of `format`, or no metadata for `None`. The block
    /// size stays as it is. The target calls this on nvmet's reply, which lists only one LBA
    /// format.
    pub fn announce(format: Option<Format>, reply: &mut Reply) {
        let (size, pi) =
            format.map_or((0, None), |format| (format.metadata_size as u16, format.pi));
        let is_first =
            format.is_some_and(|format| format.is_wide()) && pi.is_some_and(|pi| pi.offset == 0);
        [reply[LBAF], reply[LBAF + 1]] = size.to_le_bytes();
        [reply[FLBAS], reply[MC], reply[DPC]] = match size {
            0 => [0; 3],
            _ => [FLBAS_EXTENDED, MC_EXTENDED, DPC_ALL],
        };
        reply[DPS] = pi.map_or(0, |pi| pi.pi_type as u8) | if is_first { DPS_FIRST } else { 0 };
    }

    /// Makes the second reply give a guard of `width`, for a namespace with only one LBA format.
    pub fn announce_guard(width: Width, reply: &mut Reply) {
        let guard = if width == Width::Guard64 {
            GUARD_64
        } else {
            GUARD_16
        };
        [reply[ELBAF], reply[ELBAF + 1]] = (u16::from(guard) << 7).to_le_bytes();
    }

    /// How many low bits of its result [`Report::to_bits`] uses.
    pub const BITS: u32 = 41;

    /// Packs the report into a number.
    pub fn to_bits(self) -> u64 {
        let ([low, high], shift) = (self.metadata_size.to_le_bytes(), self.block_shift);
        u64::from(u32::from_le_bytes([low, high, shift, self.flbas]))
            | (u64::from(self.dps) << 32)
            | (u64::from(self.guard) << 36)
    }

    /// Reverses [`Report::to_bits`], and ignores all but the low [`Report::BITS`] bits.
    #[inline]
    pub fn from_bits(bits: u64) -> Self {
        let [low, high, block_shift, flbas, ..] = bits.to_le_bytes();
        Self {
            metadata_size: u16::from_le_bytes([low, high]),
            block_shift,
            flbas,
            dps: (bits >> 32) as u8 & 0x0f,
            guard: (bits >> 36) as u8 & 0x1f,
        }
    }
}

/// Changes a reply to Identify Namespace so that it says that each block is followed by its
/// metadata, which is the only layout that a fabric has.
pub fn claim_extended_blocks(reply: &mut Reply) {
    reply[FLBAS] |= FLBAS_EXTENDED;
}

/// Returns the offset of the entry that `flbas` selects, in the list of 4-byte LBA formats that
/// starts at the offset `list`.
fn entry(list: usize, flbas: u8) -> usize {
    let index = (flbas & 0x0f) | ((flbas & 0x60) >> 1);
    list.saturating_add(usize::from(index) << 2)
}
