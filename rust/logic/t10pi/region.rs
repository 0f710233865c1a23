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

/// What to do with a region's PI, as in `struct ib_sig_attrs`. A side without a [`Domain`] has data
/// and no tuples.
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

/// A [`Config`] that [`Region::new`] has checked against the sizes of a region's memory.
///
/// Every offset into the region fits a `usize`, so the saturating arithmetic here is exact.
#[derive(Clone, Copy, Debug)]
pub struct Region {
    pub(crate) config: Config,
    /// The number of data bytes in a block.
    pub(crate) interval: usize,
    /// Whether each tuple follows its block in [`Area::Data`], instead of lying in [`Area::Meta`].
    interleaved: bool,
    /// The distance from one block to the next in [`Area::Data`].
    data_stride: usize,
    /// The distance from one block to the next on the wire.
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

    /// Returns the offset of `block` in a layout that has a tuple after each block. An integrity MR
    /// reports a fault by this offset, in `sig_err_offset`.
    pub fn protected_offset(&self, block: usize) -> usize {
        block.saturating_mul(self.interval.saturating_add(Tuple::SIZE))
    }

    /// Returns the first [`Piece`] of the `len` bytes that start at `offset` on the wire.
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

    /// Returns how many of the bytes of `piece` are data. The rest belong to the tuple.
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

/// The part of a block that a [`Piece`] lies in.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Part {
    /// The whole block with any tuple. This is the common case, and needs no state between packets.
    Block,
    /// The block's data.
    Data,
    /// The block's tuple.
    Tuple,
}

/// A run of wire bytes that is one whole block, or lies within a block's data or within its tuple.
pub(crate) struct Piece {
    /// The index of the block in the region.
    pub(crate) block: usize,
    pub(crate) part: Part,
    /// The offset of the piece within `part`.
    pub(crate) start: usize,
    pub(crate) len: usize,
    /// Whether the piece reaches the end of `part`.
    pub(crate) is_last: bool,
}
