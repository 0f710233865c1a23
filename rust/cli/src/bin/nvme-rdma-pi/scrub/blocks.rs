// SPDX-License-Identifier: GPL-2.0

//! Consecutive blocks in memory, with all of their metadata, and the checks of their tuples.

use crate::device::PAGE;
use crc_copy::{Cursor, Guard, Variant};
use pi_engine::{Command, StockTag};
use std::ops::Range;
use t10pi::{Format, Mismatch, Pi, PiType, WideTuple, Width};

/// The guard of a block, which covers its `data` and then the metadata `before` its tuple.
fn guard_of(width: Width, data: &mut [u8], before: &[u8]) -> u64 {
    let kind = match width {
        Width::Guard16 => Guard::Crc16,
        Width::Guard64 => Guard::Crc64,
    };
    let (len, mut guards) = (data.len(), [0]);
    // With no destination, `Variant::copy` only computes the guard. In user space it is much
    // faster than `Guard::extend`, which is left with the few bytes of metadata.
    let mut source = crc_copy::Blocks::new(Cursor::new(data), 0);
    Variant::best()
        .copy(kind, len, &mut source, None, &mut guards)
        .expect("the cursor holds one whole block");
    kind.extend(guards[0], len, before)
}

/// How a disk's blocks lie in memory.
#[derive(Clone, Copy)]
pub struct BufferLayout {
    pub format: Format,
    pub pi: Pi,
    /// Whether the metadata has a buffer of its own. If not, each block is followed by its
    /// metadata.
    pub is_apart: bool,
}

impl BufferLayout {
    /// The read or write command for `blocks`. If `is_checked`, the command asks for checks of the
    /// guard and, unless the format is Type 3, of the reference tag.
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

/// The memory for the blocks `range` of a disk, with their metadata.
pub struct BlockBuffer {
    layout: BufferLayout,
    pub range: Range<u64>,
    /// The blocks start at the first address in `memory` that is aligned to [`PAGE`].
    memory: Vec<u8>,
}

impl BlockBuffer {
    pub fn new(layout: BufferLayout, range: Range<u64>) -> Self {
        let len = (range.end - range.start) as usize * layout.format.stride();
        Self {
            layout,
            range,
            memory: vec![0; PAGE + len],
        }
    }

    /// The data buffer and the metadata buffer for the blocks `part`, which lie within `range`. The
    /// second is empty unless the metadata is apart.
    pub fn buffers(&mut self, part: &Range<u64>) -> (&mut [u8], &mut [u8]) {
        let format = self.layout.format;
        let (data, apart) = match self.layout.is_apart {
            true => (format.block_size, format.metadata_size),
            false => (format.stride(), 0),
        };
        let [from, to, all] =
            [part.start, part.end, self.range.end].map(|block| (block - self.range.start) as usize);
        let start = self.memory.as_ptr().align_offset(PAGE);
        let (first, second) = self.memory[start..].split_at_mut(all * data);
        let first = &mut first[from * data..to * data];
        (first, &mut second[from * apart..to * apart])
    }

    /// The data and the metadata of the block with the number `block`.
    pub fn block(&mut self, block: u64) -> (&mut [u8], &mut [u8]) {
        let size = self.layout.format.block_size;
        match self.buffers(&(block..block + 1)) {
            (both, []) => both.split_at_mut(size),
            apart => apart,
        }
    }

    /// Returns the tuple that `block` should have, the tuple that it has, and the bytes of its
    /// metadata that hold the tuple.
    fn tuples(&mut self, block: u64) -> (WideTuple, WideTuple, &mut [u8]) {
        let (layout, Pi { width, offset, .. }) = (self.layout, self.layout.pi);
        let (data, metadata) = self.block(block);
        let (before, rest) = metadata.split_at_mut(offset);
        let guard = guard_of(width, data, before);
        let (place, mut bytes) = (&mut rest[..width.size()], [0; Width::MAX_SIZE]);
        bytes[..width.size()].copy_from_slice(place);
        let actual = width.load(bytes);
        let mut right = WideTuple { guard, ..actual };
        if layout.pi.pi_type != PiType::Type3 {
            right.ref_tag = block & width.ref_tag_mask();
        }
        (right, actual, place)
    }

    /// Checks the tuple of `block` in this program, as a checked read would. Returns any mismatch.
    pub fn check(&mut self, block: u64) -> Option<Mismatch<u64>> {
        let command = self.layout.command(&(block..block + 1), true);
        let scheme = command.layout(self.layout.format).scheme;
        let (expected, actual, _) = self.tuples(block);
        scheme.check(expected, actual)
    }

    /// Tells whether `block`, which has failed its check with `mismatch`, has one of the wrong
    /// reference tags that the stock drivers store.
    pub fn stock_tag(&mut self, block: u64, mismatch: Mismatch<u64>) -> Option<StockTag> {
        let (BufferLayout { format, pi, .. }, (_, actual, _)) = (self.layout, self.tuples(block));
        StockTag::of(mismatch, actual, format.block_size, pi.width)
    }

    /// Gives `block`, in memory, the guard and the reference tag that fit it. The data, the
    /// application tag and any other metadata stay as they are.
    pub fn restamp(&mut self, block: u64) {
        let width = self.layout.pi.width;
        let (right, _, place) = self.tuples(block);
        place.copy_from_slice(&width.store(right)[..width.size()]);
    }
}
