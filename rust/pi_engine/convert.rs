// SPDX-License-Identifier: GPL-2.0

//! Copies blocks between a request's memory and the wire's form, in one pass.
//!
//! A tuple that comes with a block is checked and passed on unchanged, so that damage can still be
//! found further along. A block that comes without one gets a new one, and zeros for any other
//! metadata. Metadata without PI is filled with ones: some targets report no PI for a drive that
//! has it, and ones turn the checks off wherever its tuple lies. A guard is computed only if it is
//! checked or made. It is computed on the wire's copy, which nobody else can change, while the
//! copying has that in the cache.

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
        Memory,
        Nowhere,
        TooShort,
        Tuples, //
    },
    wire::Wire, //
};
use core::marker::PhantomData;
use t10pi::{
    Crc16,
    Crc64,
    Scheme,
    WideTuple,
    Width, //
};

/// The reference tag of block `index`, in memory that numbers its blocks from `first`.
#[inline(always)]
fn own_ref_tag(first: Option<u64>, index: usize, width: Width) -> Option<u64> {
    first.map(|first| first.wrapping_add(index as u64) & width.ref_tag_mask())
}

/// Walks once over the wire's form of a command, which `I` yields in pieces.
pub struct Converter<'a, C, I> {
    layout: Layout,
    /// The bytes of a block's metadata before its tuple, and after it. Without one, all are after.
    padding: (usize, usize),
    wire: Wire<'a, I>,
    /// The index of the next block.
    block: usize,
    checker: Checker,
    crc: PhantomData<C>,
}

impl<'a, C: Crc16 + Crc64, I: Iterator<Item = &'a mut [u8]>> Converter<'a, C, I> {
    /// Starts at the first block.
    pub fn new(layout: Layout, pieces: I) -> Self {
        let (before, tuple) = layout
            .wire
            .pi
            .map_or((0, 0), |pi| (pi.offset, pi.width.size()));
        let after = layout.wire.metadata_size.saturating_sub(before);
        Self {
            layout,
            padding: (before, after.saturating_sub(tuple)),
            wire: Wire::new(pieces),
            block: 0,
            checker: Checker::default(),
            crc: PhantomData,
        }
    }

    /// What it has found so far.
    pub fn findings(&self) -> Findings {
        self.checker.findings
    }

    /// Has `copy` move the next `len` bytes, and extends `guard` over them if there is one.
    #[inline(always)]
    fn cover(
        &mut self,
        len: usize,
        width: Width,
        guard: &mut Option<u64>,
        mut copy: impl FnMut(&mut [u8]) -> Result<(), TooShort>,
    ) -> Result<(), TooShort> {
        self.wire.walk(len, |run| {
            copy(run)?;
            *guard = guard.map(|guard| width.update::<C>(guard, run));
            Ok(())
        })
    }

    #[inline(always)]
    fn check(&mut self, expected: WideTuple, actual: WideTuple) {
        self.checker
            .check(&self.layout, self.block, expected, actual);
    }

    /// Copies the next `blocks` blocks from `memory` to the wire.
    pub fn gather<B: Bytes>(&mut self, blocks: usize, memory: Memory<B>) -> Result<(), TooShort> {
        // Each arm becomes a loop of its own, in which the size of a tuple is a constant.
        match self.layout.scheme.width {
            Width::Guard16 => self.gather_as(Width::Guard16, blocks, memory),
            Width::Guard64 => self.gather_as(Width::Guard64, blocks, memory),
        }
    }

    #[inline(always)]
    fn gather_as<B: Bytes>(
        &mut self,
        width: Width,
        blocks: usize,
        Memory {
            mut data,
            mut tuples,
        }: Memory<B>,
    ) -> Result<(), TooShort> {
        let (format, (before, after)) = (self.layout.wire, self.padding);
        let scheme = Scheme {
            width,
            ..self.layout.scheme
        };
        let needs_guard = match tuples {
            Tuples::Absent | Tuples::Replaced(_) => format.has_pi(),
            _ => scheme.checks.guard,
        };
        let is_inline = matches!(tuples, Tuples::Inline);
        let filler = if format.has_pi() { 0 } else { u8::MAX };
        let pad = |data: &mut B, run: &mut [u8]| {
            run.fill(filler);
            if is_inline {
                data.read(run)
            } else {
                Ok(())
            }
        };
        for index in 0..blocks {
            let mut guard = needs_guard.then_some(0);
            self.cover(format.block_size, width, &mut guard, |run| data.read(run))?;
            self.cover(before, width, &mut guard, |run| pad(&mut data, run))?;
            let expected = scheme.generate(self.block, guard.unwrap_or(0));
            let tuple = match &mut tuples {
                Tuples::Absent => expected,
                Tuples::Inline => read_tuple(&mut data, width)?,
                Tuples::Apart(place, first) => {
                    let mut tuple = read_tuple(place, width)?;
                    if Some(tuple.ref_tag) == own_ref_tag(*first, index, width) {
                        tuple.ref_tag = expected.ref_tag;
                    }
                    tuple
                }
                Tuples::Replaced(place) => {
                    let old = read_tuple(place, width)?;
                    self.checker.findings.has_changed |= old.guard != expected.guard;
                    // An integrity MR would pass a Type 3 tag on, so the disk gets the same here.
                    let ref_tag = if scheme.ref_increment {
                        expected.ref_tag
                    } else {
                        old.ref_tag
                    };
                    WideTuple {
                        ref_tag,
                        ..expected
                    }
                }
            };
            self.check(
                WideTuple {
                    guard: guard.unwrap_or(tuple.guard),
                    ..expected
                },
                tuple,
            );
            if format.has_pi() {
                self.wire.put_tuple(width, tuple)?;
            }
            self.wire.walk(after, |run| pad(&mut data, run))?;
            self.block = self.block.wrapping_add(1);
        }
        Ok(())
    }

    /// Copies the next `blocks` blocks from the wire to `memory`.
    pub fn scatter<B: Bytes>(&mut self, blocks: usize, memory: Memory<B>) -> Result<(), TooShort> {
        match self.layout.scheme.width {
            Width::Guard16 => self.scatter_as(Width::Guard16, blocks, memory),
            Width::Guard64 => self.scatter_as(Width::Guard64, blocks, memory),
        }
    }

    #[inline(always)]
    fn scatter_as<B: Bytes>(
        &mut self,
        width: Width,
        blocks: usize,
        Memory {
            mut data,
            mut tuples,
        }: Memory<B>,
    ) -> Result<(), TooShort> {
        let (format, (before, after)) = (self.layout.wire, self.padding);
        let scheme = Scheme {
            width,
            ..self.layout.scheme
        };
        let needs_guard = match format.has_pi() {
            true => scheme.checks.guard,
            false => matches!(tuples, Tuples::Apart(..)),
        };
        let is_inline = matches!(tuples, Tuples::Inline);
        let pad = |data: &mut B, run: &mut [u8]| if is_inline { data.write(run) } else { Ok(()) };
        for index in 0..blocks {
            let mut guard = needs_guard.then_some(0);
            self.cover(format.block_size, width, &mut guard, |run| data.write(run))?;
            self.cover(before, width, &mut guard, |run| pad(&mut data, run))?;
            let expected = scheme.generate(self.block, guard.unwrap_or(0));
            let mut tuple = expected;
            if format.has_pi() {
                tuple = self.wire.get_tuple(width)?;
                self.check(
                    WideTuple {
                        guard: guard.unwrap_or(tuple.guard),
                        ..expected
                    },
                    tuple,
                );
            }
            match &mut tuples {
                Tuples::Absent | Tuples::Replaced(_) => {}
                Tuples::Inline => write_tuple(&mut data, width, tuple)?,
                Tuples::Apart(place, first) => {
                    if tuple.ref_tag == expected.ref_tag {
                        tuple.ref_tag = own_ref_tag(*first, index, width).unwrap_or(tuple.ref_tag);
                    }
                    write_tuple(place, width, tuple)?;
                }
            }
            self.wire.walk(after, |run| pad(&mut data, run))?;
            self.block = self.block.wrapping_add(1);
        }
        Ok(())
    }

    /// Readies the wire for a peer to fill.
    ///
    /// Nothing tells how much the peer wrote, and what the pages held before would pass for valid
    /// blocks. So each tuple is marked, or if there are none, the pages are cleared.
    pub fn await_peer(mut self) -> Result<(), TooShort> {
        let Layout { blocks, wire, .. } = self.layout;
        let Some(pi) = wire.pi else {
            return self.wire.walk(self.layout.wire_len(), |run| {
                run.fill(0);
                Ok(())
            });
        };
        let mut gap = wire.block_size.saturating_add(pi.offset);
        for _ in 0..blocks {
            self.wire.skip(gap)?;
            match pi.width {
                Width::Guard16 => self.wire.put_tuple(Width::Guard16, UNFILLED),
                Width::Guard64 => self.wire.put_tuple(Width::Guard64, UNFILLED),
            }?;
            gap = wire.stride().wrapping_sub(pi.width.size());
        }
        Ok(())
    }

    /// Whether the peer stopped before the last tuple. The wire then still holds older blocks,
    /// which the owner of this request must not see.
    pub fn is_cut_short(mut self) -> bool {
        self.layout.wire.pi.is_some_and(|pi| {
            let end = self.layout.wire_len().saturating_sub(self.padding.1);
            let last = self.wire.skip(end.saturating_sub(pi.width.size()));
            last.and_then(|()| self.wire.get_tuple(pi.width)) == Ok(UNFILLED)
        })
    }

    /// Checks every block, and copies none.
    pub fn inspect(mut self) -> Result<Findings, TooShort> {
        let (data, tuples) = (Nowhere, Tuples::Absent);
        self.scatter(self.layout.blocks, Memory { data, tuples })?;
        Ok(self.findings())
    }
}
