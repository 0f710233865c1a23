// SPDX-License-Identifier: GPL-2.0

//! Consecutive blocks in memory, with all of their metadata, and the checks of their tuples.

use crate::device::PAGE;
use crc::{Algorithm, Crc, Table, CRC_16_T10_DIF};
use pi_engine::{Command, StockTag};
use std::ops::Range;
use t10pi::{Format, Mismatch, Pi, PiType, WideTuple, Width};

static CRC16: Crc<u16, Table<16>> = Crc::<u16, Table<16>>::new(&CRC_16_T10_DIF);
static CRC64: Crc<u64, Table<16>> = Crc::<u64, Table<16>>::new(&Algorithm {
    width: 64,
    poly: 0xad93_d235_94c9_3659,
    init: u64::MAX,
    refin: true,
    refout: true,
    xorout: u64::MAX,
    check: 0xae8b_1486_0a79_9888,
    residue: 0xf310_303b_2b6f_6e42,
});

/// How a disk's blocks lie in memory.
#[derive(Clone, Copy)]
pub struct Shape {
    pub format: Format,
    pub pi: Pi,
    /// Whether the metadata has a buffer of its own. If not, it follows each block.
    pub is_apart: bool,
}

impl Shape {
    /// The command for those blocks, with every check or with none.
    pub fn command(&self, blocks: &Range<u64>, is_checked: bool) -> Command {
        let has_ref_tags = self.pi.pi_type != PiType::Type3;
        let checks = Command::CHECK_GUARD | (u16::from(has_ref_tags) * Command::CHECK_REF_TAG);
        Command {
            last_block: (blocks.end - blocks.start - 1) as u16,
            control: u16::from(is_checked) * checks,
            ref_tag: u64::from(has_ref_tags) * (blocks.start & self.pi.width.ref_tag_mask()),
            ..Command::default()
        }
    }
}

pub struct Blocks {
    shape: Shape,
    pub range: Range<u64>,
    /// They start at its first page.
    memory: Vec<u8>,
}

impl Blocks {
    pub fn new(shape: Shape, range: Range<u64>) -> Self {
        let len = (range.end - range.start) as usize * shape.format.stride();
        Self {
            shape,
            range,
            memory: vec![0; PAGE + len],
        }
    }

    /// The two buffers of a command for some of them.
    pub fn buffers(&mut self, part: &Range<u64>) -> (&mut [u8], &mut [u8]) {
        let format = self.shape.format;
        let (data, apart) = match self.shape.is_apart {
            true => (format.block_size, format.metadata_size),
            false => (format.stride(), 0),
        };
        let [from, to, all] =
            [part.start, part.end, self.range.end].map(|it| (it - self.range.start) as usize);
        let start = self.memory.as_ptr().align_offset(PAGE);
        let (first, second) = self.memory[start..].split_at_mut(all * data);
        let first = &mut first[from * data..to * data];
        (first, &mut second[from * apart..to * apart])
    }

    /// The data and the metadata of one of them.
    pub fn block(&mut self, block: u64) -> (&mut [u8], &mut [u8]) {
        let size = self.shape.format.block_size;
        match self.buffers(&(block..block + 1)) {
            (both, []) => both.split_at_mut(size),
            apart => apart,
        }
    }

    /// The tuple that a block should have, the one that it has, and the place of that.
    fn tuples(&mut self, block: u64) -> (WideTuple, WideTuple, &mut [u8]) {
        let (shape, Pi { width, offset, .. }) = (self.shape, self.shape.pi);
        let (data, metadata) = self.block(block);
        let (before, rest) = metadata.split_at_mut(offset);
        let (mut narrow, mut wide) = (CRC16.digest(), CRC64.digest());
        for bytes in [&*data, before] {
            match width {
                Width::Guard16 => narrow.update(bytes),
                Width::Guard64 => wide.update(bytes),
            }
        }
        let guard = match width {
            Width::Guard16 => narrow.finalize().into(),
            Width::Guard64 => wide.finalize(),
        };
        let (place, mut bytes) = (&mut rest[..width.size()], [0; Width::MAX_SIZE]);
        bytes[..width.size()].copy_from_slice(place);
        let actual = width.load(bytes);
        let mut right = WideTuple { guard, ..actual };
        if shape.pi.pi_type != PiType::Type3 {
            right.ref_tag = block & width.ref_tag_mask();
        }
        (right, actual, place)
    }

    pub fn check(&mut self, block: u64) -> Option<Mismatch<u64>> {
        let command = self.shape.command(&(block..block + 1), true);
        let scheme = command.layout(self.shape.format).scheme;
        let (expected, actual, _) = self.tuples(block);
        scheme.check(expected, actual)
    }

    /// Which tag of the stock drivers' a block that has failed with `mismatch` may have.
    pub fn stock_tag(&mut self, block: u64, mismatch: Mismatch<u64>) -> Option<StockTag> {
        let (Shape { format, pi, .. }, (_, actual, _)) = (self.shape, self.tuples(block));
        StockTag::of(mismatch, actual, format.block_size, pi.width)
    }

    /// Gives a block the guard and the reference tag that fit it. All else stays.
    pub fn restamp(&mut self, block: u64) {
        let width = self.shape.pi.width;
        let (right, _, place) = self.tuples(block);
        place.copy_from_slice(&width.store(right)[..width.size()]);
    }
}
