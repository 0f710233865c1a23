// SPDX-License-Identifier: GPL-2.0

//! Copies blocks between a request's memory and the wire's form, in one pass.
//!
//! A tuple that comes with a block is checked and passed on unchanged, so that damage can still be
//! found further along. A block that comes without one gets a new one. Guards are computed on the
//! wire's copy, which nobody else can change, and only if one is checked or made.

use crate::command::Layout;
use core::marker::PhantomData;
use t10pi::{
    Crc16,
    Crc64,
    Field,
    Mismatch,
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

/// Memory that forgets what it is given.
struct Nowhere;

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
    /// Each follows its block, as on the wire.
    Inline,
    /// They are in a buffer of their own. With a number, their reference tags count up from that
    /// and not from the command's, as they do above a partition. Those that are right are
    /// translated, and wrong ones stay wrong.
    Apart(B, Option<u64>),
}

/// Some of a command's blocks in memory.
pub struct Memory<B> {
    /// Their data.
    pub data: B,
    /// Their tuples.
    pub tuples: Tuples<B>,
}

impl<B> Memory<B> {
    fn tuple_place(&mut self) -> Option<&mut B> {
        match &mut self.tuples {
            Tuples::Absent => None,
            Tuples::Inline => Some(&mut self.data),
            Tuples::Apart(bytes, _) => Some(bytes),
        }
    }

    /// The reference tag by which this memory knows its block `index`, if it has its own.
    fn own_ref_tag(&self, index: usize, width: Width) -> Option<u64> {
        match self.tuples {
            Tuples::Apart(_, Some(first)) => {
                Some(first.wrapping_add(index as u64) & width.ref_tag_mask())
            }
            _ => None,
        }
    }
}

/// A block that failed its check.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Damage {
    /// Its index in the command.
    pub block: usize,
    /// What was wrong.
    pub mismatch: Mismatch<u64>,
}

/// The tuple that [`Converter::spoil`] plants. The guard of zeros is never all ones.
const SPOILT: WideTuple = WideTuple {
    guard: u64::MAX,
    app_tag: 0,
    ref_tag: 0,
};

/// Walks once over the wire's form of a command, which `I` yields in pieces.
pub struct Converter<'a, C, I> {
    layout: Layout,
    piece: &'a mut [u8],
    pieces: I,
    /// The index of the next block.
    block: usize,
    damage: Option<Damage>,
    crc: PhantomData<C>,
}

impl<'a, C: Crc16 + Crc64, I: Iterator<Item = &'a mut [u8]>> Converter<'a, C, I> {
    /// Starts at the first block.
    pub fn new(layout: Layout, pieces: I) -> Self {
        Self {
            layout,
            piece: &mut [],
            pieces,
            block: 0,
            damage: None,
            crc: PhantomData,
        }
    }

    /// The first damage so far. Damage does not stop a conversion.
    pub fn damage(&self) -> Option<Damage> {
        self.damage
    }

    /// Visits the wire's next `len` bytes, one contiguous run at a time.
    #[inline(always)]
    fn walk(
        &mut self,
        mut len: usize,
        mut visit: impl FnMut(&mut [u8]) -> Result<(), TooShort>,
    ) -> Result<(), TooShort> {
        while len > 0 {
            if self.piece.is_empty() {
                self.piece = self.pieces.next().ok_or(TooShort)?;
            }
            let count = len.min(self.piece.len());
            let piece = core::mem::take(&mut self.piece);
            let (run, rest) = piece.split_at_mut_checked(count).ok_or(TooShort)?;
            visit(run)?;
            (self.piece, len) = (rest, len.saturating_sub(count));
        }
        Ok(())
    }

    /// Has `copy` move the next block's data. Returns the tuple that the block should have, in
    /// which the guard is right only if `needs_guard`.
    #[inline(always)]
    fn move_data(
        &mut self,
        needs_guard: bool,
        mut copy: impl FnMut(&mut [u8]) -> Result<(), TooShort>,
    ) -> Result<WideTuple, TooShort> {
        let (width, mut guard) = (self.layout.scheme.width, 0);
        self.walk(self.layout.block_size, |run| {
            copy(run)?;
            if needs_guard {
                guard = width.update::<C>(guard, run);
            }
            Ok(())
        })?;
        Ok(self.layout.scheme.generate(self.block, guard))
    }

    /// Exchanges the wire's next tuple with `bytes`, in the direction that `copy` picks.
    #[inline(always)]
    fn move_tuple(
        &mut self,
        mut bytes: [u8; Width::MAX_SIZE],
        copy: impl Fn(&mut u8, &mut u8),
    ) -> Result<[u8; Width::MAX_SIZE], TooShort> {
        let mut own = bytes.iter_mut();
        self.walk(self.layout.scheme.width.size(), |run| {
            let pairs = run.iter_mut().zip(&mut own);
            pairs.for_each(|(wire, own)| copy(wire, own));
            Ok(())
        })?;
        Ok(bytes)
    }

    #[inline(always)]
    fn put_tuple(&mut self, tuple: WideTuple) -> Result<(), TooShort> {
        let bytes = self.layout.scheme.width.store(tuple);
        self.move_tuple(bytes, |wire, own| *wire = *own).map(drop)
    }

    #[inline(always)]
    fn check(&mut self, expected: WideTuple, actual: WideTuple) {
        if let (None, Some(mismatch)) = (self.damage, self.layout.scheme.check(expected, actual)) {
            let block = self.block;
            self.damage = Some(Damage { block, mismatch });
        }
    }

    /// Copies the next `blocks` blocks from `memory` to the wire.
    pub fn gather<B: Bytes>(
        &mut self,
        blocks: usize,
        mut memory: Memory<B>,
    ) -> Result<(), TooShort> {
        let Layout {
            scheme,
            tuples_on_wire,
            ..
        } = self.layout;
        let needs_guard = match memory.tuples {
            Tuples::Absent => tuples_on_wire,
            _ => scheme.checks.guard,
        };
        for index in 0..blocks {
            let expected = self.move_data(needs_guard, |run| memory.data.read(run))?;
            let mut tuple = expected;
            if let Some(place) = memory.tuple_place() {
                let mut bytes = [0; Width::MAX_SIZE];
                place.read(bytes.get_mut(..scheme.width.size()).ok_or(TooShort)?)?;
                tuple = scheme.width.load(bytes);
                if Some(tuple.ref_tag) == memory.own_ref_tag(index, scheme.width) {
                    tuple.ref_tag = expected.ref_tag;
                }
                self.check(expected, tuple);
            }
            if tuples_on_wire {
                self.put_tuple(tuple)?;
            }
            self.block = self.block.saturating_add(1);
        }
        Ok(())
    }

    /// Copies the next `blocks` blocks from the wire to `memory`.
    pub fn scatter<B: Bytes>(
        &mut self,
        blocks: usize,
        mut memory: Memory<B>,
    ) -> Result<(), TooShort> {
        let Layout {
            scheme,
            tuples_on_wire,
            ..
        } = self.layout;
        let needs_guard = match tuples_on_wire {
            true => scheme.checks.guard,
            false => !matches!(memory.tuples, Tuples::Absent),
        };
        for index in 0..blocks {
            let expected = self.move_data(needs_guard, |run| memory.data.write(run))?;
            let mut tuple = expected;
            if tuples_on_wire {
                let bytes = self.move_tuple([0; Width::MAX_SIZE], |wire, own| *own = *wire)?;
                tuple = scheme.width.load(bytes);
                self.check(expected, tuple);
            }
            if tuple.ref_tag == expected.ref_tag {
                tuple.ref_tag = memory
                    .own_ref_tag(index, scheme.width)
                    .unwrap_or(tuple.ref_tag);
            }
            if let Some(place) = memory.tuple_place() {
                let bytes = scheme.width.store(tuple);
                place.write(bytes.get(..scheme.width.size()).ok_or(TooShort)?)?;
            }
            self.block = self.block.saturating_add(1);
        }
        Ok(())
    }

    /// Gives every block of a zeroed wire a wrong guard, before a peer is asked to fill it.
    ///
    /// Nothing tells how much the peer wrote, and a block of zeros with a tuple of zeros is valid.
    pub fn spoil(mut self) -> Result<(), TooShort> {
        (0..self.layout.blocks).try_for_each(|_| {
            self.walk(self.layout.block_size, |_| Ok(()))?;
            self.put_tuple(SPOILT)
        })
    }

    /// Finds the first damaged block, unless that is one which the peer never filled.
    pub fn locate(mut self) -> Option<Damage> {
        let nowhere = Memory {
            data: Nowhere,
            tuples: Tuples::Absent,
        };
        self.scatter(self.layout.blocks, nowhere).ok()?;
        let width = self.layout.scheme.width;
        let spoilt = width.load(width.store(SPOILT));
        self.damage
            .filter(|Damage { mismatch, .. }| match mismatch.field {
                Field::Guard => mismatch.actual != spoilt.guard,
                Field::RefTag => {
                    mismatch.actual != spoilt.ref_tag || self.layout.scheme.checks.guard
                }
                Field::AppTag => true,
            })
    }
}
