// SPDX-License-Identifier: GPL-2.0

//! Computes a guard, which is the checksum of a block's data, piece by piece.

/// An implementation of CRC-16/T10-DIF, polynomial 0x8BB7.
pub trait Crc16 {
    /// Extends `crc`, which is 0 for no bytes, over `bytes`.
    fn update(crc: u16, bytes: &[u8]) -> u16;
}

/// How a guard is computed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GuardKind {
    /// CRC-16/T10-DIF.
    Crc,
    /// The Internet checksum of RFC 1071.
    IpChecksum,
}

/// The guards of the bytes of one block that have been seen so far. Only the kinds that were passed
/// to [`RunningGuards::new`] are computed.
#[derive(Clone, Copy)]
pub(crate) struct RunningGuards {
    /// The CRC so far, if a CRC is wanted.
    crc: Option<u16>,
    /// The ones' complement sum so far, if an IP checksum is wanted.
    sum: Option<u16>,
    /// The number of bytes that `crc` and `sum` cover.
    seen: usize,
}

impl RunningGuards {
    /// Starts a block, for which the guards of `kinds` are wanted.
    #[inline]
    pub(crate) fn new(kinds: [Option<GuardKind>; 2]) -> Self {
        let start = |kind| kinds.contains(&Some(kind)).then_some(0);
        Self {
            crc: start(GuardKind::Crc),
            sum: start(GuardKind::IpChecksum),
            seen: 0,
        }
    }

    pub(crate) fn seen(&self) -> usize {
        self.seen
    }

    /// Extends the guards over the block's next `bytes`.
    #[inline]
    pub(crate) fn update<C: Crc16>(&mut self, bytes: &[u8]) {
        if let Some(crc) = &mut self.crc {
            *crc = C::update(*crc, bytes);
        }
        if let Some(sum) = &mut self.sum {
            // If `bytes` starts at an odd offset in the block, `word_sum` has put each byte in the
            // wrong half of its 16-bit word. Swapping the bytes of the sum corrects that.
            let piece = word_sum(bytes);
            let odd = self.seen & 1 == 1;
            *sum = ones_add(*sum, if odd { piece.swap_bytes() } else { piece });
        }
        self.seen = self.seen.saturating_add(bytes.len());
    }

    /// Returns the guard of `kind`, or 0 if `kind` was not passed to [`RunningGuards::new`].
    #[inline]
    pub(crate) fn get(&self, kind: GuardKind) -> u16 {
        match kind {
            GuardKind::Crc => self.crc,
            GuardKind::IpChecksum => self.sum.map(|sum| !sum),
        }
        .unwrap_or(0)
    }
}

/// Adds in ones' complement, where the carry goes back into the lowest bit.
fn ones_add(a: u16, b: u16) -> u16 {
    let (sum, carry) = a.overflowing_add(b);
    sum.wrapping_add(carry.into())
}

/// The ones' complement sum of big-endian words, with a last odd byte padded by zero.
fn word_sum(bytes: &[u8]) -> u16 {
    // A ones' complement sum can be taken in either byte order and in any multiple of the word's
    // width (RFC 1071, section 2). So add 64 bits at a time, and fold and swap at the end.
    let add = |sum: u64, bytes: [u8; 8]| {
        let (sum, carry) = sum.overflowing_add(u64::from_le_bytes(bytes));
        sum.wrapping_add(carry.into())
    };
    let (groups, mut last) = (bytes.chunks_exact(8), [0; 8]);
    last.iter_mut()
        .zip(groups.remainder())
        .for_each(|(to, from)| *to = *from);
    let sum = groups.fold(add(0, last), |sum, group| {
        add(sum, group.try_into().unwrap_or_default())
    });
    let words = [0, 16, 32, 48].map(|shift| sum.wrapping_shr(shift) as u16);
    words.into_iter().fold(0, ones_add).swap_bytes()
}
