// SPDX-License-Identifier: GPL-2.0

//! Tests the engine against the specification's vectors, and against `t10pi::Stream`, which
//! `rxe_pi`'s integrity MRs use and which was written separately from the engine.

#[path = "../../t10pi/tests/properties/buffers.rs"]
mod buffers;
#[path = "../../../testing/seeded.rs"]
mod seeded;
mod support;

use buffers::Buffers;
use pi_engine::*;
use proptest::prelude::*;
use support::TableCrc;
use t10pi::{Config, Domain, Field, Format, GuardKind, Pi, PiType, Stream, Width};

#[derive(Debug)]
struct Case {
    layout: Layout,
    /// The size of the wire's pieces.
    page: usize,
    seed: u64,
    /// The bits of the wire that are flipped, as fractions of its length.
    flips: Vec<u32>,
}

fn cases(sizes: &'static [usize], width: Width) -> impl Strategy<Value = Case> {
    let command = (
        // A walk takes 64 blocks at a time.
        prop_oneof![9 => 0..9u16, 1 => 62..68u16],
        0..8u16,
        any::<u64>(),
        prop_oneof![Just(0xffff), any::<u16>()],
        any::<u16>(),
    );
    let format = (prop::sample::select(sizes), any::<bool>());
    let rest = (
        1..5000usize,
        any::<u64>(),
        prop::collection::vec(any::<u32>(), 0..3),
    );
    (command, format, rest).prop_map(
        move |(fields, (block_size, is_type3), (page, seed, flips))| {
            let (last_block, checks, ref_tag, app_tag, app_tag_mask) = fields;
            // Half of the first tags are about to wrap.
            let ref_tag = if seed & 1 == 0 { ref_tag } else { u64::MAX - 2 } & width.ref_tag_mask();
            let command = Command {
                last_block,
                control: checks << 10,
                ref_tag,
                app_tag,
                app_tag_mask,
            };
            let pi_type = if is_type3 {
                PiType::Type3
            } else {
                PiType::Type1
            };
            let layout = command.layout(Format::with_tuple(block_size, pi_type, width));
            Case {
                layout,
                page,
                seed,
                flips,
            }
        },
    )
}

impl Case {
    fn data(&self) -> Vec<u8> {
        let mut data = vec![0; self.layout.data_len()];
        seeded::rng(self.seed).fill_bytes(&mut data);
        data
    }

    fn converter<'a>(&self, wire: &'a mut [u8]) -> Converter<'a> {
        Converter::new(self.layout, Cursor::in_pieces(wire, self.page))
    }

    fn gather(&self, data: &mut [u8], tuples: Tuples<'_>) -> (Vec<u8>, Option<Damage>) {
        let mut wire = vec![0xee; self.layout.wire_len()];
        let mut converter = self.converter(&mut wire);
        converter
            .gather(
                self.layout.blocks,
                Memory {
                    data: Cursor::new(data),
                    tuples,
                },
            )
            .unwrap();
        let damage = converter.findings().damage;
        (wire, damage)
    }

    fn scatter(&self, wire: &mut [u8], seed: Option<u64>) -> (Buffers, Option<Damage>) {
        let mut memory = empty(&self.layout);
        let mut converter = self.converter(wire);
        let [data, tuples] = &mut memory.0;
        let (data, tuples) = (Cursor::new(data), Tuples::Apart(Cursor::new(tuples), seed));
        converter
            .scatter(self.layout.blocks, Memory { data, tuples })
            .unwrap();
        (memory, converter.findings().damage)
    }

    /// Half of the flips hit a tuple, which is a small part of the wire.
    fn damage(&self, wire: &mut [u8]) {
        let (stride, size) = (
            wire.len() / self.layout.blocks,
            self.layout.scheme.width.size(),
        );
        for &flip in &self.flips {
            let mut at = flip as usize / 16 % wire.len();
            if flip & 8 != 0 {
                at = (at / stride + 1) * stride - 1 - at % size;
            }
            wire[at] ^= 1 << (flip % 8);
        }
    }

    /// What nvme-rdma and nvmet-rdma would ask of an integrity MR.
    fn offload(&self, in_memory: bool) -> Stream<TableCrc> {
        let (layout, scheme) = (self.layout, self.layout.scheme);
        let domain = Domain {
            interval: layout.wire.block_size,
            guard: GuardKind::Crc,
            app_tag: scheme.app_tag,
            app_tag_mask: scheme.checks.app_tag_mask,
            ref_tag: scheme.ref_tag as u32,
            ref_increment: scheme.ref_increment,
            escape: scheme.escape,
        };
        let check_mask = (0xc0 * u8::from(scheme.checks.guard))
            | 0x30
            | (0x0f * u8::from(scheme.checks.ref_tag));
        let (memory, wire) = (
            in_memory.then_some(domain),
            layout.wire.has_pi().then_some(domain),
        );
        let config = Config {
            memory,
            wire,
            check_mask,
        };
        Stream::new(t10pi::Region::new(config, layout.data_len(), layout.tuples_len()).unwrap())
    }
}

fn empty(layout: &Layout) -> Buffers {
    Buffers([vec![0; layout.data_len()], vec![0; layout.tuples_len()]])
}

fn assert_same(damage: Option<Damage>, mut offload: Stream<TableCrc>) {
    let ours = damage.map(|damage| {
        (
            damage.block,
            damage.mismatch.field,
            damage.mismatch.expected,
            damage.mismatch.actual,
        )
    });
    let theirs = offload.take_fault().map(|fault| {
        (
            fault.block,
            fault.mismatch.field,
            fault.mismatch.expected.into(),
            fault.mismatch.actual.into(),
        )
    });
    assert_eq!(ours, theirs);
}

#[test]
fn software_and_offload_agree_on_good_and_damaged_blocks() {
    seeded::check(
        (cases(&[512, 4096], Width::Guard16), any::<bool>()),
        |(mut case, on_wire)| {
            if !on_wire {
                case.layout.wire = Format::plain(case.layout.wire.block_size);
            }
            let mut source = Buffers([case.data(), Vec::new()]);
            let (mut wire, _) = case.gather(&mut source.0[0], Tuples::Absent);
            if on_wire {
                let mut inserted = vec![0; wire.len()];
                case.offload(false).send(&source, 0, &mut inserted).unwrap();
                assert_eq!(wire, inserted);
            }

            case.damage(&mut wire);
            let (mut offload, mut theirs) = (case.offload(true), empty(&case.layout));
            offload.receive(&mut theirs, 0, &wire).unwrap();
            let (ours, damage) = case.scatter(&mut wire, None);
            assert_eq!(ours, theirs);
            assert_same(damage, offload);

            let (mut offload, mut sent) = (case.offload(true), vec![0; wire.len()]);
            offload.send(&theirs, 0, &mut sent).unwrap();
            let Buffers([mut data, mut tuples]) = ours;
            let (again, damage) =
                case.gather(&mut data, Tuples::Apart(Cursor::new(&mut tuples), None));
            assert_eq!((&again, &again), (&sent, &wire));
            assert_same(damage, offload);
        },
    );
}

fn any_format() -> impl Strategy<Value = Case> {
    const SIZES: &[usize] = &[512, 1024, 2048, 4096, 8192];
    let cases = prop_oneof![cases(SIZES, Width::Guard16), cases(SIZES, Width::Guard64)];
    let more = prop::sample::select(&[0, 0, 8, 48, 56, 120][..]);
    (cases, more, any::<bool>()).prop_map(|(mut case, more, is_last)| {
        let (format, offset) = (&mut case.layout.wire, if is_last { more } else { 0 });
        format.metadata_size += more;
        format.pi = format.pi.map(|pi| Pi { offset, ..pi });
        case
    })
}

#[test]
fn any_format_makes_the_round_trip_and_a_flipped_bit_of_data_is_found() {
    seeded::check(any_format(), |mut case| {
        (case.layout.scheme.checks.guard, case.layout.scheme.app_tag) = (true, 7);
        let (mut wire, _) = case.gather(&mut case.data(), Tuples::Absent);
        let (Buffers([data, _]), damage) = case.scatter(&mut wire, None);
        assert_eq!((data, damage), (case.data(), None));
        assert_eq!(
            case.gather(&mut wire.clone(), Tuples::Inline),
            (wire.clone(), None)
        );

        let (block, stride) = (
            case.seed as usize % case.layout.blocks,
            wire.len() / case.layout.blocks,
        );
        wire[block * stride + case.page % case.layout.wire.block_size] ^= 4;
        let damage = case.converter(&mut wire).inspect().unwrap().damage;
        assert_eq!(
            damage.map(|damage| (damage.block, damage.mismatch.field)),
            Some((block, Field::Guard))
        );
    });
}

#[test]
fn reference_tags_are_translated_both_ways() {
    seeded::check(any_format(), |mut case| {
        case.layout.scheme.ref_increment = true;
        let (mut wire, _) = case.gather(&mut case.data(), Tuples::Absent);
        let (Buffers([mut data, mut tuples]), _) = case.scatter(&mut wire, Some(0x0100));
        let size = case.layout.scheme.width.size();
        for (block, tuple) in tuples.chunks(size).enumerate() {
            assert_eq!(tuple[size - 4..], [0, 0, 1, block as u8]);
        }
        let tuples = Tuples::Apart(Cursor::new(&mut tuples), Some(0x0100));
        assert_eq!(case.gather(&mut data, tuples), (wire, None));
    });
}

/// The tuples that are expected here come from the CRC alone, by the specification's rule: the
/// guard covers all that is before the tuple.
#[test]
fn a_wide_format_has_its_tuple_in_place_and_zeros_around_it() {
    seeded::check(any_format(), |mut case| {
        (case.layout.scheme.checks.guard, case.layout.scheme.app_tag) = (true, 7);
        let (format, scheme, data) = (case.layout.wire, case.layout.scheme, case.data());
        let at = format.block_size + format.pi.unwrap().offset;
        let wire_with = |padding| {
            let blocks = data.chunks(format.block_size).enumerate();
            Vec::from_iter(blocks.flat_map(|(index, data)| {
                let mut block = data.to_vec();
                block.resize(at, padding);
                let tuple = scheme.generate(index, support::guard(scheme.width, &block));
                block.extend(&scheme.width.store(tuple)[..scheme.width.size()]);
                block.resize(format.stride(), padding);
                block
            }))
        };
        assert_eq!(
            case.gather(&mut case.data(), Tuples::Absent),
            (wire_with(0), None)
        );

        // Another host may have stored something in the rest, and a program may want that.
        let (mut wire, mut copy) = (wire_with(0xc3), vec![0; case.layout.wire_len()]);
        let (Buffers([read, _]), damage) = case.scatter(&mut wire, None);
        assert_eq!((read, damage), (case.data(), None));
        let memory = Memory {
            data: Cursor::new(&mut copy),
            tuples: Tuples::Inline,
        };
        case.converter(&mut wire)
            .scatter(case.layout.blocks, memory)
            .unwrap();
        assert_eq!(case.gather(&mut copy, Tuples::Inline), (wire.clone(), None));

        wire[at - 1] ^= 1;
        assert_eq!(
            case.scatter(&mut wire, None).1.map(|damage| damage.block),
            Some(0)
        );
    });
}

#[test]
fn metadata_without_pi_is_written_as_ones_and_dropped_when_read() {
    seeded::check(any_format(), |mut case| {
        case.layout.wire.pi = None;
        let (format, data) = (case.layout.wire, case.data());
        let padded = |byte| {
            let blocks = data.chunks(format.block_size);
            Vec::from_iter(
                blocks.flat_map(|block| [block, &vec![byte; format.metadata_size]].concat()),
            )
        };
        assert_eq!(
            case.gather(&mut case.data(), Tuples::Absent),
            (padded(0xff), None)
        );
        let mut wire = padded(9);
        let (Buffers([read, _]), damage) = case.scatter(&mut wire, None);
        assert_eq!((read, damage), (case.data(), None));

        case.layout
            .await_peer(Cursor::in_pieces(&mut wire, case.page))
            .unwrap();
        assert!(wire.iter().all(|&byte| byte == 0));
    });
}

#[test]
fn data_that_has_changed_since_its_tuples_were_made_gets_new_ones() {
    seeded::check(
        (cases(&[512, 4096], Width::Guard16), any::<bool>()),
        |(case, changes)| {
            let (mut wire, _) = case.gather(&mut case.data(), Tuples::Absent);
            let (Buffers([mut data, mut tuples]), _) = case.scatter(&mut wire, None);
            data[case.seed as usize % case.layout.data_len()] ^= u8::from(changes);
            let (fresh, _) = case.gather(&mut data, Tuples::Absent);

            let mut converter = case.converter(&mut wire);
            let (data, tuples) = (
                Cursor::new(&mut data),
                Tuples::Replaced(Cursor::new(&mut tuples)),
            );
            converter
                .gather(case.layout.blocks, Memory { data, tuples })
                .unwrap();
            assert_eq!(converter.findings().has_changed, changes);
            assert_eq!(wire, fresh);
        },
    );
}

/// The pages held the very blocks that are being read, and the command may ask for no check.
#[test]
fn a_read_that_the_target_cuts_short_fails_where_it_stopped() {
    seeded::check(any_format(), |case| {
        let (mut good, _) = case.gather(&mut case.data(), Tuples::Absent);
        assert!(!case
            .layout
            .is_cut_short(Cursor::in_pieces(&mut good, case.page)));
        let mut wire = good.clone();
        case.layout
            .await_peer(Cursor::in_pieces(&mut wire, case.page))
            .unwrap();
        let written = case.seed as usize % case.layout.blocks;
        let len = written * case.layout.wire.stride();
        wire[..len].copy_from_slice(&good[..len]);

        assert!(case
            .layout
            .is_cut_short(Cursor::in_pieces(&mut wire, case.page)));
        let found = case.converter(&mut wire).inspect().unwrap();
        assert_eq!(
            (found.damage.map(|damage| damage.block), found.is_unfilled),
            (Some(written), true)
        );
    });
}

/// The test cases for the 64-bit guard in the NVM Command Set Specification, for 4 KiB.
#[test]
fn wide_guards_are_the_specifications() {
    let command = Command {
        last_block: 0,
        control: 0,
        ref_tag: 0x0102_0304_0506,
        app_tag: 0xabcd,
        app_tag_mask: 0,
    };
    let layout = command.layout(Format::with_tuple(4096, PiType::Type1, Width::Guard64));
    let case = Case {
        layout,
        page: 1000,
        seed: 0,
        flips: Vec::new(),
    };
    for (step, first, guard) in [
        (0u8, 0u8, 0x6482_d367_eb22_b64eu64),
        (0, 0xff, 0xc0dd_ba73_02ec_a3ac),
        (1, 0, 0x3e72_9f5f_6750_449c),
        (0xff, 0xff, 0x9a2d_f64b_8e9e_517e),
    ] {
        let mut data: Vec<u8> = (0..4096)
            .map(|n| first.wrapping_add(step.wrapping_mul(n as u8)))
            .collect();
        let (wire, _) = case.gather(&mut data, Tuples::Absent);
        assert_eq!(
            wire[4096..],
            [guard.to_be_bytes(), [0xab, 0xcd, 1, 2, 3, 4, 5, 6]].concat()
        );
    }
}
