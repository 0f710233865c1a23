// SPDX-License-Identifier: GPL-2.0

//! The wire's side of a conversion: bounce pages, walked once from start to end.

use crate::memory::TooShort;
use t10pi::{
    WideTuple,
    Width, //
};

/// What is left of the wire's bytes, which `I` yields in pieces.
pub(crate) struct Wire<'a, I> {
    piece: &'a mut [u8],
    pieces: I,
}

impl<'a, I: Iterator<Item = &'a mut [u8]>> Wire<'a, I> {
    pub(crate) fn new(pieces: I) -> Self {
        let piece = &mut [];
        Self { piece, pieces }
    }

    /// Takes up to `len` bytes from the present piece.
    #[inline(always)]
    fn run(&mut self, len: usize) -> Result<&'a mut [u8], TooShort> {
        let piece = core::mem::take(&mut self.piece);
        let (run, rest) = piece
            .split_at_mut_checked(len.min(piece.len()))
            .ok_or(TooShort)?;
        self.piece = rest;
        Ok(run)
    }

    /// Visits the next `len` bytes, one contiguous run at a time.
    #[inline(always)]
    pub(crate) fn walk(
        &mut self,
        mut len: usize,
        mut visit: impl FnMut(&mut [u8]) -> Result<(), TooShort>,
    ) -> Result<(), TooShort> {
        while len > 0 {
            if self.piece.is_empty() {
                self.piece = self.pieces.next().ok_or(TooShort)?;
            }
            let run = self.run(len)?;
            len = len.wrapping_sub(run.len());
            visit(run)?;
        }
        Ok(())
    }

    /// Moves past `len` bytes.
    #[inline(always)]
    pub(crate) fn skip(&mut self, len: usize) -> Result<(), TooShort> {
        self.walk(len, |_| Ok(()))
    }

    /// Exchanges the next bytes with `own`, in the direction that `copy` picks.
    #[inline(always)]
    pub(crate) fn exchange(
        &mut self,
        own: &mut [u8],
        copy: impl Fn(&mut [u8], &mut [u8]),
    ) -> Result<(), TooShort> {
        // Nearly every tuple lies within one piece, and is then moved as one word.
        if own.len() <= self.piece.len() {
            copy(self.run(own.len())?, own);
            return Ok(());
        }
        let mut rest = own;
        self.walk(rest.len(), |run| {
            let parts = core::mem::take(&mut rest).split_at_mut_checked(run.len());
            let part;
            (part, rest) = parts.ok_or(TooShort)?;
            copy(run, part);
            Ok(())
        })
    }

    #[inline(always)]
    pub(crate) fn put_tuple(&mut self, width: Width, tuple: WideTuple) -> Result<(), TooShort> {
        let mut bytes = width.store(tuple);
        let own = bytes.get_mut(..width.size()).ok_or(TooShort)?;
        self.exchange(own, |wire, own| wire.copy_from_slice(own))
    }

    #[inline(always)]
    pub(crate) fn get_tuple(&mut self, width: Width) -> Result<WideTuple, TooShort> {
        let mut bytes = [0; Width::MAX_SIZE];
        let own = bytes.get_mut(..width.size()).ok_or(TooShort)?;
        self.exchange(own, |wire, own| own.copy_from_slice(wire))?;
        Ok(width.load(bytes))
    }
}
