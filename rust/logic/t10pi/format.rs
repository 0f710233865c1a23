// SPDX-License-Identifier: GPL-2.0

//! The format of a namespace's blocks, as one controller presents it.

use crate::scheme::Width;
use core::fmt;

/// What a namespace's reference tags mean.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PiType {
    /// Each reference tag is the low bits of its block's address.
    Type1 = 1,
    /// The reference tags count up from the initial tag in the command.
    Type2 = 2,
    /// The reference tags mean nothing to the device.
    Type3 = 3,
}

impl PiType {
    /// Returns the type that NVMe gives `number`, or `None` unless `number` is 1, 2 or 3.
    #[inline]
    pub fn new(number: u8) -> Option<Self> {
        let mut all = [Self::Type1, Self::Type2, Self::Type3].into_iter();
        all.find(|&pi_type| pi_type as u8 == number)
    }
}

/// The kind and the position of the tuple in each block's metadata.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pi {
    /// What the tuple's reference tag means.
    pub pi_type: PiType,
    /// The sizes of the tuple's fields.
    pub width: Width,
    /// The number of metadata bytes before the tuple. The guard covers these bytes as well as the
    /// data.
    pub offset: usize,
}

/// The format of a block. On a fabric each block's metadata follows the block's data.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Format {
    /// The number of data bytes in a block.
    pub block_size: usize,
    /// The number of metadata bytes in a block, including any tuple.
    pub metadata_size: usize,
    /// The tuple, which lies within the metadata, or `None` for a format without PI.
    pub pi: Option<Pi>,
}

impl Format {
    /// Returns the format of blocks that have no metadata.
    #[inline]
    pub fn plain(block_size: usize) -> Self {
        Self {
            block_size,
            metadata_size: 0,
            pi: None,
        }
    }

    /// Returns the format of blocks whose metadata is one tuple and nothing else.
    #[inline]
    pub fn with_tuple(block_size: usize, pi_type: PiType, width: Width) -> Self {
        Self {
            block_size,
            metadata_size: width.size(),
            pi: Some(Pi {
                pi_type,
                width,
                offset: 0,
            }),
        }
    }

    /// Whether each block has a tuple, whatever else its metadata holds.
    #[inline]
    pub fn has_pi(&self) -> bool {
        self.pi.is_some()
    }

    /// Whether the format has PI of Type 3, whose reference tags mean nothing to a device.
    #[inline]
    pub fn is_type3(&self) -> bool {
        self.pi.is_some_and(|pi| pi.pi_type == PiType::Type3)
    }

    /// Whether some of the metadata is not part of a tuple. PRACT keeps metadata off the wire only
    /// if the tuple is all of it, so the metadata of a wide format is always transferred.
    ///
    /// This property is unrelated to the [`Width`] of the guard.
    #[inline]
    pub fn is_wide(&self) -> bool {
        self.metadata_size > self.pi.map_or(0, |pi| pi.width.size())
    }

    /// Returns the size of a block together with its metadata.
    #[inline]
    pub fn stride(&self) -> usize {
        self.block_size.saturating_add(self.metadata_size)
    }

    /// Whether an integrity MR can handle this format: one 8-byte tuple for each block of 512 or
    /// 4096 bytes. mlx5 accepts other block sizes too, but handles them wrongly.
    #[inline]
    pub fn can_be_offloaded(&self) -> bool {
        self.pi.is_some_and(|pi| pi.width == Width::Guard16)
            && !self.is_wide()
            && matches!(self.block_size, 512 | 4096)
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}+{} ", self.block_size, self.metadata_size)?;
        match self.pi {
            Some(pi) => write!(f, "with PI type {}", pi.pi_type as u8),
            None => f.write_str("without PI"),
        }
    }
}
