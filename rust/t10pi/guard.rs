// SPDX-License-Identifier: GPL-2.0

//! Guards: the checksum of a block's data, computed piece by piece.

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

/// The guards of the bytes seen so far. Only the kinds that were asked for are computed.
#[derive(Clone, Copy)]
pub(crate) struct Guards {
    crc: Option<u16>,
    sum: Option<u16>,
    seen: usize,
}

impl Guards {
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

    #[inline]
    pub(crate) fn update<C: Crc16>(&mut self, bytes: &[u8]) {
        if let Some(crc) = &mut self.crc {
            *crc = C::update(*crc, bytes);
        }
        if let Some(sum) = &mut self.sum {
            // Bytes that start at an odd offset are each in the other half of their word.
            let piece = word_sum(bytes);
            let odd = self.seen & 1 == 1;
            *sum = ones_add(*sum, if odd { piece.swap_bytes() } else { piece });
        }
        self.seen = self.seen.saturating_add(bytes.len());
    }

    /// The guard of that kind, or 0 if it was not asked for.
    #[inline]
    pub(crate) fn get(&self, kind: GuardKind) -> u16 {
        match kind {
            GuardKind::Crc => self.crc,
            GuardKind::IpChecksum => self.sum.map(|sum| !sum),
        }
        .unwrap_or(0)
    }
}

fn ones_add(a: u16, b: u16) -> u16 {
    let (sum, carry) = a.overflowing_add(b);
    sum.wrapping_add(carry.into())
}

/// The ones' complement sum of big-endian words, with a last odd byte padded by zero.
fn word_sum(bytes: &[u8]) -> u16 {
    // Such a sum is the same in either byte order and for any multiple of the word's width.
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
