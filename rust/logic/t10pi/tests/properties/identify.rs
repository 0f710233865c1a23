// SPDX-License-Identifier: GPL-2.0

//! Identify data, built here from the offsets in the NVMe specifications.

use crate::seeded;
use proptest::{collection::vec, prelude::*, sample::select};
use t10pi::{Format, Pi, PiType, Reply, Report, Unsupported, Width};

/// Both replies for a namespace in format number `index`, over bytes that mean nothing.
fn replies(
    noise: &[u8],
    index: usize,
    (metadata, shift): (u16, u8),
    dps: u8,
    elbaf: u32,
) -> [Reply; 2] {
    let mut first: Reply = noise.try_into().unwrap();
    let mut second = first;
    first[8] = 1;
    first[26] = (index as u8 & 0xf) | 0x10 | ((index as u8 & 0x30) << 1);
    first[29] = dps;
    first[128 + 4 * index..][..2].copy_from_slice(&metadata.to_le_bytes());
    first[130 + 4 * index] = shift;
    second[8] = 0x08;
    second[12 + 4 * index..][..4].copy_from_slice(&elbaf.to_le_bytes());
    [first, second]
}

fn report([first, second]: &[Reply; 2]) -> Report {
    Report::new(first).unwrap().with_guard_of(second)
}

#[test]
fn every_format_is_read_and_can_be_shown_as_another() {
    let sizes = (select(&[0u16, 16, 64, 128, 1000][..]), 9..17u8);
    let guards = select(
        &[
            (0, Width::Guard16),
            (2 << 7, Width::Guard64),
            ((3 << 7) | (2 << 9), Width::Guard64),
        ][..],
    );
    let cases = (
        vec(any::<u8>(), 384),
        0..64usize,
        sizes,
        0..4u8,
        any::<bool>(),
        guards,
    );
    seeded::check(
        cases,
        |(noise, index, sizes, pi_type, is_first, (elbaf, width))| {
            let mut replies = replies(
                &noise,
                index,
                sizes,
                pi_type | (u8::from(is_first) << 3),
                elbaf,
            );
            let (block_size, metadata_size, found) =
                (1 << sizes.1, usize::from(sizes.0), report(&replies));
            let pi = PiType::new(pi_type)
                .filter(|_| metadata_size != 0)
                .map(|pi_type| Pi {
                    pi_type,
                    width,
                    offset: if is_first {
                        0
                    } else {
                        metadata_size - width.size()
                    },
                });
            assert_eq!(
                found.format(),
                Ok(Format {
                    block_size,
                    metadata_size,
                    pi
                })
            );
            assert_eq!(
                Report::from_bits(found.to_bits() | (u64::MAX << Report::BITS)),
                found
            );

            // A target's own replies, for the same format as its only one.
            let mut own = [[0; 384]; 2];
            (own[0][8], own[0][130]) = (1, sizes.1);
            Report::announce(found.format().ok(), &mut own[0]);
            Report::announce_guard(width, &mut own[1]);
            assert_eq!(report(&own).format(), found.format());

            for view in [
                Format::plain(block_size),
                Format::with_tuple(block_size, PiType::Type3, Width::Guard16),
            ] {
                let before = replies[0];
                found.present(view, &mut replies[0]);
                assert_eq!(Report::new(&replies[0]).unwrap().format(), Ok(view));
                let is_kept = |at: usize| {
                    before[at] == replies[0][at] || at == 29 || at / 2 == 64 + 2 * index
                };
                assert!((0..384).all(is_kept));
            }
        },
    );
}

#[test]
fn what_cannot_be_served_is_named() {
    let format = |sizes, dps, elbaf| report(&replies(&[0; 384], 3, sizes, dps, elbaf)).format();
    assert_eq!(format((16, 12), 1, 1 << 7), Err(Unsupported::Guard32));
    assert_eq!(format((8, 12), 1, 16), Err(Unsupported::StorageTag));
    assert_eq!(
        format((16, 12), 1, (3 << 7) | (5 << 9)),
        Err(Unsupported::GuardType)
    );
    assert_eq!(format((8, 12), 1, 2 << 7), Err(Unsupported::ShortMetadata));
    assert_eq!(format((8, 12), 4, 0), Err(Unsupported::PiType));
    assert_eq!(format((0, 8), 0, 0), Err(Unsupported::BlockSize));
    // Without PI, the kind of guard and the storage tag in the second reply do not matter.
    assert!(format((16, 12), 0, (1 << 7) | 16).is_ok_and(|format| format.is_wide()));

    let mut separate = replies(&[0; 384], 0, (8, 9), 1, 0);
    separate[0][26] = 0;
    assert_eq!(
        report(&separate).format(),
        Err(Unsupported::SeparateMetadata)
    );
    assert_eq!(Report::new(&[0; 384]), None);
}

#[test]
fn any_reply_gives_a_tuple_that_fits_or_a_cause() {
    seeded::check((vec(any::<u8>(), 768), 0..32u8), |(mut bytes, shift)| {
        (130..384).step_by(4).for_each(|at| bytes[at] = shift);
        bytes[8] |= 1;
        let replies = [&bytes[..384], &bytes[384..]].map(|half| half.try_into().unwrap());
        if let Ok(Format {
            metadata_size,
            pi: Some(pi),
            ..
        }) = report(&replies).format()
        {
            assert!(pi.offset + pi.width.size() <= metadata_size);
        }
    });
}
