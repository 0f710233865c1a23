// SPDX-License-Identifier: GPL-2.0

//! Which wrong reference tags pass for those that the stock drivers store.

#[path = "../../../testing/seeded.rs"]
mod seeded;
#[allow(dead_code)]
mod support;

use pi_engine::{Command, Converter, Cursor, Findings, MARK};
use proptest::{collection::vec, prelude::*, sample::select};
use support::TableCrc;
use t10pi::{Field, Format, PiType, Width};

/// Reads blocks of zeros, whose guard is 0, that have these tags from `lba` on.
fn read(block_size: usize, lba: u32, tags: &[u32], accepts_stock_tags: bool) -> Findings {
    read_as((0, 0), block_size, lba, tags, accepts_stock_tags)
}

/// Reads as `read` does, but each block is full of `byte` and has the application tag `app_tag`.
fn read_as(
    (byte, app_tag): (u8, u16),
    block_size: usize,
    lba: u32,
    tags: &[u32],
    accepts_stock_tags: bool,
) -> Findings {
    let command = Command {
        last_block: tags.len() as u16 - 1,
        control: Command::CHECK_GUARD | Command::CHECK_REF_TAG,
        ref_tag: lba.into(),
        ..Command::default()
    };
    let mut layout = command.layout(Format::with_tuple(
        block_size,
        PiType::Type1,
        Width::Guard16,
    ));
    layout.accepts_stock_tags = accepts_stock_tags;
    let data = vec![byte; block_size];
    let guard = <TableCrc as t10pi::Crc16>::update(0, &data);
    let block = |tag: &u32| {
        [
            &data[..],
            &guard.to_be_bytes(),
            &app_tag.to_be_bytes(),
            &tag.to_be_bytes(),
        ]
        .concat()
    };
    let mut wire: Vec<u8> = tags.iter().flat_map(block).collect();
    let converter = Converter::new(layout, Cursor::in_pieces(&mut wire, 4096));
    converter.inspect().unwrap()
}

#[test]
fn overlapping_stock_writes_are_read_back() {
    let length = prop_oneof![Just(2), 1..=32usize];
    let writes = vec((0..48usize, length), 1..64);
    let base = select(&[0, u32::MAX - 20][..]);
    seeded::check(
        (writes, base, select(&[1, 2, 8, 48][..])),
        |(writes, base, len)| {
            let lba = |block: usize| base.wrapping_add(block as u32);
            let right: Vec<u32> = (0..80).map(lba).collect();
            let mut tags = right.clone();
            for (start, blocks) in writes {
                tags[start..start + blocks].fill(lba(start));
            }
            for start in (0..48).step_by(len) {
                let (tags, right) = (&tags[start..start + len], &right[start..start + len]);
                let found = read(4096, lba(start), tags, true);
                assert_eq!((found.damage, found.has_stock_tags), (None, tags != right));
                assert_eq!(
                    read(4096, lba(start), tags, false).damage.is_some(),
                    tags != right
                );
            }
        },
    );
}

#[test]
fn a_misplaced_write_of_ours_is_caught() {
    let distance = prop_oneof![-300..0i32, 1..300i32];
    let cases = (
        select(&[512, 4096][..]),
        distance,
        1..20usize,
        any::<bool>(),
    );
    seeded::check(cases, |(block_size, distance, blocks, has_neighbours)| {
        let margin = if has_neighbours { 3 } else { 0 };
        let mut tags: Vec<u32> = (1000..).take(blocks + 2 * margin).collect();
        for tag in &mut tags[margin..margin + blocks] {
            *tag = tag.wrapping_add_signed(-distance);
        }
        let damage = read_as((0, MARK), block_size, 1000, &tags, true).damage;
        assert_eq!(
            damage.map(|damage| (damage.block, damage.mismatch.field)),
            Some((margin, Field::RefTag))
        );
    });
}

#[test]
fn a_tag_is_no_further_behind_than_the_longest_write() {
    for (block_size, longest) in [(512, 2048), (4096, 256)] {
        let passes = |tag| read(block_size, 9000, &[tag], true).damage.is_none();
        assert!(passes(9001 - longest) && !passes(9000 - longest) && !passes(9001));
    }
}

#[test]
fn a_tag_of_0_passes_unless_the_block_is_ours_or_may_have_been_wiped() {
    let passes = |block, accepts| {
        read_as(block, 4096, 9000, &[0, 0], accepts)
            .damage
            .is_none()
    };
    assert!(passes((1, 0), true));
    assert!(!passes((1, 0), false) && !passes((0, 0), true) && !passes((1, MARK), true));
}
