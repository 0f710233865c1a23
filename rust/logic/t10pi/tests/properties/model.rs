// SPDX-License-Identifier: GPL-2.0

//! PI done the obvious way, on whole blocks and bytes, with the `crc` crate's CRC. It shares no
//! logic with the crate under test.

use t10pi::{Config, Domain, Escape, Fault, Field, GuardKind, Mismatch};

#[derive(Clone, Debug)]
pub struct Block {
    pub data: Vec<u8>,
    /// Empty on a side that has no PI.
    pub tuple: Vec<u8>,
}

impl Block {
    /// Flips a bit of the data or, past its end, of the tuple.
    pub fn flip(&mut self, bit: usize) {
        let mut bytes = self.data.iter_mut().chain(&mut self.tuple);
        *bytes.nth(bit / 8).unwrap() ^= 1 << (bit % 8);
    }
}

pub fn guard(kind: GuardKind, data: &[u8]) -> u16 {
    match kind {
        GuardKind::Crc => crc::Crc::<u16>::new(&crc::CRC_16_T10_DIF).checksum(data),
        GuardKind::IpChecksum => {
            let mut sum: u32 = data.chunks(2).map(number).sum();
            while sum > 0xffff {
                sum = (sum & 0xffff) + (sum >> 16);
            }
            !sum as u16
        }
    }
}

fn number(bytes: &[u8]) -> u32 {
    bytes.iter().fold(0, |n, &byte| (n << 8) | u32::from(byte))
}

pub fn tuple(domain: &Domain, index: usize, data: &[u8]) -> Vec<u8> {
    let reference = u64::from(domain.ref_tag) + index as u64 * u64::from(domain.ref_increment);
    [
        &guard(domain.guard, data).to_be_bytes()[..],
        &domain.app_tag.to_be_bytes(),
        &reference.to_be_bytes()[4..],
    ]
    .concat()
}

fn first_mismatch(domain: &Domain, index: usize, block: &Block, mask: u8) -> Option<Mismatch> {
    let escape = match domain.escape {
        Escape::Never => None,
        Escape::AppTag => Some(&block.tuple[2..4]),
        Escape::BothTags => Some(&block.tuple[2..8]),
    };
    if escape.is_some_and(|bytes| bytes.iter().all(|&byte| byte == 0xff)) {
        return None;
    }
    let good = tuple(domain, index, &block.data);
    let [high, low] = domain.app_tag_mask.to_be_bytes();
    let bits = [0xff, 0xff, high, low, 0xff, 0xff, 0xff, 0xff];
    let differs = |i: usize| mask & (0x80 >> i) != 0 && (good[i] ^ block.tuple[i]) & bits[i] != 0;
    [
        (Field::Guard, 0..2),
        (Field::RefTag, 4..8),
        (Field::AppTag, 2..4),
    ]
    .into_iter()
    .find(|(_, bytes)| bytes.clone().any(differs))
    .map(|(field, bytes)| Mismatch {
        field,
        expected: number(&good[bytes.clone()]),
        actual: number(&block.tuple[bytes]),
    })
}

/// What comes out when `input` goes from one domain to the other, and its first fault.
pub fn convert(
    input: &[Block],
    from: Option<Domain>,
    to: Option<Domain>,
    config: &Config,
) -> (Vec<Block>, Option<Fault>) {
    let mut output = input.to_vec();
    let mut faults = Vec::new();
    for (index, (old, new)) in input.iter().zip(&mut output).enumerate() {
        let mismatch = from.and_then(|from| first_mismatch(&from, index, old, config.check_mask));
        faults.extend(mismatch.map(|mismatch| Fault {
            block: index,
            mismatch,
        }));

        new.tuple = to.map_or(Vec::new(), |to| tuple(&to, index, &old.data));
        let Some((from, to)) = from.zip(to) else {
            continue;
        };
        for (agree, bytes) in [
            (from.guard == to.guard, 0..2),
            (from.app_tag == to.app_tag, 2..4),
            (
                from.ref_tag == to.ref_tag && from.ref_increment == to.ref_increment,
                4..8,
            ),
        ] {
            if agree {
                new.tuple[bytes.clone()].copy_from_slice(&old.tuple[bytes]);
            }
        }
    }
    (output, faults.first().copied())
}

pub fn interleave(blocks: &[Block]) -> Vec<u8> {
    blocks
        .iter()
        .flat_map(|block| [&block.data[..], &block.tuple])
        .collect::<Vec<_>>()
        .concat()
}
