// SPDX-License-Identifier: GPL-2.0

//! Makes and checks the tuples of blocks that stay where they are, because an integrity MR moves
//! them.
//!
//! An MR that only inserts and strips tuples cannot see damage between memory and the adapter, nor
//! a read that the peer never filled. So the MR also gets a buffer of tuples, which the CPU fills
//! before a write and compares with the data after a read. The tuples all have a 16-bit guard.

use crate::{
    check::{
        Checker,
        Findings,
        UNFILLED, //
    },
    command::Layout,
    memory::{
        read_tuple,
        write_tuple,
        Bytes,
        TooShort, //
    }, //
};
use t10pi::{
    GuardKind,
    Width, //
};

/// Memory whose guards can be computed without a copy.
pub trait Summed {
    /// Moves past the next `len` bytes, and returns their guard of that kind.
    fn guard(&mut self, kind: GuardKind, len: usize) -> Result<u16, TooShort>;
}

/// Walks once over the blocks of a command.
pub struct InPlace {
    layout: Layout,
    /// The index of the next block.
    block: usize,
    checker: Checker,
}

impl InPlace {
    /// The guard that [`InPlace::stamp`] makes.
    ///
    /// An adapter passes a CRC from memory on to the wire, so memory that changes in flight would
    /// look like damage to the target. It checks a guard of the other kind itself, and gives the
    /// wire a new CRC. Only the host then hears of a mismatch, and sends the blocks again.
    pub const WRITE_GUARD: GuardKind = GuardKind::IpChecksum;

    /// Starts at the first block.
    pub fn new(layout: Layout) -> Self {
        Self {
            layout,
            block: 0,
            checker: Checker::default(),
        }
    }

    /// What [`InPlace::verify`] has found so far.
    pub fn findings(&self) -> Findings {
        self.checker.findings
    }

    /// Makes the tuples of the next `blocks` blocks of a write.
    pub fn stamp(
        &mut self,
        blocks: usize,
        data: &mut impl Summed,
        tuples: &mut impl Bytes,
    ) -> Result<(), TooShort> {
        self.stamp_with(Self::WRITE_GUARD, blocks, data, tuples)
    }

    /// Makes the tuples of the next `blocks` blocks, with guards of that kind.
    pub fn stamp_with(
        &mut self,
        kind: GuardKind,
        blocks: usize,
        data: &mut impl Summed,
        tuples: &mut impl Bytes,
    ) -> Result<(), TooShort> {
        for _ in 0..blocks {
            let guard = data.guard(kind, self.layout.wire.block_size)?;
            write_tuple(
                tuples,
                Width::Guard16,
                self.layout.scheme.generate(self.block, guard.into()),
            )?;
            self.block = self.block.wrapping_add(1);
        }
        Ok(())
    }

    /// Gives each block of a read a tuple that fails every check, until the peer replaces it.
    pub fn await_peer(self, tuples: &mut impl Bytes) -> Result<(), TooShort> {
        (0..self.layout.blocks).try_for_each(|_| write_tuple(tuples, Width::Guard16, UNFILLED))
    }

    /// Checks the next `blocks` blocks of a read against the tuples that came with them.
    pub fn verify(
        &mut self,
        blocks: usize,
        data: &mut impl Summed,
        tuples: &mut impl Bytes,
    ) -> Result<(), TooShort> {
        for _ in 0..blocks {
            let guard = data.guard(GuardKind::Crc, self.layout.wire.block_size)?;
            let expected = self.layout.scheme.generate(self.block, guard.into());
            self.checker.check(
                &self.layout,
                self.block,
                expected,
                read_tuple(tuples, Width::Guard16)?,
            );
            self.block = self.block.wrapping_add(1);
        }
        Ok(())
    }
}
