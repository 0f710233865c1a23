// SPDX-License-Identifier: GPL-2.0

//! Moves wire bytes in and out of a region.
//!
//! A guard is computed over the bytes as they pass, as an adapter computes it. Only when a
//! transfer starts in the middle of a block, as one that is sent again does, is the beginning of
//! that block read from memory. So the result does not depend on how the bytes are cut up.

use crate::{
    format::{
        Format,
        Part,
        Piece, //
    },
    guard::{
        Crc16,
        Guards, //
    },
    reassembly::Reassembly,
    tuple::{
        Domain,
        Mismatch,
        Tuple, //
    }, //
};
use core::marker::PhantomData;

/// One of a region's two runs of memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Area {
    /// The data, and the tuples if they are interleaved.
    Data,
    /// The tuples, if they are separate.
    Meta,
}

/// A region's memory.
pub trait Memory {
    /// Fills `bytes` from `offset` of `area`.
    fn read(&self, area: Area, offset: usize, bytes: &mut [u8]) -> Result<(), AccessError>;

    /// Stores `bytes` at `offset` of `area`.
    fn write(&mut self, area: Area, offset: usize, bytes: &[u8]) -> Result<(), AccessError>;
}

/// Why a transfer is refused. Damaged PI is no such reason: see [`Fault`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AccessError {
    /// It reaches outside the region.
    OutOfRange,
    /// It brings the end of a tuple whose beginning never came.
    PartialTuple,
}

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

/// The block that bytes last passed through.
struct Cursor {
    direction: Direction,
    block: usize,
    guards: Guards,
}

/// The transfers of one registration of a region.
pub struct Stream<C> {
    format: Format,
    check_mask: Tuple,
    cursor: Option<Cursor>,
    reassembly: Reassembly,
    fault: Option<Fault>,
    crc: PhantomData<C>,
}

impl<C: Crc16> Stream<C> {
    /// A stream that has moved nothing yet.
    pub fn new(format: Format) -> Self {
        Self {
            format,
            check_mask: Tuple::from_byte_mask(format.config.check_mask),
            cursor: None,
            reassembly: Reassembly::default(),
            fault: None,
            crc: PhantomData,
        }
    }

    /// The format that it was made with.
    pub fn format(&self) -> &Format {
        &self.format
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
            let piece = self.format.piece(offset, packet.len());
            let (bytes, rest) = packet
                .split_at_mut_checked(piece.len)
                .ok_or(AccessError::OutOfRange)?;
            self.send_piece(memory, &piece, bytes)?;
            (offset, packet) = (offset.saturating_add(piece.len), rest);
        }
        Ok(())
    }

    /// Takes `packet` as the wire's bytes at `offset`.
    pub fn receive(
        &mut self,
        memory: &mut impl Memory,
        mut offset: usize,
        mut packet: &[u8],
    ) -> Result<(), AccessError> {
        self.check_range(offset, packet.len())?;
        while !packet.is_empty() {
            let piece = self.format.piece(offset, packet.len());
            let (bytes, rest) = packet
                .split_at_checked(piece.len)
                .ok_or(AccessError::OutOfRange)?;
            self.receive_piece(memory, &piece, bytes)?;
            (offset, packet) = (offset.saturating_add(piece.len), rest);
        }
        Ok(())
    }

    fn check_range(&self, offset: usize, len: usize) -> Result<(), AccessError> {
        let inside = self.format.contains(offset, len);
        inside.then_some(()).ok_or(AccessError::OutOfRange)
    }

    fn send_piece(
        &mut self,
        memory: &impl Memory,
        piece: &Piece,
        bytes: &mut [u8],
    ) -> Result<(), AccessError> {
        let config = self.format.config;
        if piece.part == Part::Data {
            let offset = self.format.data_offset(piece.block, piece.start);
            memory.read(Area::Data, offset, bytes)?;
            self.seek(memory, Direction::ToWire, piece.block, piece.start)?
                .update::<C>(bytes);
            // With no tuple on the wire, a block ends with its data.
            if !piece.is_last || config.wire.is_some() {
                return Ok(());
            }
        }

        let mut stored = [0; Tuple::SIZE];
        if config.memory.is_some() {
            let (area, offset) = self.format.tuple_place(piece.block);
            memory.read(area, offset, &mut stored)?;
        }
        let input = Tuple::from_bytes(stored);
        if let Some(tuple) = self.convert(memory, Direction::ToWire, piece.block, Some(input))? {
            let source = tuple.to_bytes().into_iter().skip(piece.start);
            bytes
                .iter_mut()
                .zip(source)
                .for_each(|(to, from)| *to = from);
        }
        Ok(())
    }

    fn receive_piece(
        &mut self,
        memory: &mut impl Memory,
        piece: &Piece,
        bytes: &[u8],
    ) -> Result<(), AccessError> {
        let (input, ends_block) = match piece.part {
            Part::Data => {
                let offset = self.format.data_offset(piece.block, piece.start);
                memory.write(Area::Data, offset, bytes)?;
                self.seek(memory, Direction::ToMemory, piece.block, piece.start)?
                    .update::<C>(bytes);
                (None, piece.is_last && self.format.config.wire.is_none())
            }
            Part::Tuple => {
                let input = self.reassembly.add(piece, bytes)?;
                (input, input.is_some())
            }
        };
        if !ends_block {
            return Ok(());
        }
        if let Some(tuple) = self.convert(memory, Direction::ToMemory, piece.block, input)? {
            let (area, offset) = self.format.tuple_place(piece.block);
            memory.write(area, offset, &tuple.to_bytes())?;
        }
        Ok(())
    }

    /// The domains that bytes come from and go to.
    fn domains(&self, direction: Direction) -> (Option<Domain>, Option<Domain>) {
        let config = &self.format.config;
        match direction {
            Direction::ToWire => (config.memory, config.wire),
            Direction::ToMemory => (config.wire, config.memory),
        }
    }

    /// Checks the tuple that a block came with, and returns the one that it leaves with.
    fn convert(
        &mut self,
        memory: &impl Memory,
        direction: Direction,
        block: usize,
        input: Option<Tuple>,
    ) -> Result<Option<Tuple>, AccessError> {
        let guards = *self.seek(memory, direction, block, self.format.interval)?;
        let fresh = |domain: &Domain| domain.generate(block, guards.get(domain.guard));
        let (from, to) = self.domains(direction);
        let Some((from, input)) = from.zip(input) else {
            return Ok(to.as_ref().map(fresh));
        };

        let mismatch = from.check(fresh(&from), input, self.check_mask);
        self.fault = self
            .fault
            .or(mismatch.map(|mismatch| Fault { block, mismatch }));
        Ok(to.map(|to| to.inherit(fresh(&to), &from, input)))
    }

    /// The guards of the first `len` bytes of `block`.
    fn seek(
        &mut self,
        memory: &impl Memory,
        direction: Direction,
        block: usize,
        len: usize,
    ) -> Result<&mut Guards, AccessError> {
        let place = (direction, block, len);
        let here =
            |cursor: &Cursor| (cursor.direction, cursor.block, cursor.guards.seen()) == place;
        let cursor = match self.cursor.take().filter(here) {
            Some(cursor) => cursor,
            None => Cursor {
                direction,
                block,
                guards: self.guards_from_memory(memory, direction, block, len)?,
            },
        };
        Ok(&mut self.cursor.insert(cursor).guards)
    }

    fn guards_from_memory(
        &self,
        memory: &impl Memory,
        direction: Direction,
        block: usize,
        len: usize,
    ) -> Result<Guards, AccessError> {
        let (from, to) = self.domains(direction);
        let (from, to) = (from.map(|d| d.guard), to.map(|d| d.guard));
        let checked = from.filter(|_| self.check_mask.guard != 0);
        let generated = to.filter(|_| to != from);
        let mut guards = Guards::new([checked, generated]);

        while guards.seen() < len {
            let mut buffer = [0; 128];
            let bytes = match buffer.get_mut(..len.saturating_sub(guards.seen())) {
                Some(last) => last,
                None => &mut buffer,
            };
            memory.read(
                Area::Data,
                self.format.data_offset(block, guards.seen()),
                bytes,
            )?;
            guards.update::<C>(bytes);
        }
        Ok(guards)
    }
}
