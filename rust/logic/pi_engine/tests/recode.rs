// SPDX-License-Identifier: GPL-2.0

//! The conversion between the wire and a drive. The judge of both sides is the host's converter,
//! which treats a drive's blocks as a wire of their own.

#[path = "../../../testing/seeded.rs"]
mod seeded;

use pi_engine::*;
use proptest::prelude::*;
use t10pi::{Field, Format, Pi, PiType, Width};

const ALL_CHECKS: u16 = Command::CHECK_GUARD | Command::CHECK_REF_TAG;

#[derive(Debug)]
struct Case {
    drive: Format,
    offered: Format,
    first: u64,
    blocks: usize,
    /// The size of the wire's pieces.
    page: usize,
    seed: u64,
}

fn cases() -> impl Strategy<Value = Case> {
    let drive = (any::<[bool; 4]>(), prop_oneof![0..60usize, Just(150)]);
    // Some commands cross from one range of 32-bit reference tags to the next.
    let first = prop_oneof![0..1u64 << 47, Just((5 << 32) - 2)];
    // A walk that makes two kinds of guard takes 32 blocks at a time.
    let blocks = prop_oneof![9 => 1..6usize, 1 => 31..35usize];
    (drive, first, blocks, 1..2000usize, any::<u64>()).prop_map(
        |(([is_64, is_first, is_type3, is_native], padding), first, blocks, page, seed)| {
            let width = [Width::Guard16, Width::Guard64][usize::from(is_64)];
            let pi_type = [PiType::Type1, PiType::Type3][usize::from(is_type3)];
            let offset = if is_first { 0 } else { padding };
            let drive = Format {
                block_size: 512,
                metadata_size: width.size() + padding,
                pi: Some(Pi {
                    pi_type,
                    width,
                    offset,
                }),
            };
            let common = Format::with_tuple(512, pi_type, Width::Guard16);
            let offered = if is_native { drive } else { common };
            Case {
                drive,
                offered,
                first,
                blocks,
                page,
                seed,
            }
        },
    )
}

impl Case {
    fn is_type3(&self) -> bool {
        self.drive.pi.unwrap().pi_type == PiType::Type3
    }

    fn command(&self, format: Format, control: u16) -> Command {
        let is_counted = !self.is_type3();
        Command {
            last_block: self.blocks as u16 - 1,
            control: if is_counted {
                control
            } else {
                control & !Command::CHECK_REF_TAG
            },
            ref_tag: u64::from(is_counted) * (self.first & format.pi.unwrap().width.ref_tag_mask()),
            ..Command::default()
        }
    }

    fn random(&self, len: usize) -> Vec<u8> {
        let mut bytes = vec![0; len];
        seeded::rng(self.seed).fill_bytes(&mut bytes);
        bytes
    }

    /// Good blocks in that format, each followed by its metadata.
    fn good(&self, format: Format) -> Vec<u8> {
        let layout = self.command(format, ALL_CHECKS).layout(format);
        let (mut data, mut wire) = (self.random(layout.data_len()), vec![0; layout.wire_len()]);
        let (data, tuples) = (Cursor::new(&mut data), Tuples::Absent);
        let mut converter = Converter::new(layout, Cursor::in_pieces(&mut wire, self.page));
        converter
            .gather(self.blocks, Memory { data, tuples })
            .unwrap();
        wire
    }

    fn judge(&self, format: Format, blocks: &mut [u8]) -> Option<(usize, Field)> {
        let layout = self.command(format, ALL_CHECKS).layout(format);
        let converter = Converter::new(layout, Cursor::in_pieces(blocks, self.page));
        place(converter.inspect().unwrap().damage)
    }

    fn recoding(&self, control: u16) -> Recoding {
        Recoding::new(
            self.command(self.offered, control),
            self.first,
            self.offered,
            self.drive,
        )
    }

    fn stored(&self) -> Stored {
        Stored {
            format: self.drive,
            first: self.first,
            blocks: self.blocks,
        }
    }

    /// The data and the metadata of the drive's blocks.
    fn split(&self, stored: &[u8]) -> (Vec<u8>, Vec<u8>) {
        let blocks = || stored.chunks(self.drive.stride());
        let data = blocks().flat_map(|block| &block[..512]).copied().collect();
        (
            data,
            blocks().flat_map(|block| &block[512..]).copied().collect(),
        )
    }

    fn write(&self, control: u16, wire: &mut [u8]) -> (Vec<u8>, Option<(usize, Field)>) {
        let (mut data, mut metadata) = self.split(&vec![0xee; self.blocks * self.drive.stride()]);
        let (pieces, recoding) = (Cursor::in_pieces(wire, self.page), self.recoding(control));
        let damage =
            recoding.to_drive(pieces, (Cursor::new(&mut data), Cursor::new(&mut metadata)));
        let pairs = data
            .chunks(512)
            .zip(metadata.chunks(self.drive.metadata_size));
        (
            pairs.flat_map(|(a, b)| [a, b].concat()).collect(),
            place(damage.unwrap()),
        )
    }

    fn read(&self, control: u16, stored: &[u8]) -> (Vec<u8>, Option<(usize, Field)>) {
        let ((mut data, mut metadata), recoding) = (self.split(stored), self.recoding(control));
        let mut wire = vec![0xee; recoding.wire.wire_len()];
        let pieces = Cursor::in_pieces(&mut wire, self.page);
        let damage = recoding.to_wire(pieces, (Cursor::new(&mut data), Cursor::new(&mut metadata)));
        (wire, place(damage.unwrap()))
    }
}

fn place(damage: Option<Damage>) -> Option<(usize, Field)> {
    damage.map(|damage| (damage.block, damage.mismatch.field))
}

fn flip(bytes: &mut [u8], bit: usize) {
    bytes[bit / 8 % bytes.len()] ^= 1 << (bit % 8);
}

#[test]
fn good_blocks_become_the_good_blocks_of_the_other_format() {
    seeded::check(cases(), |case| {
        let (mut wire, stored) = (case.good(case.offered), case.good(case.drive));
        assert_eq!(case.write(ALL_CHECKS, &mut wire), (stored.clone(), None));
        assert_eq!(case.read(ALL_CHECKS, &stored), (wire, None));
    });
}

#[test]
fn damage_is_found_if_asked_for_and_is_never_hidden() {
    seeded::check(
        (cases(), any::<usize>(), any::<bool>()),
        |(case, at, is_in_tuple)| {
            for is_write in [true, false] {
                let formats = [case.drive, case.offered];
                let (from, to) = (
                    formats[usize::from(is_write)],
                    formats[usize::from(!is_write)],
                );
                let (mut blocks, pi) = (case.good(from), from.pi.unwrap());
                let block = blocks
                    .chunks_mut(from.stride())
                    .nth(at % case.blocks)
                    .unwrap();
                match is_in_tuple {
                    true => flip(&mut block[512 + pi.offset..][..pi.width.size()], at / 8),
                    false => flip(block, at / 8),
                }
                let truth = case.judge(from, &mut blocks);
                let mut run = |control| match is_write {
                    true => case.write(control, &mut blocks),
                    false => case.read(control, &blocks),
                };
                assert_eq!(run(ALL_CHECKS).1, truth);
                let (mut passed_on, found) = run(0);
                assert_eq!((case.judge(to, &mut passed_on), found), (truth, None));
            }
        },
    );
}

#[test]
fn whatever_a_host_stores_unchecked_comes_back() {
    seeded::check((cases(), any::<bool>()), |(case, is_escape)| {
        let mut wire = case.random(case.blocks * case.offered.stride());
        let pi = case.offered.pi.unwrap();
        if is_escape {
            wire[512 + pi.offset..][..pi.width.size()].fill(0xff);
        }
        let (mut stored, _) = case.write(0, &mut wire);
        assert_eq!(case.read(0, &stored).0, wire);
        assert_eq!(
            case.judge(case.drive, &mut stored),
            case.judge(case.offered, &mut wire)
        );
    });
}

#[test]
fn pract_makes_the_tuples_and_checks_them() {
    seeded::check((cases(), any::<usize>()), |(case, at)| {
        let mut wire = case.random(case.blocks * 512);
        if case.offered.is_wide() {
            let room = vec![0; case.offered.metadata_size];
            wire = wire
                .chunks(512)
                .flat_map(|data| [data, &room].concat())
                .collect();
        }
        let (mut stored, damage) = case.write(Command::PRACT, &mut wire);
        assert_eq!((&stored, damage), (&case.good(case.drive), None));
        let (back, damage) = case.read(Command::PRACT, &stored);
        assert_eq!(
            (&back, damage),
            (
                if case.offered.is_wide() {
                    &stored
                } else {
                    &wire
                },
                None
            )
        );
        flip(&mut stored[..512], at);
        assert_eq!(
            case.read(Command::PRACT | ALL_CHECKS, &stored).1,
            Some((0, Field::Guard))
        );
    });
}

#[test]
fn only_what_the_block_layer_would_make_is_usual() {
    seeded::check((cases(), any::<usize>()), |(case, at)| {
        let find = |stored: &[u8]| {
            let (mut data, mut metadata) = case.split(stored);
            let (data, metadata) = (Some(Cursor::new(&mut data)), Cursor::new(&mut metadata));
            case.stored().find_unusual(0, data, metadata).unwrap()
        };
        let (mut stored, block) = (case.good(case.drive), at % case.blocks);
        assert_eq!(find(&stored), None);
        let start = if at & 64 == 0 { 0 } else { 512 };
        flip(
            &mut stored.chunks_mut(case.drive.stride()).nth(block).unwrap()[start..],
            at / 128,
        );
        assert_eq!(find(&stored).map(|damage| damage.block), Some(block));
    });
}

#[test]
fn a_wrong_reference_tag_is_judged_by_its_mark() {
    seeded::check(
        (cases(), any::<usize>(), any::<[bool; 3]>()),
        |(case, at, [is_marked, may_be_stock, is_rotten])| {
            let (mut data, mut metadata) = case.split(&case.good(case.drive));
            let (pi, block) = (case.drive.pi.unwrap(), at % case.blocks);
            let tuple =
                &mut metadata[block * case.drive.metadata_size + pi.offset..][..pi.width.size()];
            let mut bytes = [0; Width::MAX_SIZE];
            bytes[..tuple.len()].copy_from_slice(tuple);
            let mut behind = pi.width.load(bytes);
            behind.ref_tag = behind.ref_tag.wrapping_sub(1) & pi.width.ref_tag_mask();
            behind.app_tag = if is_marked { MARK } else { 0 };
            tuple.copy_from_slice(&pi.width.store(behind)[..pi.width.size()]);
            data[0] ^= u8::from(is_rotten);

            let misplaced = case
                .stored()
                .find_misplaced(Cursor::new(&mut metadata))
                .unwrap();
            assert_eq!(
                place(misplaced),
                (is_marked && !case.is_type3()).then_some((block, Field::RefTag))
            );
            let condition = case.stored().condition(
                may_be_stock,
                Cursor::new(&mut data),
                Cursor::new(&mut metadata),
            );
            let expected = match case.is_type3() {
                true if !is_rotten => Condition::Sound,
                false if may_be_stock && !is_marked => Condition::HasStockTags,
                _ => Condition::Damaged,
            };
            assert_eq!(condition, Ok(expected));
        },
    );
}

#[test]
fn tags_of_zero_become_those_of_their_blocks() {
    seeded::check(cases(), |case| {
        let (pi, (_, good)) = (case.drive.pi.unwrap(), case.split(&case.good(case.drive)));
        let mut zeroed = good.clone();
        for metadata in zeroed.chunks_mut(case.drive.metadata_size) {
            metadata[pi.offset + pi.width.size() - 4..][..4].fill(0);
        }
        case.stored().number(Cursor::new(&mut zeroed)).unwrap();
        assert_eq!(zeroed, good);
    });
}
