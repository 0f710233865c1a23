// SPDX-License-Identifier: GPL-2.0

//! The tuples that the driver keeps beside an offloaded request, against `rxe_pi`'s integrity MR.

#[path = "../../t10pi/tests/properties/buffers.rs"]
mod buffers;
#[path = "../../../testing/seeded.rs"]
mod seeded;
#[allow(dead_code)]
mod support;

use buffers::Buffers;
use pi_engine::*;
use proptest::{prelude::*, sample::select};
use support::TableCrc;
use t10pi::{Config, Domain, Escape, Format, GuardKind, PiType, Region, Stream, Width};

fn adapter(layout: Layout, in_memory: GuardKind) -> Stream<TableCrc> {
    let domain = |guard| Domain {
        interval: layout.wire.block_size,
        guard,
        app_tag: layout.scheme.app_tag,
        app_tag_mask: 0,
        ref_tag: layout.scheme.ref_tag as u32,
        ref_increment: true,
        escape: Escape::AppTag,
    };
    let config = Config {
        memory: Some(domain(in_memory)),
        wire: Some(domain(GuardKind::Crc)),
        check_mask: 0xcf,
    };
    Stream::new(Region::new(config, layout.data_len(), layout.tuples_len()).unwrap())
}

#[test]
fn a_change_in_memory_is_found_by_the_host_and_never_by_the_target() {
    seeded::check(
        (
            select(&[512, 4096][..]),
            0..9u16,
            any::<u32>(),
            any::<u64>(),
            any::<usize>(),
        ),
        |(size, last_block, ref_tag, seed, at)| {
            let control = Command::CHECK_GUARD | Command::CHECK_REF_TAG;
            let command = Command {
                last_block,
                control,
                ref_tag: ref_tag.into(),
                app_tag: MARK,
                app_tag_mask: 0,
            };
            let layout = command.layout(Format::with_tuple(size, PiType::Type1, Width::Guard16));
            let (mut data, mut tuples) = (vec![0; layout.data_len()], vec![0; layout.tuples_len()]);
            let (at, mut wire) = (at % data.len(), vec![0; layout.wire_len()]);
            seeded::rng(seed).fill_bytes(&mut data);
            InPlace::new(layout)
                .stamp(
                    InPlace::WRITE_GUARD,
                    layout.blocks,
                    Cursor::new(&mut data),
                    &mut Cursor::new(&mut tuples),
                )
                .unwrap();

            for changed in [None, Some(at / size)] {
                data[at] ^= u8::from(changed.is_some());
                let mut writer = adapter(layout, InPlace::WRITE_GUARD);
                writer
                    .send(&Buffers([data.clone(), tuples.clone()]), 0, &mut wire)
                    .unwrap();
                assert_eq!(writer.take_fault().map(|fault| fault.block), changed);
                assert_eq!(
                    Converter::new(layout, Cursor::in_pieces(&mut wire, 4096))
                        .inspect()
                        .unwrap()
                        .damage,
                    None
                );
            }

            let verify = |Buffers([data, tuples]): &mut Buffers| {
                let mut walk = InPlace::new(layout);
                walk.verify(layout.blocks, Cursor::new(data), &mut Cursor::new(tuples))
                    .unwrap();
                walk.findings()
                    .damage
                    .map(|damage| (damage.block, walk.findings().is_unfilled))
            };
            let mut memory = Buffers([data, tuples]);
            InPlace::new(layout)
                .await_peer(Cursor::new(&mut memory.0[1]))
                .unwrap();
            assert_eq!(verify(&mut memory), Some((0, true)));
            adapter(layout, GuardKind::Crc)
                .receive(&mut memory, 0, &wire)
                .unwrap();
            assert_eq!(verify(&mut memory), None);
            memory.0[0][at] ^= 1;
            assert_eq!(verify(&mut memory), Some((at / size, false)));
        },
    );
}
