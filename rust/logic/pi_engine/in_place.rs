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
    layout::Layout,
    walk::{
        walk,
        Side, //
    }, //
};
use crc_copy::{
    Cursor,
    Guard,
    TooShort, //
};
use t10pi::GuardKind;

/// Makes or checks the tuples of one command, from the first block to the last. The caller makes
/// one call of [`InPlace::stamp`] or [`InPlace::verify`] for each bio.
pub struct InPlace {
    layout: Layout,
    /// The index of the next block.
    block: usize,
    checker: Checker,
}

impl InPlace {
    /// The kind of guard that the host passes to [`InPlace::stamp`] for a write.
    ///
    /// An adapter passes a CRC from memory on to the wire, so memory that changes in flight would
    /// look like damage to the target. With an IP checksum in memory, the adapter checks the guard
    /// itself and gives the wire a new CRC. Only the host then hears of a mismatch, and sends the
    /// blocks again.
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

    /// Returns the next `blocks` blocks as a [`Side`] made of `tuples` and any `data`, and the
    /// index of the first block. Advances `tuples` and `self.block` past those blocks.
    fn next<'a>(
        &mut self,
        blocks: usize,
        data: Option<Cursor<'a>>,
        tuples: &mut Cursor<'a>,
    ) -> Result<(Side<'a>, usize), TooShort> {
        let format = self.layout.tuple_format();
        let (side, first) = (Side::apart(data, tuples.clone(), format), self.block);
        tuples.skip(blocks.saturating_mul(format.metadata_size))?;
        self.block = first.wrapping_add(blocks);
        Ok((side, first))
    }

    /// Fills `tuples` for the next `blocks` blocks, with guards of `kind` computed from `data`.
    pub fn stamp(
        &mut self,
        kind: GuardKind,
        blocks: usize,
        data: Cursor<'_>,
        tuples: &mut Cursor<'_>,
    ) -> Result<(), TooShort> {
        let (mut tuples, first) = self.next(blocks, None, tuples)?;
        tuples.guard = match kind {
            GuardKind::Crc => Guard::Crc16,
            GuardKind::IpChecksum => Guard::IpChecksum,
        };
        let Layout { wire, scheme, .. } = self.layout;
        walk(
            (blocks, wire.block_size),
            &mut Side::bare(Some(data)),
            &mut tuples,
            |block| scheme.generate(first.wrapping_add(block.index), block.destination_guard),
        )
    }

    /// Gives each block of a read the tuple `UNFILLED`, so that a block which the peer never sends
    /// fails [`InPlace::verify`].
    pub fn await_peer(self, tuples: Cursor<'_>) -> Result<(), TooShort> {
        let mut tuples = Side::apart(None, tuples, self.layout.tuple_format());
        let size = (self.layout.blocks, self.layout.wire.block_size);
        walk(size, &mut Side::bare(None), &mut tuples, |_| UNFILLED)
    }

    /// Checks the next `blocks` blocks of a read against the tuples that came with them.
    pub fn verify<'a>(
        &mut self,
        blocks: usize,
        data: Cursor<'a>,
        tuples: &mut Cursor<'a>,
    ) -> Result<(), TooShort> {
        let (memory, first) = self.next(blocks, Some(data), tuples)?;
        let Layout { wire, scheme, .. } = self.layout;
        walk(
            (blocks, wire.block_size),
            &mut memory.with_guard(true),
            &mut Side::bare(None),
            |block| {
                let index = first.wrapping_add(block.index);
                let expected = scheme.generate(index, block.source_guard);
                self.checker.check(
                    &self.layout,
                    index,
                    expected,
                    block.tuple.unwrap_or(UNFILLED),
                );
                expected
            },
        )
    }
}
