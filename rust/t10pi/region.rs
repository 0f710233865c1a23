// SPDX-License-Identifier: GPL-2.0

//! Where a region's blocks and tuples lie, in memory and on the wire.

use crate::{
    memory::Area,
    tuple::{
        Domain,
        Tuple, //
    }, //
};
use core::num::NonZeroUsize;

/// What to do with a region's PI. A side without a domain has data alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Config {
    /// The PI in memory.
    pub memory: Option<Domain>,
    /// The PI on the wire.
    pub wire: Option<Domain>,
    /// The bytes of an incoming tuple to check: 0xc0 is the guard, 0x30 the application tag and
    /// 0x0f the reference tag.
    pub check_mask: u8,
}

/// Why a [`Config`] does not fit a region.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RegionError {
    /// An interval is neither 512 nor 4096, or the two differ.
    Interval,
    /// The data is not a whole number of blocks.
    DataLength,
    /// The metadata is not one tuple for each block.
    MetaLength,
}

/// A [`Config`] that fits a region.
///
/// Every offset into the region fits a `usize`, so the saturating arithmetic here is exact.
#[derive(Clone, Copy, Debug)]
pub struct Region {
    pub(crate) config: Config,
    pub(crate) interval: usize,
    interleaved: bool,
    data_stride: usize,
    wire_stride: NonZeroUsize,
    wire_len: usize,
}

impl Region {
    /// Fits `config` to a region with these sizes of [`Area::Data`] and [`Area::Meta`].
    ///
    /// A memory domain with no metadata has its tuples interleaved with the data. Without a
    /// memory domain the metadata is ignored.
    pub fn new(config: Config, data_len: usize, meta_len: usize) -> Result<Self, RegionError> {
        let supported = |domain: Domain| matches!(domain.interval, 512 | 4096);
        let interval = match (config.memory, config.wire) {
            (Some(memory), Some(wire)) if memory.interval != wire.interval => 0,
            (Some(domain), _) | (_, Some(domain)) if supported(domain) => domain.interval,
            // With no PI at all, the region is one block.
            (None, None) => data_len.max(1),
            _ => 0,
        };
        let stride = |with_tuple| interval.saturating_add(if with_tuple { Tuple::SIZE } else { 0 });
        let wire_stride = NonZeroUsize::new(stride(config.wire.is_some()))
            .filter(|_| interval != 0)
            .ok_or(RegionError::Interval)?;

        let interleaved = config.memory.is_some() && meta_len == 0;
        let data_stride = stride(interleaved);
        let blocks = data_len
            .checked_div(data_stride)
            .filter(|blocks| blocks.saturating_mul(data_stride) == data_len)
            .ok_or(RegionError::DataLength)?;
        if config.memory.is_some() && !interleaved && meta_len != blocks.saturating_mul(Tuple::SIZE)
        {
            return Err(RegionError::MetaLength);
        }
        Ok(Self {
            config,
            interval,
            interleaved,
            data_stride,
            wire_stride,
            wire_len: blocks
                .checked_mul(wire_stride.get())
                .ok_or(RegionError::DataLength)?,
        })
    }

    /// The region's size on the wire.
    pub fn wire_len(&self) -> usize {
        self.wire_len
    }

    /// Whether `len` bytes at `offset` on the wire lie inside the region.
    pub fn contains(&self, offset: usize, len: usize) -> bool {
        offset
            .checked_add(len)
            .is_some_and(|end| end <= self.wire_len)
    }

    /// The offset of `block` in a stream that has a tuple after each block.
    pub fn protected_offset(&self, block: usize) -> usize {
        block.saturating_mul(self.interval.saturating_add(Tuple::SIZE))
    }

    /// The piece of up to `len` bytes that starts at `offset` on the wire.
    #[inline]
    pub(crate) fn piece(&self, offset: usize, len: usize) -> Piece {
        let within = offset % self.wire_stride;
        let (part, start, size) = match within.checked_sub(self.interval) {
            None if within == 0 && len >= self.wire_stride.get() => {
                (Part::Block, 0, self.wire_stride.get())
            }
            None => (Part::Data, within, self.interval),
            Some(start) => (Part::Tuple, start, Tuple::SIZE),
        };
        let left = size.saturating_sub(start);
        Piece {
            block: offset / self.wire_stride,
            part,
            start,
            len: len.min(left),
            is_last: len >= left,
        }
    }

    /// How many of a piece's bytes are data. The rest are of the tuple.
    #[inline]
    pub(crate) fn data_len(&self, piece: &Piece) -> usize {
        match piece.part {
            Part::Block => self.interval,
            Part::Data => piece.len,
            Part::Tuple => 0,
        }
    }

    /// Where byte `within` of a block's data lies in [`Area::Data`].
    #[inline]
    pub(crate) fn data_offset(&self, block: usize, within: usize) -> usize {
        block
            .saturating_mul(self.data_stride)
            .saturating_add(within)
    }

    /// Where a block's tuple lies in memory.
    #[inline]
    pub(crate) fn tuple_place(&self, block: usize) -> (Area, usize) {
        if self.interleaved {
            (Area::Data, self.data_offset(block, self.interval))
        } else {
            (Area::Meta, block.saturating_mul(Tuple::SIZE))
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Part {
    /// All of a block, which is the common case and needs no state.
    Block,
    Data,
    Tuple,
}

/// Wire bytes that are one block, or lie within its data or within its tuple.
pub(crate) struct Piece {
    pub(crate) block: usize,
    pub(crate) part: Part,
    /// The offset within the part.
    pub(crate) start: usize,
    pub(crate) len: usize,
    /// Whether it reaches the end of the part.
    pub(crate) is_last: bool,
}
