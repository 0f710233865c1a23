// SPDX-License-Identifier: GPL-2.0

//! A request's side of a conversion.

use t10pi::{
    WideTuple,
    Width, //
};

/// The memory or the wire has fewer bytes than the blocks need.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TooShort;

/// Memory that is read or written from its start to its end.
pub trait Bytes {
    /// Fills `bytes` with what comes next.
    fn read(&mut self, bytes: &mut [u8]) -> Result<(), TooShort>;

    /// Stores `bytes` next.
    fn write(&mut self, bytes: &[u8]) -> Result<(), TooShort>;
}

#[inline(always)]
pub(crate) fn read_tuple(from: &mut impl Bytes, width: Width) -> Result<WideTuple, TooShort> {
    let mut bytes = [0; Width::MAX_SIZE];
    from.read(bytes.get_mut(..width.size()).ok_or(TooShort)?)?;
    Ok(width.load(bytes))
}

#[inline(always)]
pub(crate) fn write_tuple(
    to: &mut impl Bytes,
    width: Width,
    tuple: WideTuple,
) -> Result<(), TooShort> {
    to.write(width.store(tuple).get(..width.size()).ok_or(TooShort)?)
}

/// Memory that forgets what it is given.
pub(crate) struct Nowhere;

impl Bytes for Nowhere {
    fn read(&mut self, _bytes: &mut [u8]) -> Result<(), TooShort> {
        Err(TooShort)
    }

    fn write(&mut self, _bytes: &[u8]) -> Result<(), TooShort> {
        Ok(())
    }
}

/// Where memory has the tuples of its blocks.
pub enum Tuples<B> {
    /// It has none.
    Absent,
    /// Each block is followed by all of its metadata, as on the wire.
    Inline,
    /// They are in a buffer of their own. With a number, their reference tags count up from that
    /// and not from the command's, as they do above a partition. Those that are right are
    /// translated, and wrong ones stay wrong.
    Apart(B, Option<u64>),
    /// They are in a buffer of their own, and were made from data that may have changed since. The
    /// wire gets new ones, and the old guards only tell whether it has.
    Replaced(B),
}

/// Some of a command's blocks in memory.
pub struct Memory<B> {
    /// Their data.
    pub data: B,
    /// Their tuples.
    pub tuples: Tuples<B>,
}
