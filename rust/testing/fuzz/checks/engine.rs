// SPDX-License-Identifier: GPL-2.0

//! Runs `t10pi::Stream`, the core of Soft-RoCE's offload, with arbitrary attributes, sizes, offsets
//! and lengths.

use crate::buffers::Buffers;
use t10pi::{AccessError, Config, Crc16, Domain, Escape, GuardKind, Region, Stream};

/// A source of choices, which reads the fuzzer's bytes and then zeros.
struct Choices<'a>(std::slice::Iter<'a, u8>);

impl Choices<'_> {
    fn number(&mut self, bytes: usize) -> usize {
        (0..bytes).fold(0, |n, _| {
            (n << 8) | usize::from(*self.0.next().unwrap_or(&0))
        })
    }

    fn pick<T: Copy, const N: usize>(&mut self, options: [T; N]) -> T {
        options[self.number(1) % N]
    }

    /// Returns `usual`, but occasionally any number that fits in `bytes` bytes.
    fn mostly(&mut self, usual: usize, bytes: usize) -> usize {
        match self.number(1) {
            250.. => self.number(bytes),
            _ => usual,
        }
    }

    fn domain(&mut self, interval: usize) -> Option<Domain> {
        self.pick([true, true, false]).then(|| Domain {
            interval: self.mostly(interval, 8),
            guard: self.pick([GuardKind::Crc, GuardKind::IpChecksum]),
            app_tag: self.number(2) as u16,
            app_tag_mask: self.number(2) as u16,
            ref_tag: self.number(4) as u32,
            ref_increment: self.pick([false, true]),
            escape: self.pick([Escape::Never, Escape::AppTag, Escape::BothTags]),
        })
    }
}

struct Crc;

impl Crc16 for Crc {
    fn update(crc: u16, bytes: &[u8]) -> u16 {
        static CRC: crc::Crc<u16> = crc::Crc::<u16>::new(&crc::CRC_16_T10_DIF);
        let mut digest = CRC.digest_with_initial(crc);
        digest.update(bytes);
        digest.finalize()
    }
}

/// Checks that nothing panics or reaches outside the region, and that sending any range gives the
/// same bytes as that range has when the whole region is sent.
pub fn engine(bytes: &[u8]) {
    let mut choose = Choices(bytes.iter());
    let (interval, blocks) = (choose.pick([512, 512, 4096]), choose.number(1) % 5);
    let config = Config {
        memory: choose.domain(interval),
        wire: choose.domain(interval),
        check_mask: choose.number(1) as u8,
    };
    let tuples = if config.memory.is_some() {
        8 * blocks
    } else {
        0
    };
    let interleaved = choose.pick([0, tuples]);
    let data_len = choose.mostly(interval * blocks + interleaved, 8);
    let meta_len = choose.mostly(tuples - interleaved, 8);
    let region = Region::new(config, data_len, meta_len);
    let Some(region) = region.ok().filter(|_| data_len.max(meta_len) < 1 << 16) else {
        return;
    };

    let fill = |len| {
        bytes
            .iter()
            .chain(&[0xff])
            .copied()
            .cycle()
            .take(len)
            .collect()
    };
    let memory = Buffers([fill(data_len), fill(meta_len)]);
    let mut wire = vec![0; region.wire_len()];
    Stream::<Crc>::new(region)
        .send(&memory, 0, &mut wire)
        .unwrap();

    let (mut sender, mut receiver) = (Stream::<Crc>::new(region), Stream::<Crc>::new(region));
    let mut received = memory.clone();
    for _ in 0..choose.number(1) % 16 {
        let near = choose.number(2) % (wire.len() + 9);
        let offset = choose.mostly(near, 8);
        let mut packet = vec![0; choose.number(2) % 5000];
        let expected = wire.get(offset..).and_then(|rest| rest.get(..packet.len()));
        let sent = sender.send(&memory, offset, &mut packet);
        assert_eq!(sent.ok().map(|()| &packet[..]), expected);

        let before = expected.is_none().then(|| received.clone());
        let result = receiver.receive(&mut received, offset, &packet);
        assert_eq!(result == Err(AccessError::OutOfRange), expected.is_none());
        assert!(before.is_none_or(|before| before == received));
    }
}
