// SPDX-License-Identifier: GPL-2.0

//! Checks `Stream` against a model that works on whole buffers.

mod buffers;
mod cases;
mod identify;
mod model;
#[path = "../../../../testing/seeded.rs"]
mod seeded;

use cases::*;
use model::*;
use proptest::prelude::*;
use seeded::check;
use t10pi::*;

#[test]
fn guards_have_their_published_values() {
    assert_eq!(BitwiseCrc::update(0, b"123456789"), 0xd0db);
    assert_eq!(guard(GuardKind::Crc, b"123456789"), 0xd0db);
    // The example of RFC 1071, section 3, whose sum is 0xddf2.
    let words = [0x00, 0x01, 0xf2, 0x03, 0xf4, 0xf5, 0xf6, 0xf7];
    assert_eq!(guard(GuardKind::IpChecksum, &words), !0xddf2);
}

#[test]
fn any_split_and_replay_sends_what_the_model_does() {
    check((case(), schedule()), |(case, schedule)| {
        let input = case.input(case.config.memory);
        let (output, fault) = convert(&input, case.config.memory, case.config.wire, &case.config);
        assert_eq!(case.send(&input, &schedule), (interleave(&output), fault));
    });
}

#[test]
fn any_split_and_replay_stores_what_the_model_does() {
    check((case(), schedule()), |(case, schedule)| {
        let input = case.input(case.config.wire);
        let (output, fault) = convert(&input, case.config.wire, case.config.memory, &case.config);
        assert_eq!(
            case.receive(&input, &schedule),
            (case.store(&output), fault)
        );
    });
}

#[test]
fn any_range_is_a_slice_of_the_whole() {
    check((case(), any::<usize>(), any::<usize>()), |(case, a, b)| {
        let input = case.input(case.config.memory);
        let wire =
            interleave(&convert(&input, case.config.memory, case.config.wire, &case.config).0);
        let start = a % wire.len();
        let mut packet = vec![0; b % (wire.len() - start + 1)];
        case.stream()
            .send(&case.store(&input), start, &mut packet)
            .unwrap();
        assert_eq!(packet, wire[start..][..packet.len()]);
    });
}

#[test]
fn a_second_transfer_replaces_the_first() {
    check(
        (case(), schedule(), any::<u64>()),
        |(case, schedule, seed)| {
            let second = Case {
                seed,
                ..case.clone()
            }
            .input(case.config.wire);
            let (mut stream, mut memory) = (case.stream(), case.blank());
            for input in [&case.input(case.config.wire), &second] {
                stream.take_fault();
                let wire = interleave(input);
                for range in schedule.in_order(wire.len()) {
                    stream
                        .receive(&mut memory, range.start, &wire[range])
                        .unwrap();
                }
            }
            let (output, fault) =
                convert(&second, case.config.wire, case.config.memory, &case.config);
            assert_eq!((memory, stream.take_fault()), (case.store(&output), fault));
        },
    );
}

#[test]
fn every_flipped_bit_is_found_in_its_block_and_field() {
    let schedule = Schedule::packets_of(1024);
    for (guard, interval) in [
        (GuardKind::Crc, 512),
        (GuardKind::IpChecksum, 512),
        (GuardKind::Crc, 4096),
    ] {
        let domain = Domain {
            guard,
            interval,
            ..TYPE_1
        };
        let case = Case::clean(domain, if interval == 512 { 3 } else { 1 });
        let good = case.input(Some(domain));
        assert_eq!(case.send(&good, &schedule).1, None);

        for block in 0..good.len() {
            for bit in 0..8 * (interval + 8) {
                let mut bad = good.clone();
                bad[block].flip(bit);
                let field = match (bit / 8).checked_sub(interval) {
                    None | Some(0..=1) => Field::Guard,
                    Some(2..=3) => Field::AppTag,
                    Some(_) => Field::RefTag,
                };
                for fault in [
                    case.send(&bad, &schedule).1,
                    case.receive(&bad, &schedule).1,
                ] {
                    assert_eq!(
                        fault.map(|f| (f.block, f.mismatch.field)),
                        Some((block, field))
                    );
                }
            }
        }
    }
}

#[test]
fn a_range_outside_the_region_touches_nothing() {
    let offset = prop_oneof![0..40_000usize, usize::MAX - 5000..];
    check((case(), offset, 1..5000usize), |(case, offset, len)| {
        let (mut stream, mut memory) = (case.stream(), case.blank());
        let offset = offset.max((stream.region().wire_len() + 1).saturating_sub(len));
        let mut packet = vec![0x5a; len];
        assert_eq!(
            stream.send(&memory, offset, &mut packet),
            Err(AccessError::OutOfRange)
        );
        assert_eq!(
            stream.receive(&mut memory, offset, &packet),
            Err(AccessError::OutOfRange)
        );
        assert_eq!((memory, packet), (case.blank(), vec![0x5a; len]));
    });
}

#[test]
fn half_a_tuple_is_refused_not_skipped() {
    let case = Case::clean(TYPE_1, 2);
    let result = case.stream().receive(&mut case.blank(), 516, &[0; 100]);
    assert_eq!(result, Err(AccessError::PartialTuple));
}

#[test]
fn a_config_must_fit_its_region() {
    let wire_len = |memory: Option<usize>, wire: Option<usize>, data, meta| {
        let domain = |interval| Domain { interval, ..TYPE_1 };
        let config = Config {
            memory: memory.map(domain),
            wire: wire.map(domain),
            check_mask: 0,
        };
        Region::new(config, data, meta).map(|region| region.wire_len())
    };
    assert_eq!(wire_len(Some(512), Some(512), 1024, 16), Ok(1040));
    assert_eq!(wire_len(Some(512), None, 1040, 0), Ok(1024));
    assert_eq!(wire_len(None, Some(4096), 4096, 3), Ok(4104));
    assert_eq!(wire_len(None, None, 77, 0), Ok(77));
    assert_eq!(wire_len(None, None, 0, 0), Ok(0));
    assert_eq!(
        wire_len(Some(512), Some(4096), 4096, 64),
        Err(RegionError::Interval)
    );
    assert_eq!(
        wire_len(None, Some(1024), 1024, 0),
        Err(RegionError::Interval)
    );
    assert_eq!(wire_len(Some(0), None, 1024, 0), Err(RegionError::Interval));
    assert_eq!(
        wire_len(Some(512), Some(512), 1024, 0),
        Err(RegionError::DataLength)
    );
    assert_eq!(
        wire_len(None, Some(512), 513, 0),
        Err(RegionError::DataLength)
    );
    assert_eq!(
        wire_len(None, Some(512), usize::MAX - 511, 0),
        Err(RegionError::DataLength)
    );
    assert_eq!(
        wire_len(Some(512), None, 1024, 8),
        Err(RegionError::MetaLength)
    );
    assert_eq!(
        wire_len(Some(512), None, 1024, 24),
        Err(RegionError::MetaLength)
    );
}
