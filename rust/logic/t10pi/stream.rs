// SPDX-License-Identifier: GPL-2.0

//! Moves wire bytes in and out of a region.
//!
//! A guard is computed over the bytes as they pass, as an adapter computes it. The beginning of a
//! block is read from memory only when a transfer starts in the middle of that block, as a
//! retransmission does. So the result does not depend on how the bytes are cut into packets.

use crate::{
    guard::{
        Crc16,
        RunningGuards, //
    },
    memory::{
        AccessError,
        Area,
        Memory, //
    },
    reassembly::Reassembly,
    region::{
        Part,
        Piece, //
        Region,
    },
    tuple::{
        Domain,
        Mismatch,
        Tuple, //
    }, //
};
use core::marker::PhantomData;

/// A block that failed its check.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fault {
    /// The block's index in the region.
    pub block: usize,
    /// What was wrong.
    pub mismatch: Mismatch,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Direction {
    ToWire,
    ToMemory,
}

/// The block in which the last piece ended, with the guards of that block's data so far. The next
/// packet usually continues from there.
struct PartialBlock {
    direction: Direction,
    block: usize,
    guards: RunningGuards,
}

/// The state of the transfers through one registration of a region. `C` computes the CRCs.
pub struct Stream<C> {
    region: Region,
    /// [`crate::Config::check_mask`], widened to one bit for each bit of a tuple.
    check_mask: Tuple,
    partial: Option<PartialBlock>,
    reassembly: Reassembly,
    /// The first fault since [`Stream::take_fault`] was last called.
    fault: Option<Fault>,
    crc: PhantomData<C>,
}

impl<C: Crc16> Stream<C> {
    /// Makes a stream that has moved nothing yet.
    pub fn new(region: Region) -> Self {
        Self {
            region,
            check_mask: Tuple::from_byte_mask(region.config.check_mask),
            partial: None,
            reassembly: Reassembly::default(),
            fault: None,
            crc: PhantomData,
        }
    }

    /// Returns the region that was passed to [`Stream::new`].
    pub fn region(&self) -> &Region {
        &self.region
    }

    /// Takes the first fault since the last call. A fault does not stop a transfer.
    pub fn take_fault(&mut self) -> Option<Fault> {
        self.fault.take()
    }

    /// Fills `packet` with the wire's bytes at `offset`.
    pub fn send(
        &mut self,
        memory: &impl Memory,
        mut offset: usize,
        mut packet: &mut [u8],
    ) -> Result<(), AccessError> {
        self.check_range(offset, packet.len())?;
        while !packet.is_empty() {
            let piece = self.region.piece(offset, packet.len());
            let (bytes, rest) = packet
                .split_at_mut_checked(piece.len)
                .ok_or(AccessError::OutOfRange)?;
            self.send_piece(memory, &piece, bytes)?;
            (offset, packet) = (offset.saturating_add(piece.len), rest);
        }
        Ok(())
    }

    /// Stores `packet`, which holds the wire's bytes at `offset`, in `memory`.
    pub fn receive(
        &mut self,
        memory: &mut impl Memory,
        mut offset: usize,
        mut packet: &[u8],
    ) -> Result<(), AccessError> {
        self.check_range(offset, packet.len())?;
        while !packet.is_empty() {
            let piece = self.region.piece(offset, packet.len());
            let (bytes, rest) = packet
                .split_at_checked(piece.len)
                .ok_or(AccessError::OutOfRange)?;
            self.receive_piece(memory, &piece, bytes)?;
            (offset, packet) = (offset.saturating_add(piece.len), rest);
        }
        Ok(())
    }

    fn check_range(&self, offset: usize, len: usize) -> Result<(), AccessError> {
        let inside = self.region.contains(offset, len);
        inside.then_some(()).ok_or(AccessError::OutOfRange)
    }

    /// Fills `bytes` with one piece: data from `memory`, and any part of the outgoing tuple.
    #[inline]
    fn send_piece(
        &mut self,
        memory: &impl Memory,
        piece: &Piece,
        bytes: &mut [u8],
    ) -> Result<(), AccessError> {
        let (direction, block) = (Direction::ToWire, piece.block);
        let (data, tuple) = bytes
            .split_at_mut_checked(self.region.data_len(piece))
            .ok_or(AccessError::OutOfRange)?;
        if !data.is_empty() {
            memory.read(
                Area::Data,
                self.region.data_offset(block, piece.start),
                data,
            )?;
        }
        let Some(guards) = self.update_guards(memory, direction, piece, data)? else {
            return Ok(());
        };

        let mut stored = [0; Tuple::SIZE];
        if self.region.config.memory.is_some() {
            let (area, offset) = self.region.tuple_place(block);
            memory.read(area, offset, &mut stored)?;
        }
        let output = self.convert(direction, block, guards, Some(Tuple::from_bytes(stored)));
        match (output.map(Tuple::to_bytes), tuple.first_chunk_mut()) {
            (Some(output), Some(whole)) => *whole = output,
            (Some(output), None) => {
                let source = output.into_iter().skip(piece.start);
                tuple
                    .iter_mut()
                    .zip(source)
                    .for_each(|(to, from)| *to = from);
            }
            (None, _) => {}
        }
        Ok(())
    }

    /// Stores the data of one piece in `memory`. If the piece ends its block, also checks the
    /// incoming tuple and stores the memory's tuple, on the sides that have PI.
    #[inline]
    fn receive_piece(
        &mut self,
        memory: &mut impl Memory,
        piece: &Piece,
        bytes: &[u8],
    ) -> Result<(), AccessError> {
        let (direction, block) = (Direction::ToMemory, piece.block);
        let (data, tuple) = bytes
            .split_at_checked(self.region.data_len(piece))
            .ok_or(AccessError::OutOfRange)?;
        if !data.is_empty() {
            memory.write(
                Area::Data,
                self.region.data_offset(block, piece.start),
                data,
            )?;
        }
        let input = match piece.part {
            Part::Block => {
                self.reassembly.complete(block);
                tuple.first_chunk().copied().map(Tuple::from_bytes)
            }
            Part::Data => None,
            Part::Tuple => match self.reassembly.add(piece, tuple)? {
                None => return Ok(()),
                whole => whole,
            },
        };
        let Some(guards) = self.update_guards(memory, direction, piece, data)? else {
            return Ok(());
        };
        if let Some(tuple) = self.convert(direction, block, guards, input) {
            let (area, offset) = self.region.tuple_place(block);
            memory.write(area, offset, &tuple.to_bytes())?;
        }
        Ok(())
    }

    /// Adds the `data` of `piece` to its block's guards. Returns the guards if they cover the whole
    /// block and the caller must deal with the block's tuple.
    #[inline(always)]
    fn update_guards(
        &mut self,
        memory: &impl Memory,
        direction: Direction,
        piece: &Piece,
        data: &[u8],
    ) -> Result<Option<RunningGuards>, AccessError> {
        Ok(match piece.part {
            Part::Block => {
                self.partial = None;
                let mut guards = self.empty_guards(direction);
                guards.update::<C>(data);
                Some(guards)
            }
            Part::Data => {
                // With no tuple on the wire, a block ends with its data.
                let ends_block = piece.is_last && self.region.config.wire.is_none();
                let guards = self.guards_up_to(memory, direction, piece.block, piece.start)?;
                guards.update::<C>(data);
                ends_block.then_some(*guards)
            }
            Part::Tuple => {
                Some(*self.guards_up_to(memory, direction, piece.block, self.region.interval)?)
            }
        })
    }

    /// Returns the domain that bytes come from and the domain that they go to.
    #[inline]
    fn domains(&self, direction: Direction) -> (Option<&Domain>, Option<&Domain>) {
        let config = &self.region.config;
        match direction {
            Direction::ToWire => (config.memory.as_ref(), config.wire.as_ref()),
            Direction::ToMemory => (config.wire.as_ref(), config.memory.as_ref()),
        }
    }

    /// Checks `input`, the tuple that `block` came with, and records any fault. Returns the tuple
    /// that the block leaves with, or `None` if the destination has no PI.
    #[inline(always)]
    fn convert(
        &mut self,
        direction: Direction,
        block: usize,
        guards: RunningGuards,
        input: Option<Tuple>,
    ) -> Option<Tuple> {
        let fresh = |domain: &Domain| domain.generate(block, guards.get(domain.guard));
        let (from, to) = self.domains(direction);
        let Some((from, input)) = from.zip(input) else {
            return to.map(fresh);
        };

        let output = to.map(|to| to.inherit(fresh(to), from, input));
        if let Some(mismatch) = from.check(fresh(from), input, self.check_mask) {
            self.fault.get_or_insert(Fault { block, mismatch });
        }
        output
    }

    /// Starts the guards of a block, with only the kinds that are checked or generated. A guard of
    /// the same kind in both domains is passed on, and so is not generated.
    #[inline]
    fn empty_guards(&self, direction: Direction) -> RunningGuards {
        let (from, to) = self.domains(direction);
        let (from, to) = (from.map(|from| from.guard), to.map(|to| to.guard));
        let checked = from.filter(|_| self.check_mask.guard != 0);
        let generated = to.filter(|_| to != from);
        RunningGuards::new([checked, generated])
    }

    /// Returns the guards of the first `len` bytes of `block`. They come from `self.partial` if the
    /// last piece ended there, and are otherwise computed from `memory`.
    fn guards_up_to(
        &mut self,
        memory: &impl Memory,
        direction: Direction,
        block: usize,
        len: usize,
    ) -> Result<&mut RunningGuards, AccessError> {
        let place = (direction, block, len);
        let is_here = |partial: &PartialBlock| {
            (partial.direction, partial.block, partial.guards.seen()) == place
        };
        let partial = match self.partial.take().filter(is_here) {
            Some(partial) => partial,
            None => PartialBlock {
                direction,
                block,
                guards: self.guards_from_memory(memory, direction, block, len)?,
            },
        };
        Ok(&mut self.partial.insert(partial).guards)
    }

    /// Computes the guards of the first `len` bytes of `block` by reading those bytes from
    /// `memory`.
    fn guards_from_memory(
        &self,
        memory: &impl Memory,
        direction: Direction,
        block: usize,
        len: usize,
    ) -> Result<RunningGuards, AccessError> {
        let mut guards = self.empty_guards(direction);
        while guards.seen() < len {
            let mut buffer = [0; 128];
            let bytes = match buffer.get_mut(..len.saturating_sub(guards.seen())) {
                Some(last) => last,
                None => &mut buffer,
            };
            memory.read(
                Area::Data,
                self.region.data_offset(block, guards.seen()),
                bytes,
            )?;
            guards.update::<C>(bytes);
        }
        Ok(guards)
    }
}
