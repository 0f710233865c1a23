// SPDX-License-Identifier: GPL-2.0

//! How a stream reaches the memory of its region.

/// One of a region's two runs of memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Area {
    /// The data, and the tuples if they are interleaved.
    Data,
    /// The tuples, if they are separate.
    Meta,
}

/// The memory of a region, which the user of a [`crate::Stream`] provides.
pub trait Memory {
    /// Fills `bytes` from `offset` of `area`.
    fn read(&self, area: Area, offset: usize, bytes: &mut [u8]) -> Result<(), AccessError>;

    /// Stores `bytes` at `offset` of `area`.
    fn write(&mut self, area: Area, offset: usize, bytes: &[u8]) -> Result<(), AccessError>;
}

/// Why a transfer is refused. Damaged PI does not stop a transfer, and is a [`crate::Fault`]
/// instead.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AccessError {
    /// The transfer reaches outside the region.
    OutOfRange,
    /// The transfer brings the end of a tuple whose beginning never came.
    PartialTuple,
}
