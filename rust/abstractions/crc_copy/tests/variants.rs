// SPDX-License-Identifier: GPL-2.0

//! Every variant against a CRC that is computed a bit at a time.
//!
//! `VARIANT` names the one variant to test, and the tests then fail if this CPU lacks it.

#[path = "../../../testing/seeded.rs"]
mod seeded;

use crc_copy::{Blocks, Cursor, Guard, TooShort, Variant};
use proptest::{prelude::*, sample::select};

const CRCS: [Guard; 2] = [Guard::Crc16, Guard::Crc64];
const UNTOUCHED: u8 = 0xee;

fn variants() -> Vec<&'static Variant> {
    let name = std::env::var("VARIANT").ok();
    let is_wanted = |variant: &&Variant| name.as_ref().is_none_or(|name| name == variant.name);
    let supported = Variant::ALL.iter().filter(|variant| variant.is_supported());
    let variants = Vec::from_iter(supported.filter(is_wanted));
    assert!(!variants.is_empty(), "this CPU lacks the variant {name:?}");
    variants
}

/// The guard of each prefix of `bytes`, from the empty one on, by the specifications' definitions.
/// The polynomials are written out again here, so that a wrong one in the crate fails the tests.
fn bitwise(kind: Guard, bytes: &[u8]) -> Vec<u64> {
    let (mut narrow, mut wide, mut sum) = (0u16, u64::MAX, 0u64);
    let mut guards = vec![if kind == Guard::IpChecksum { 0xffff } else { 0 }];
    for (index, &byte) in bytes.iter().enumerate() {
        for bit in 0..8 {
            let is_set = (narrow >> 15) as u8 != (byte >> (7 - bit)) & 1;
            narrow = (narrow << 1) ^ if is_set { 0x8bb7 } else { 0 };
            let is_set = (wide >> 63) as u8 != (byte >> bit) & 1;
            wide = (wide << 1) ^ if is_set { 0xad93_d235_94c9_3659 } else { 0 };
        }
        sum += u64::from(byte) << [8, 0][index % 2];
        sum = sum % 0x10000 + sum / 0x10000;
        guards.push(match kind {
            Guard::Crc16 => narrow.into(),
            Guard::Crc64 => !wide.reverse_bits(),
            Guard::IpChecksum => sum ^ 0xffff,
            Guard::None => 0,
        });
    }
    guards
}

fn random(seed: u64, len: usize) -> Vec<u8> {
    let mut bytes = vec![0; len];
    seeded::rng(seed).fill_bytes(&mut bytes);
    bytes
}

/// Copies one block to `offset` of a buffer, checks that nothing else is written, and returns the
/// block's guard.
fn copy(variant: &Variant, kind: Guard, block: &mut [u8], offset: usize) -> u64 {
    let (len, mut guard) = (block.len(), [0]);
    let mut buffer = vec![UNTOUCHED; offset + len + 64];
    let mut from = Blocks::new(Cursor::new(block), 0);
    let mut to = Blocks::new(Cursor::new(&mut buffer[offset..]), 0);
    variant
        .copy(kind, len, &mut from, Some(&mut to), &mut guard)
        .unwrap();
    assert!(buffer == [&vec![UNTOUCHED; offset][..], block, &[UNTOUCHED; 64]].concat());
    guard[0]
}

#[test]
fn the_bitwise_crcs_have_the_published_check_values() {
    assert_eq!(bitwise(Guard::Crc16, b"123456789")[9], 0xd0db);
    assert_eq!(
        bitwise(Guard::Crc64, b"123456789")[9],
        0xae8b_1486_0a79_9888
    );
}

/// The lengths reach past the 4096 bytes that one set of keys covers.
#[test]
fn every_length_has_the_bitwise_crc() {
    let mut bytes = random(1, 4400);
    for (variant, kind) in variants()
        .into_iter()
        .flat_map(|variant| CRCS.map(|kind| (variant, kind)))
    {
        for (len, guard) in bitwise(kind, &bytes).into_iter().enumerate() {
            let found = copy(variant, kind, &mut bytes[..len], len % 64);
            assert_eq!(found, guard, "{} {kind:?} of {len} bytes", variant.name);
        }
    }
}

#[test]
fn every_alignment_of_both_sides_has_the_bitwise_crc() {
    let mut bytes = random(2, 64 + 363);
    for (variant, kind) in variants()
        .into_iter()
        .flat_map(|variant| CRCS.map(|kind| (variant, kind)))
    {
        for start in 0..64 {
            let block = &mut bytes[start..start + 363];
            let guard = bitwise(kind, block)[363];
            assert!((0..64).all(|offset| copy(variant, kind, block, offset) == guard));
        }
    }
}

#[test]
fn blocks_with_gaps_in_memory_of_any_pieces_are_copied_or_summed_in_place() {
    let kinds = select(&[Guard::Crc16, Guard::Crc64, Guard::IpChecksum, Guard::None][..]);
    let len = prop_oneof![select(&[512, 4096, 16384][..]), 1..9000usize];
    let side = || {
        (
            select(&[0, 8, 16, 13][..]),
            prop_oneof![Just(4096), 1..5000usize],
        )
    };
    let cases = (kinds, len, 1..7usize, side(), side(), any::<u64>());
    seeded::check(
        cases,
        |(kind, len, count, (gap, piece), (to_gap, to_piece), seed)| {
            let mut source = random(seed, count * (len + gap));
            let blocks = || source.chunks(len + gap).map(|block| &block[..len]);
            let expected = Vec::from_iter(blocks().map(|block| bitwise(kind, block)[len]));
            let copied = blocks().flat_map(|block| [block, &vec![UNTOUCHED; to_gap]].concat());
            let copied = Vec::from_iter(copied);
            for variant in variants() {
                let mut target = vec![UNTOUCHED; copied.len()];
                let from = Blocks::new(Cursor::in_pieces(&mut source, piece), gap);
                let to = Blocks::new(Cursor::in_pieces(&mut target, to_piece), to_gap);
                for mut to in [Some(to), Some(from.clone()), None] {
                    let (mut from, mut guards) = (from.clone(), vec![1; count]);
                    variant
                        .copy(kind, len, &mut from, to.as_mut(), &mut guards)
                        .unwrap();
                    assert_eq!(guards, expected, "{}", variant.name);
                    assert_eq!(
                        variant.copy(kind, len, &mut from, None, &mut [0]),
                        Err(TooShort)
                    );
                }
                assert!(target == copied);
            }
        },
    );
}

/// The kernel changes the source here, as another CPU or a device would: one thread reads a file
/// into the very memory that the other is copying.
#[test]
fn a_guard_is_that_of_the_bytes_stored_while_the_source_changes() {
    use std::{os::fd::AsRawFd, sync::atomic::*};
    extern "C" {
        fn read(file: i32, to: usize, len: usize) -> isize;
    }

    let (mut source, is_done) = (vec![0; 4096], AtomicBool::new(false));
    let noise = std::fs::File::open("/dev/urandom").unwrap();
    let address = source.as_mut_ptr().expose_provenance();
    let from = Blocks::new(Cursor::new(&mut source), 0);
    let mismatches = std::thread::scope(|scope| {
        scope.spawn(|| {
            while !is_done.load(Ordering::Relaxed) {
                // SAFETY: `source` outlives the scope, and only cursors reach it meanwhile.
                unsafe { read(noise.as_raw_fd(), address, 4096) };
            }
        });
        let mut mismatches = Vec::new();
        for (variant, kind) in variants()
            .into_iter()
            .flat_map(|variant| CRCS.map(|kind| (variant, kind)))
        {
            for _ in 0..1000 {
                let (mut target, mut guard) = ([0; 4096], [0]);
                let mut to = Blocks::new(Cursor::new(&mut target), 0);
                let result = variant.copy(kind, 4096, &mut from.clone(), Some(&mut to), &mut guard);
                if result.is_err() || guard[0] != kind.extend(0, 0, &target) {
                    mismatches.push((variant.name, kind));
                }
            }
        }
        is_done.store(true, Ordering::Relaxed);
        mismatches
    });
    assert_eq!(mismatches, []);
}
