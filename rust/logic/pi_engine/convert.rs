// SPDX-License-Identifier: GPL-2.0

//! Copies blocks between a request's memory and the wire's form.
//!
//! A tuple that comes with a block is checked and passed on unchanged, so that damage can still be
//! found further along. A block that comes without a tuple gets a new one. A guard is computed only
//! if it is checked or made.

use crate::{
    check::{
        Checker,
        Findings,
        UNFILLED, //
    },
    layout::Layout,
    walk::{
        guard_of,
        read_tuple,
        walk,
        Side, //
    }, //
};
use crc_copy::{
    Cursor,
    Guard,
    TooShort, //
};
use t10pi::{
    WideTuple,
    Width, //
};

/// Where memory has the tuples of its blocks.
pub enum Tuples<'a> {
    /// The memory has no tuples.
    Absent,
    /// Each block is followed by all of its metadata, as on the wire.
    Inline,
    /// The tuples are in a buffer of their own.
    ///
    /// If the second field is set, the reference tags in the buffer count up from that number and
    /// not from the command's tag, as they do above a partition. Tags that are right are translated
    /// between the two numberings, and wrong tags stay wrong.
    Apart(Cursor<'a>, Option<u64>),
    /// The tuples are in a buffer of their own, and were made from data that may have changed
    /// since. [`Converter::gather`] gives the wire new tuples, and uses the old guards only to set
    /// [`Findings::has_changed`]. [`Converter::scatter`] leaves the buffer alone.
    Replaced(Cursor<'a>),
}

/// Some of a command's blocks in memory.
pub struct Memory<'a> {
    /// The data of the blocks.
    pub data: Cursor<'a>,
    /// The tuples of the blocks.
    pub tuples: Tuples<'a>,
}

impl<'a> Memory<'a> {
    /// Describes the memory as a [`Side`] of a walk. Also returns the reference tag of the first
    /// block, if the memory has a numbering of its own.
    fn into_side(self, layout: &Layout) -> (Side<'a>, Option<u64>) {
        let format = layout.tuple_format();
        match self.tuples {
            Tuples::Absent => (Side::bare(Some(self.data)), None),
            Tuples::Inline => (Side::inline(self.data, layout.wire), None),
            Tuples::Apart(tuples, first) => (Side::apart(Some(self.data), tuples, format), first),
            Tuples::Replaced(tuples) => (Side::apart(Some(self.data), tuples, format), None),
        }
    }
}

/// Returns the reference tag of block `index` in memory that numbers its blocks from `first`, or
/// `None` if the memory has no numbering of its own.
#[inline(always)]
fn own_ref_tag(first: Option<u64>, index: usize, width: Width) -> Option<u64> {
    first.map(|first| first.wrapping_add(index as u64) & width.ref_tag_mask())
}

/// Converts between memory and the wire's form of one command, from the first block to the last.
/// The caller makes one call of [`Converter::gather`] or [`Converter::scatter`] for each bio.
pub struct Converter<'a> {
    layout: Layout,
    wire: Side<'a>,
    /// The index of the next block.
    block: usize,
    checker: Checker,
}

impl<'a> Converter<'a> {
    /// Starts at the first block of `wire`.
    #[inline]
    pub fn new(layout: Layout, wire: Cursor<'a>) -> Self {
        Self {
            layout,
            wire: Side::inline(wire, layout.wire),
            block: 0,
            checker: Checker::default(),
        }
    }

    /// What the conversion has found so far.
    #[inline]
    pub fn findings(&self) -> Findings {
        self.checker.findings
    }

    /// Prepares a walk over the next `blocks` blocks, which computes the wire's guards if
    /// `needs_guard`. Returns the index of the walk's first block, and advances `self.block` past
    /// the walk.
    fn prepare(&mut self, blocks: usize, needs_guard: bool) -> usize {
        self.wire.guard = if needs_guard {
            guard_of(self.layout.scheme.width)
        } else {
            Guard::None
        };
        let next = self.block.wrapping_add(blocks);
        core::mem::replace(&mut self.block, next)
    }

    /// Copies the next `blocks` blocks from `memory` to the wire.
    pub fn gather(&mut self, blocks: usize, memory: Memory<'_>) -> Result<(), TooShort> {
        let (Layout { wire, scheme, .. }, is_replaced) =
            (self.layout, matches!(memory.tuples, Tuples::Replaced(_)));
        let has_guard = match memory.tuples {
            Tuples::Absent | Tuples::Replaced(_) => wire.has_pi(),
            _ => scheme.checks.guard,
        };
        let start = self.prepare(blocks, has_guard);
        let (mut memory, first) = memory.into_side(&self.layout);
        walk(
            (blocks, wire.block_size),
            &mut memory,
            &mut self.wire,
            |block| {
                let index = start.wrapping_add(block.index);
                let mut expected = scheme.generate(index, block.destination_guard);
                let Some(mut tuple) = block.tuple else {
                    return expected;
                };
                if is_replaced {
                    self.checker.findings.has_changed |= tuple.guard != expected.guard;
                    // An integrity MR would pass a Type 3 reference tag on from memory. Do so here
                    // too, so that the disk gets the same tuple from either engine.
                    let ref_tag = if scheme.ref_increment {
                        expected.ref_tag
                    } else {
                        tuple.ref_tag
                    };
                    return WideTuple {
                        ref_tag,
                        ..expected
                    };
                }
                if Some(tuple.ref_tag) == own_ref_tag(first, block.index, scheme.width) {
                    tuple.ref_tag = expected.ref_tag;
                }
                expected.guard = if has_guard {
                    expected.guard
                } else {
                    tuple.guard
                };
                self.checker.check(&self.layout, index, expected, tuple);
                tuple
            },
        )
    }

    /// Copies the next `blocks` blocks from the wire to `memory`.
    pub fn scatter(&mut self, blocks: usize, mut memory: Memory<'_>) -> Result<(), TooShort> {
        let makes_tuples = matches!(memory.tuples, Tuples::Apart(..));
        if let Tuples::Replaced(_) = memory.tuples {
            memory.tuples = Tuples::Absent;
        }
        let (memory, first) = memory.into_side(&self.layout);
        self.receive(blocks, memory, first, makes_tuples)
    }

    /// Checks the next `blocks` blocks of the wire, and copies them to `memory`.
    ///
    /// `first` is the first reference tag in the memory's own numbering, if there is one.
    /// `makes_tuples` says that the memory wants tuples even if the wire has none.
    fn receive(
        &mut self,
        blocks: usize,
        mut memory: Side<'_>,
        first: Option<u64>,
        makes_tuples: bool,
    ) -> Result<(), TooShort> {
        let Layout { wire, scheme, .. } = self.layout;
        let has_guard = if wire.has_pi() {
            scheme.checks.guard
        } else {
            makes_tuples
        };
        let start = self.prepare(blocks, has_guard);
        walk(
            (blocks, wire.block_size),
            &mut self.wire,
            &mut memory,
            |block| {
                let index = start.wrapping_add(block.index);
                let mut expected = scheme.generate(index, block.source_guard);
                let mut tuple = block.tuple.unwrap_or(expected);
                expected.guard = if has_guard {
                    expected.guard
                } else {
                    tuple.guard
                };
                self.checker.check(&self.layout, index, expected, tuple);
                if tuple.ref_tag == expected.ref_tag {
                    tuple.ref_tag =
                        own_ref_tag(first, block.index, scheme.width).unwrap_or(tuple.ref_tag);
                }
                tuple
            },
        )
    }

    /// Checks every block, and copies none.
    pub fn inspect(mut self) -> Result<Findings, TooShort> {
        self.receive(self.layout.blocks, Side::bare(None), None, false)?;
        Ok(self.findings())
    }
}

impl Layout {
    /// Readies `wire` for a peer to fill.
    ///
    /// RDMA does not tell how much the peer wrote, and what the pages held before would pass for
    /// valid blocks. So each tuple is set to `UNFILLED`, which fails every check. If the wire has
    /// no tuples, the pages are cleared instead.
    pub fn await_peer(&self, mut wire: Cursor<'_>) -> Result<(), TooShort> {
        if !self.wire.has_pi() {
            return wire.clear(self.wire_len());
        }
        let (mut nothing, mut wire) = (Side::bare(None), Side::inline(wire, self.wire));
        walk(
            (self.blocks, self.wire.block_size),
            &mut nothing,
            &mut wire,
            |_| UNFILLED,
        )
    }

    /// Whether the last tuple of `wire` is still as [`Layout::await_peer`] left it. The peer then
    /// stopped early, and `wire` still holds older blocks, which the owner of this request must not
    /// see.
    pub fn is_cut_short(&self, mut wire: Cursor<'_>) -> bool {
        self.wire.pi.is_some_and(|pi| {
            let last = self.wire_len().saturating_sub(self.wire.metadata_size);
            let skipped = wire.skip(last.saturating_add(pi.offset));
            skipped.and_then(|()| read_tuple(&mut wire, pi.width)) == Ok(UNFILLED)
        })
    }
}
