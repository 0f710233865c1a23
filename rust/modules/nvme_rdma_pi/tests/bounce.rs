// SPDX-License-Identifier: GPL-2.0

//! The engine on real pages, and each variant of `crc_copy` against the kernel's CRCs.

use crc_copy::{
    Blocks,
    Guard,
    Variant, //
};
use kernel::{
    page::PAGE_SIZE,
    prelude::*,
    time::{
        delay::fsleep,
        Delta, //
    }, //
};
use kernel_ext::{
    pages::Pages,
    work::WorkQueue, //
};
use pi_engine::{
    Cache,
    Command,
    Cursor,
    Memory,
    Reserve,
    Store,
    Tuples, //
};
use t10pi::{
    Field,
    Format,
    PiType,
    Width, //
};

type Byte = fn(usize) -> u8;

/// Pages whose byte number `n` is `byte(n)`.
fn pages_of(len: usize, byte: Byte) -> Result<Pages> {
    let mut pages = Pages::new(len, GFP_KERNEL)?;
    pages
        .chunks_mut()
        .flatten()
        .enumerate()
        .for_each(|(n, place)| *place = byte(n));
    Ok(pages)
}

/// The NVM Command Set Specification's data for a 64-bit guard of 4 KiB, each with that guard.
const VECTORS: [(Byte, u64); 4] = [
    (|_| 0, 0x6482_d367_eb22_b64e),
    (|_| 0xff, 0xc0dd_ba73_02ec_a3ac),
    (|n| n as u8, 0x3e72_9f5f_6750_449c),
    (|n| !(n as u8), 0x9a2d_f64b_8e9e_517e),
];

fn store(limit: usize) -> Result<Store> {
    Store::with_limit(
        c"nvme_rdma_pi_test",
        &WorkQueue::new(c"nvme_rdma_pi_test")?,
        limit,
    )
}

fn cache() -> Result<Cache> {
    Cache::new(&store(1000)?)
}

#[kunit_tests(nvme_rdma_pi_bounce)]
mod suite {
    use super::*;

    /// The second block straddles two 4 KiB pages, and its reference tag needs more than 32 bits.
    #[test]
    fn a_wide_guard_is_the_specifications_and_is_checked() -> Result {
        let command = Command {
            last_block: 1,
            control: 0x1400,
            ref_tag: 0xffff_ffff,
            app_tag: 0xabcd,
            app_tag_mask: 0,
        };
        let layout = command.layout(Format::with_tuple(4096, PiType::Type1, Width::Guard64));
        let (cache, reserve) = (cache()?, KBox::pin_init(Reserve::new(), GFP_KERNEL)?);
        for (pattern, guard) in VECTORS {
            let mut bounce = cache.take(&reserve, layout.wire_len())?;
            let mut data = pages_of(2 * 4096, pattern)?;
            let (data, tuples) = (data.runs().into(), Tuples::Absent);
            assert_eq!(
                bounce.converter(layout).gather(2, Memory { data, tuples }),
                Ok(())
            );

            let last = bounce.pages.chunks_mut().last().ok_or(EINVAL)?;
            let tuple = last.last_chunk::<16>().ok_or(EINVAL)?;
            assert_eq!(tuple[..8], guard.to_be_bytes());
            assert_eq!(tuple[8..], [0xab, 0xcd, 0, 1, 0, 0, 0, 0]);
            assert_eq!(
                bounce
                    .converter(layout)
                    .inspect()
                    .map(|findings| findings.damage),
                Ok(None)
            );
            let last = bounce.pages.chunks_mut().last().ok_or(EINVAL)?;
            last.last_chunk_mut::<17>().ok_or(EINVAL)?[0] ^= 1;
            let damage = bounce.converter(layout).inspect().or(Err(EINVAL))?.damage;
            assert_eq!(
                damage.map(|damage| (damage.block, damage.mismatch.field)),
                Some((1, Field::Guard))
            );
        }
        Ok(())
    }

    /// The blocks and their gaps have odd sizes, so the pages cut them at any byte.
    #[test]
    fn each_variant_copies_blocks_and_gives_the_kernels_guards() -> Result {
        const BYTE: Byte = |n| (n * n / 7 + n / 300) as u8;
        let mut source = pages_of(20 * 4099, BYTE)?;
        let variants = Variant::ALL.iter().filter(|variant| variant.is_supported());
        for (variant, kind) in
            variants.flat_map(|variant| [(variant, Guard::Crc16), (variant, Guard::Crc64)])
        {
            pr_info!("variant {}\n", variant.name);
            for len in [1, 509, 512, 4096, 4099] {
                let (mut copy, mut guards) = (Pages::new(20 * (len + 3), GFP_KERNEL)?, [0; 20]);
                let mut from = Blocks::new(source.runs().into(), 0);
                let mut to = Blocks::new(copy.runs().into(), 3);
                assert_eq!(
                    variant.copy(kind, len, &mut from, Some(&mut to), &mut guards),
                    Ok(())
                );

                let (mut copy, mut block) = (
                    Cursor::from(copy.runs()),
                    KVec::from_elem(0, len, GFP_KERNEL)?,
                );
                for (index, guard) in guards.into_iter().enumerate() {
                    assert_eq!(copy.read(&mut block).and_then(|()| copy.skip(3)), Ok(()));
                    assert!(block
                        .iter()
                        .copied()
                        .eq((index * len..).take(len).map(BYTE)));
                    assert_eq!(guard, kind.extend(0, 0, &block));
                }
            }
        }
        Ok(())
    }

    #[test]
    fn pages_keep_their_bytes_and_grow_with_zeros() -> Result {
        // Dirty some pages and free them, so that the allocator hands them straight back below.
        Pages::new(5 * 4096, GFP_KERNEL)?
            .chunks_mut()
            .for_each(|chunk| chunk.fill(1));
        let mut pages = Pages::new(4096, GFP_KERNEL)?;
        pages.chunks_mut().for_each(|chunk| chunk.fill(1));
        for len in [520, 4096, 4160, 5 * 4096, 0] {
            pages.resize(len, GFP_KERNEL)?;
            let bytes = pages.chunks_mut().flat_map(|chunk| chunk.iter());
            let (count, sum) =
                bytes.fold((0, 0), |(n, sum), &byte| (n + 1, sum + usize::from(byte)));
            assert_eq!((count, sum), (len, len.min(4096)));
        }
        Ok(())
    }

    #[test]
    fn a_cache_gives_the_same_pages_again_until_they_have_been_idle() -> Result {
        let (cache, reserve) = (cache()?, KBox::pin_init(Reserve::new(), GFP_KERNEL)?);
        let swap = |new| -> Result<u8> {
            let mut bounce = cache.take(&reserve, 520)?;
            let first = &mut bounce.pages.chunks_mut().next().ok_or(EINVAL)?[0];
            let old = core::mem::replace(first, new);
            cache.give(&reserve, bounce);
            Ok(old)
        };
        assert_eq!((swap(7)?, swap(8)?), (0, 7));
        fsleep(Delta::from_secs(4));
        assert_eq!(swap(9)?, 0);
        Ok(())
    }

    #[test]
    fn a_small_request_does_not_keep_the_pages_of_a_large_one() -> Result {
        let (store, reserve) = (store(1000)?, KBox::pin_init(Reserve::new(), GFP_KERNEL)?);
        let cache = Cache::new(&store)?;
        cache.give(&reserve, cache.take(&reserve, 100 * PAGE_SIZE)?);
        assert_eq!(store.held(), 100);
        for _ in 0..40 {
            cache.give(&reserve, cache.take(&reserve, 520)?);
            fsleep(Delta::from_millis(100));
        }
        assert!(store.held() <= 1);
        Ok(())
    }

    #[test]
    fn the_queues_of_a_device_share_its_limit_and_then_the_reserve() -> Result {
        let (store, reserve) = (store(10)?, KBox::pin_init(Reserve::new(), GFP_KERNEL)?);
        let (one, other, len) = (Cache::new(&store)?, Cache::new(&store)?, 4 * PAGE_SIZE);
        reserve.fill(len)?;
        let taken = [
            one.take(&reserve, len)?,
            other.take(&reserve, len)?,
            one.take(&reserve, len)?,
        ];
        assert_eq!((store.held(), reserve.capacity()), (8, 0));
        assert!(other.take(&reserve, len).is_err());
        taken
            .into_iter()
            .for_each(|bounce| one.give(&reserve, bounce));
        assert_eq!((store.held(), reserve.capacity()), (4, len));
        drop(one);
        assert_eq!(store.held(), 0);
        Ok(())
    }
}
