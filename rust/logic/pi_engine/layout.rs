// SPDX-License-Identifier: GPL-2.0

//! How the blocks of one NVMe command lie on the wire, and what their tuples should be.

use t10pi::{
    Format,
    PiType,
    Scheme, //
};

/// A command's blocks on the wire.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Layout {
    /// The number of blocks.
    pub blocks: usize,
    /// The format of the blocks on the wire.
    pub wire: Format,
    /// What the tuples should be, on the wire or in memory.
    pub scheme: Scheme,
    /// Whether the wrong reference tags that the stock drivers store pass the check. See
    /// [`crate::StockTag`].
    pub accepts_stock_tags: bool,
}

impl Layout {
    /// Returns the size of the blocks' data, without metadata.
    #[inline]
    pub fn data_len(&self) -> usize {
        self.blocks.saturating_mul(self.wire.block_size)
    }

    /// Returns the size of one tuple for each block, whether or not the wire has tuples.
    #[inline]
    pub fn tuples_len(&self) -> usize {
        self.blocks.saturating_mul(self.scheme.width.size())
    }

    /// The format of memory that has a tuple for each block, and no other metadata.
    #[inline]
    pub(crate) fn tuple_format(&self) -> Format {
        Format::with_tuple(self.wire.block_size, PiType::Type1, self.scheme.width)
    }

    /// Returns the size of the blocks on the wire, with any metadata.
    #[inline]
    pub fn wire_len(&self) -> usize {
        self.blocks.saturating_mul(self.wire.stride())
    }
}
