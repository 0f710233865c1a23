// SPDX-License-Identifier: GPL-2.0

//! The format of a namespace's blocks, as one controller presents it.

use crate::scheme::Width;
use core::fmt;

/// What a namespace's reference tags mean.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PiType {
    /// Each is the low bits of its block's address.
    Type1 = 1,
    /// They count up from the command's.
    Type2 = 2,
    /// They mean nothing to the device.
    Type3 = 3,
}

impl PiType {
    /// The type that NVMe gives this number.
    #[inline]
    pub fn new(number: u8) -> Option<Self> {
        let mut all = [Self::Type1, Self::Type2, Self::Type3].into_iter();
        all.find(|&it| it as u8 == number)
    }
}

/// The tuple in each block's metadata.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pi {
    /// What its reference tag means.
    pub pi_type: PiType,
    /// Its layout.
    pub width: Width,
    /// The bytes of metadata before it. The guard covers those too.
    pub offset: usize,
}

/// The format of a block. On a fabric its metadata follows its data.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Format {
    /// The bytes of data.
    pub block_size: usize,
    /// The bytes of metadata, with any tuple.
    pub metadata_size: usize,
    /// The tuple, which lies within the metadata.
    pub pi: Option<Pi>,
}

impl Format {
    /// Blocks that have no metadata.
    #[inline]
    pub fn plain(block_size: usize) -> Self {
        Self {
            block_size,
            metadata_size: 0,
            pi: None,
        }
    }

    /// Blocks whose metadata is one tuple and nothing else.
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

    /// Whether it has PI of Type 3, whose reference tags mean nothing to a device.
    #[inline]
    pub fn is_type3(&self) -> bool {
        self.pi.is_some_and(|pi| pi.pi_type == PiType::Type3)
    }

    /// Whether some of the metadata is not a tuple. PRACT keeps no such metadata off the wire.
    #[inline]
    pub fn is_wide(&self) -> bool {
        self.metadata_size > self.pi.map_or(0, |pi| pi.width.size())
    }

    /// The bytes of a block with its metadata.
    #[inline]
    pub fn stride(&self) -> usize {
        self.block_size.saturating_add(self.metadata_size)
    }

    /// Whether an integrity MR handles it. mlx5 accepts other block sizes, and gets them wrong.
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
