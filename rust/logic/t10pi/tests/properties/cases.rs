// SPDX-License-Identifier: GPL-2.0

//! Random regions and packet schedules, and the means to run a `Stream` over them.

use crate::{
    buffers::Buffers,
    model::{interleave, tuple, Block},
    seeded::rng,
};
use proptest::{collection::vec, option, prelude::*};
use std::{ops::Range, sync::LazyLock};
use t10pi::*;

/// The CRC that the crate under test is given, by long division.
pub struct BitwiseCrc;

fn divide(crc: u16, bits: u32) -> u16 {
    (0..bits).fold(crc, |crc, _| (crc << 1) ^ ((crc >> 15) * 0x8bb7))
}

impl Crc16 for BitwiseCrc {
    fn update(crc: u16, bytes: &[u8]) -> u16 {
        // The remainder of each 16-bit word is worked out once.
        static REMAINDERS: LazyLock<Vec<u16>> =
            LazyLock::new(|| (0..=u16::MAX).map(|word| divide(word, 16)).collect());
        let table = &**REMAINDERS;
        bytes.chunks(2).fold(crc, |crc, chunk| match *chunk {
            [high, low] => table[usize::from(crc ^ u16::from_be_bytes([high, low]))],
            _ => divide(crc ^ (u16::from(chunk[0]) << 8), 8),
        })
    }
}

pub const TYPE_1: Domain = Domain {
    interval: 512,
    guard: GuardKind::Crc,
    app_tag: 0x1234,
    app_tag_mask: 0xffff,
    ref_tag: u32::MAX - 1,
    ref_increment: true,
    escape: Escape::AppTag,
};

#[derive(Clone, Copy, Debug)]
pub enum Damage {
    None,
    Bit(usize),
    TupleBit(usize),
    /// A wrong guard, with all ones in this many bytes of the tags.
    Escaped(usize),
}

#[derive(Clone, Debug)]
pub struct Case {
    pub config: Config,
    pub interval: usize,
    pub interleaved: bool,
    pub seed: u64,
    /// Each block has one entry.
    pub damage: Vec<Damage>,
}

impl Case {
    /// Good blocks that pass through `domain` on both sides, with every check on.
    pub fn clean(domain: Domain, blocks: usize) -> Self {
        Self {
            config: Config {
                memory: Some(domain),
                wire: Some(domain),
                check_mask: 0xff,
            },
            interval: domain.interval,
            interleaved: false,
            seed: 1,
            damage: vec![Damage::None; blocks],
        }
    }

    /// The blocks as they enter from the side with `domain`.
    pub fn input(&self, domain: Option<Domain>) -> Vec<Block> {
        let mut rng = rng(self.seed);
        let make = |(index, damage): (usize, &Damage)| {
            let mut data = vec![0; self.interval];
            if rng.next_u32() % 8 != 0 {
                rng.fill_bytes(&mut data);
            }
            let Some(domain) = domain else {
                return Block {
                    data,
                    tuple: Vec::new(),
                };
            };
            let mut block = Block {
                tuple: tuple(&domain, index, &data),
                data,
            };
            match *damage {
                Damage::None => {}
                Damage::Bit(bit) => block.flip(bit % (8 * self.interval)),
                Damage::TupleBit(bit) => block.flip(8 * self.interval + bit),
                Damage::Escaped(bytes) => {
                    block.flip(0);
                    block.tuple[2..][..bytes].fill(0xff);
                }
            }
            block
        };
        self.damage.iter().enumerate().map(make).collect()
    }

    pub fn store(&self, blocks: &[Block]) -> Buffers {
        if self.interleaved {
            return Buffers([interleave(blocks), Vec::new()]);
        }
        let data: Vec<_> = blocks.iter().map(|block| &block.data[..]).collect();
        let tuples: Vec<_> = blocks.iter().map(|block| &block.tuple[..]).collect();
        Buffers([data.concat(), tuples.concat()])
    }

    pub fn blank(&self) -> Buffers {
        let block = Block {
            data: vec![0xee; self.interval],
            tuple: vec![0xee; if self.config.memory.is_some() { 8 } else { 0 }],
        };
        self.store(&vec![block; self.damage.len()])
    }

    pub fn stream(&self) -> Stream<BitwiseCrc> {
        let Buffers([data, meta]) = self.blank();
        Stream::new(Region::new(self.config, data.len(), meta.len()).unwrap())
    }

    pub fn send(&self, input: &[Block], schedule: &Schedule) -> (Vec<u8>, Option<Fault>) {
        let (mut stream, memory) = (self.stream(), self.store(input));
        let mut wire = Vec::new();
        for range in schedule.with_replays(stream.region().wire_len()) {
            let mut packet = vec![0; range.len()];
            stream.send(&memory, range.start, &mut packet).unwrap();
            if range.start == wire.len() {
                wire.extend(packet);
            } else {
                assert_eq!(
                    packet, wire[range],
                    "a packet changed when it was sent again"
                );
            }
        }
        (wire, stream.take_fault())
    }

    pub fn receive(&self, input: &[Block], schedule: &Schedule) -> (Buffers, Option<Fault>) {
        let (mut stream, mut memory, wire) = (self.stream(), self.blank(), interleave(input));
        for range in schedule.with_replays(wire.len()) {
            stream
                .receive(&mut memory, range.start, &wire[range])
                .unwrap();
        }
        (memory, stream.take_fault())
    }
}

fn domain(interval: usize) -> impl Strategy<Value = Domain> {
    // Few values, so that the two domains often agree.
    (
        prop_oneof![Just(GuardKind::Crc), Just(GuardKind::IpChecksum)],
        prop_oneof![3 => Just(0x1234), 1 => any::<u16>()],
        prop_oneof![Just(0xffff), any::<u16>()],
        prop_oneof![3 => Just(u32::MAX - 2), 1 => any::<u32>()],
        any::<bool>(),
        prop_oneof![
            Just(Escape::Never),
            Just(Escape::AppTag),
            Just(Escape::BothTags)
        ],
    )
        .prop_map(
            move |(guard, app_tag, app_tag_mask, ref_tag, ref_increment, escape)| Domain {
                interval,
                guard,
                app_tag,
                app_tag_mask,
                ref_tag,
                ref_increment,
                escape,
            },
        )
}

pub fn case() -> impl Strategy<Value = Case> {
    prop_oneof![3 => Just(512), 1 => Just(4096)].prop_flat_map(|interval| {
        let side = || option::weighted(0.75, domain(interval));
        let mask = prop_oneof![Just(0xff), any::<u8>()];
        let damage = prop_oneof![
            6 => Just(Damage::None),
            1 => any::<usize>().prop_map(Damage::Bit),
            2 => (0..64usize).prop_map(Damage::TupleBit),
            1 => (1..=6usize).prop_map(Damage::Escaped),
        ];
        (
            side(),
            side(),
            mask,
            any::<bool>(),
            any::<u64>(),
            vec(damage, 1..8),
        )
            .prop_map(
                move |(memory, wire, check_mask, interleaved, seed, damage)| Case {
                    config: Config {
                        memory,
                        wire,
                        check_mask,
                    },
                    interval,
                    interleaved,
                    seed,
                    damage,
                },
            )
    })
}

/// How the wire's bytes are cut into packets, and what is sent again after each. Both lists repeat.
#[derive(Clone, Debug)]
pub struct Schedule {
    sizes: Vec<usize>,
    /// How far back to start again, and for how many bytes.
    replays: Vec<Option<(usize, usize)>>,
}

impl Schedule {
    pub fn packets_of(size: usize) -> Self {
        Self {
            sizes: vec![size],
            replays: vec![None],
        }
    }

    pub fn in_order(&self, len: usize) -> impl Iterator<Item = Range<usize>> + '_ {
        self.sizes.iter().cycle().scan(0, move |end, size| {
            let start = std::mem::replace(end, len.min(*end + size));
            (start < len).then_some(start..*end)
        })
    }

    fn with_replays(&self, len: usize) -> impl Iterator<Item = Range<usize>> + '_ {
        let packets = self.in_order(len).zip(self.replays.iter().cycle());
        packets.flat_map(|(packet, replay)| {
            let again = replay.map(|(back, size)| {
                let start = packet.end.saturating_sub(back);
                start..packet.end.min(start + size)
            });
            std::iter::once(packet).chain(again)
        })
    }
}

pub fn schedule() -> impl Strategy<Value = Schedule> {
    // Sizes near a block's make cuts fall inside tuples.
    let size = || prop_oneof![1..10usize, 505..530usize, 4090..4110usize, 1..9000usize];
    (vec(size(), 1..6), vec(option::of((size(), size())), 1..6))
        .prop_map(|(sizes, replays)| Schedule { sizes, replays })
}
