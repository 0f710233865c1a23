// SPDX-License-Identifier: GPL-2.0

//! Test data, and the tuples that the data should get. This file does not use `t10pi`, so that a
//! mistake there cannot hide itself.

use kernel::prelude::*;
use kernel_ext::crc;
use verbs::signature::{
    DifDomain,
    SigAttrs,
    IB_T10DIF_CRC, //
};

pub(crate) const BLOCK: usize = 512;
pub(crate) const PROTECTED_BLOCK: usize = BLOCK + 8;
pub(crate) const BLOCKS: usize = 16;
/// The size of a buffer's data alone.
pub(crate) const BARE: usize = BLOCKS * BLOCK;
/// The size of a buffer with the tuples interleaved.
pub(crate) const PROTECTED: usize = BLOCKS * PROTECTED_BLOCK;

/// The data and the tags that a seed stands for.
pub(crate) struct Blocks {
    pub(crate) bare: KVec<u8>,
    pub(crate) protected: KVec<u8>,
    pub(crate) domain: DifDomain,
}

impl Blocks {
    pub(crate) fn new(seed: u64) -> Result<Self> {
        // Knuth's linear congruential generator.
        let mut state = seed;
        let mut next = || {
            state = state
                .wrapping_mul(6364136223846793005)
                .wrapping_add(1442695040888963407);
            state ^ (state >> 32)
        };
        let domain = DifDomain {
            bg_type: IB_T10DIF_CRC,
            pi_interval: BLOCK as u16,
            app_tag: next() as u16,
            // For one seed in four, the tag wraps within the buffer.
            ref_tag: if seed % 4 == 0 {
                u32::MAX - 5
            } else {
                next() as u32
            },
            ref_remap: true,
            apptag_check_mask: 0xffff,
            ..DifDomain::default()
        };

        let mut bare = KVec::with_capacity(BARE, GFP_KERNEL)?;
        let mut protected = KVec::with_capacity(PROTECTED, GFP_KERNEL)?;
        for index in 0..BLOCKS as u32 {
            let mut block = [0; BLOCK];
            for word in block.chunks_exact_mut(8) {
                word.copy_from_slice(&next().to_le_bytes());
            }
            bare.extend_from_slice(&block, GFP_KERNEL)?;
            for part in [
                &block[..],
                &crc::t10dif(0, &block).to_be_bytes(),
                &domain.app_tag.to_be_bytes(),
                &domain.ref_tag.wrapping_add(index).to_be_bytes(),
            ] {
                protected.extend_from_slice(part, GFP_KERNEL)?;
            }
        }
        Ok(Self {
            bare,
            protected,
            domain,
        })
    }

    /// Attributes with every check on, and with PI on the sides that are `true`.
    pub(crate) fn attrs(&self, memory: bool, wire: bool) -> SigAttrs {
        SigAttrs {
            memory: memory.then_some(self.domain),
            wire: wire.then_some(self.domain),
            check_mask: 0xff,
        }
    }
}
