// SPDX-License-Identifier: GPL-2.0

//! Puts together incoming tuples that straddle packets.

use crate::{
    memory::AccessError,
    region::Piece,
    tuple::Tuple, //
};
use core::ops::Range;

/// The first `len` bytes of a block's tuple.
#[derive(Default)]
struct Prefix {
    block: usize,
    bytes: [u8; Tuple::SIZE],
    len: usize,
}

/// The incoming tuples of a region that have arrived only in part.
#[derive(Default)]
pub(crate) struct Reassembly {
    /// The tuple of the highest block that was begun. A packet that is sent again must not disturb
    /// this tuple, whose remaining bytes may still be on their way.
    furthest: Prefix,
    /// The latest tuple that was begun in a block before `furthest`, as happens when packets are
    /// sent again.
    earlier: Prefix,
    /// The latest run of blocks whose tuples were completed.
    completed: Range<usize>,
}

impl Reassembly {
    /// Takes a piece of a tuple, and returns the tuple if the piece completes it.
    pub(crate) fn add(
        &mut self,
        piece: &Piece,
        bytes: &[u8],
    ) -> Result<Option<Tuple>, AccessError> {
        let prefix = if piece.block >= self.furthest.block {
            &mut self.furthest
        } else {
            &mut self.earlier
        };
        let known = if prefix.block == piece.block {
            prefix.len
        } else {
            0
        };
        if piece.start > known {
            // The bytes before `piece` are unknown. If the tuple was completed earlier, `piece` is
            // a retransmission and can be ignored. Otherwise the beginning never came.
            let resent = self.completed.contains(&piece.block);
            return resent.then_some(None).ok_or(AccessError::PartialTuple);
        }

        let end = piece.start.saturating_add(bytes.len());
        let place = prefix.bytes.get_mut(piece.start..end);
        place.ok_or(AccessError::OutOfRange)?.copy_from_slice(bytes);
        prefix.block = piece.block;
        prefix.len = known.max(end);
        if !piece.is_last {
            return Ok(None);
        }

        let tuple = Tuple::from_bytes(prefix.bytes);
        self.complete(piece.block);
        Ok(Some(tuple))
    }

    /// Adds `block` to `completed`, or starts a new run if `block` is neither in that run nor next
    /// after it.
    #[inline]
    pub(crate) fn complete(&mut self, block: usize) {
        if !(self.completed.start..=self.completed.end).contains(&block) {
            self.completed = block..block;
        }
        self.completed.end = self.completed.end.max(block.saturating_add(1));
    }
}
