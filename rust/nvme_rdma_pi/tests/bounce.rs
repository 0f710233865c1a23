// SPDX-License-Identifier: GPL-2.0

//! The engine on real pages, with the kernel's CRCs.

use kernel::prelude::*;
use kernel_ext::pages::Pages;
use pi_engine::{
    Bytes,
    Command,
    Converter,
    Format,
    KernelCrc,
    Memory,
    TooShort,
    Tuples, //
};
use t10pi::{
    Field,
    Width, //
};

type Byte = fn(usize) -> u8;

/// Endless data, whose byte number `n` is a function of `n`.
struct Pattern(Byte, usize);

impl Bytes for Pattern {
    fn read(&mut self, bytes: &mut [u8]) -> Result<(), TooShort> {
        for byte in bytes {
            (*byte, self.1) = (self.0(self.1), self.1 + 1);
        }
        Ok(())
    }

    fn write(&mut self, _bytes: &[u8]) -> Result<(), TooShort> {
        Err(TooShort)
    }
}

/// The NVM Command Set Specification's data for a 64-bit guard of 4 KiB, each with that guard.
const VECTORS: [(Byte, u64); 4] = [
    (|_| 0, 0x6482_d367_eb22_b64e),
    (|_| 0xff, 0xc0dd_ba73_02ec_a3ac),
    (|n| n as u8, 0x3e72_9f5f_6750_449c),
    (|n| !(n as u8), 0x9a2d_f64b_8e9e_517e),
];

#[kunit_tests(nvme_rdma_pi_bounce)]
mod suite {
    use super::*;

    /// The second block straddles two pages, and its reference tag needs more than 32 bits.
    #[test]
    fn a_wide_guard_is_the_specifications_and_is_checked() -> Result {
        let command = Command {
            last_block: 1,
            control: 0x1400,
            ref_tag: 0xffff_ffff,
            app_tag: 0xabcd,
            app_tag_mask: 0,
        };
        let layout = command.layout(Format {
            block_size: 4096,
            width: Width::Guard64,
            is_type3: false,
        });
        for (pattern, guard) in VECTORS {
            let mut pages = Pages::new(layout.wire_len(), GFP_KERNEL)?;
            let memory = Memory {
                data: Pattern(pattern, 0),
                tuples: Tuples::Absent,
            };
            assert_eq!(
                Converter::<KernelCrc, _>::new(layout, pages.chunks_mut()).gather(2, memory),
                Ok(())
            );

            let last = pages.chunks_mut().last().ok_or(EINVAL)?;
            assert_eq!(last[16..24], guard.to_be_bytes());
            assert_eq!(last[24..], [0xab, 0xcd, 0, 1, 0, 0, 0, 0]);
            assert_eq!(
                Converter::<KernelCrc, _>::new(layout, pages.chunks_mut()).locate(),
                None
            );
            pages.chunks_mut().last().ok_or(EINVAL)?[0] ^= 1;
            let damage = Converter::<KernelCrc, _>::new(layout, pages.chunks_mut()).locate();
            assert_eq!(
                damage.map(|it| (it.block, it.mismatch.field)),
                Some((1, Field::Guard))
            );
        }
        Ok(())
    }

    #[test]
    fn pages_can_be_shortened_and_lengthened_again() -> Result {
        let mut pages = Pages::new(3 * 4096, GFP_KERNEL)?;
        for len in [520, 4096, 4160, 3 * 4096] {
            pages.set_len(len)?;
            assert_eq!(
                pages.chunks_mut().map(|chunk| chunk.len()).sum::<usize>(),
                len
            );
        }
        assert_eq!(pages.set_len(pages.capacity() + 1), Err(E2BIG));
        Ok(())
    }
}
