// SPDX-License-Identifier: GPL-2.0

//! The fields of NVMe's Identify Namespace data that give a [`Format`].
//!
//! They come in two replies. The first has the sizes and the PI type. The second has the width of
//! the guard.

use crate::{
    format::{
        Format,
        Pi,
        PiType, //
    },
    scheme::Width, //
};

/// The start of either reply, up to the end of the first one's list of formats.
pub type Reply = [u8; 384];

/// The offsets of fields in the first reply, and the bits of two of them.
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

/// The same for the second reply.
const PIC: usize = 8;
const PIC_QUALIFIED: u8 = 1 << 3;
const ELBAF: usize = 12;

/// The specification's numbers for guards, and one of ours for any guard beside a storage tag.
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
    /// The cause, for a log line.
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

/// What a controller has said of the format that a namespace is in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Report {
    metadata_size: u16,
    block_shift: u8,
    flbas: u8,
    dps: u8,
    guard: u8,
}

impl Report {
    /// Reads the first reply, unless the namespace is not attached. It assumes a 16-bit guard.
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

    /// Whether the second reply can change the format, on a controller that claims extended LBA
    /// formats (ELBAS) or does not. SPDK serves a 64-bit guard without that claim.
    pub fn needs_guard(self, has_elbas: bool) -> bool {
        self.has_pi() && (has_elbas || usize::from(self.metadata_size) >= Width::Guard64.size())
    }

    /// Adds the guard that the second reply gives.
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

    /// Assumes a 64-bit guard, until the second reply comes.
    pub fn with_guard_64(self) -> Self {
        let guard = GUARD_64;
        Self { guard, ..self }
    }

    /// Whether both began with the same first reply.
    pub fn begins_as(self, other: Self) -> bool {
        self.with_guard_64() == other.with_guard_64()
    }

    /// The bytes of data and of metadata in a block, even in a format that is not supported.
    #[inline]
    pub fn sizes(self) -> (usize, usize) {
        let block_size = 1usize.checked_shl(self.block_shift.into());
        (block_size.unwrap_or(0), self.metadata_size.into())
    }

    /// The format that it describes.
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

    /// Rewrites the first reply, so that it gives the metadata size and the PI type of `format`.
    pub fn present(self, format: Format, reply: &mut Reply) {
        let bytes = reply.get_mut(entry(LBAF, self.flbas)..);
        if let Some(size) = bytes.and_then(<[u8]>::first_chunk_mut) {
            *size = (format.metadata_size as u16).to_le_bytes();
        }
        reply[FLBAS] |= FLBAS_EXTENDED;
        reply[DPS] = format.pi.map_or(0, |pi| pi.pi_type as u8 | DPS_FIRST);
    }

    /// Makes the first reply of a namespace that has one format give the metadata of `format`, or
    /// none. The block size stays as it is.
    pub fn announce(format: Option<Format>, reply: &mut Reply) {
        let (size, pi) = format.map_or((0, None), |it| (it.metadata_size as u16, it.pi));
        let is_first = format.is_some_and(|it| it.is_wide()) && pi.is_some_and(|pi| pi.offset == 0);
        [reply[LBAF], reply[LBAF + 1]] = size.to_le_bytes();
        [reply[FLBAS], reply[MC], reply[DPC]] = match size {
            0 => [0; 3],
            _ => [FLBAS_EXTENDED, MC_EXTENDED, DPC_ALL],
        };
        reply[DPS] = pi.map_or(0, |pi| pi.pi_type as u8) | if is_first { DPS_FIRST } else { 0 };
    }

    /// Makes its second reply give that guard.
    pub fn announce_guard(width: Width, reply: &mut Reply) {
        let guard = if width == Width::Guard64 {
            GUARD_64
        } else {
            GUARD_16
        };
        [reply[ELBAF], reply[ELBAF + 1]] = (u16::from(guard) << 7).to_le_bytes();
    }

    /// The low bits of a number that [`Report::to_bits`] uses.
    pub const BITS: u32 = 41;

    /// The report as a number.
    pub fn to_bits(self) -> u64 {
        let ([low, high], shift) = (self.metadata_size.to_le_bytes(), self.block_shift);
        u64::from(u32::from_le_bytes([low, high, shift, self.flbas]))
            | (u64::from(self.dps) << 32)
            | (u64::from(self.guard) << 36)
    }

    /// The reverse of [`Report::to_bits`], which ignores the other bits.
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

/// The offset of the format in use, in the list of formats at `list`.
fn entry(list: usize, flbas: u8) -> usize {
    let index = (flbas & 0x0f) | ((flbas & 0x60) >> 1);
    list.saturating_add(usize::from(index) << 2)
}
