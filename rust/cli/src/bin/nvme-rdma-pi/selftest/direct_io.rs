// SPDX-License-Identifier: GPL-2.0

//! Direct I/O from memory at a chosen alignment, with data that is never the same twice.

use crate::device::PAGE;
use anyhow::{bail, Context, Result};
use std::hash::{BuildHasher, RandomState};
use std::{fs::File, os::unix::fs::FileExt};

/// A number that differs from call to call, and from run to run.
pub fn random() -> u64 {
    RandomState::new().hash_one(())
}

/// Bytes that no earlier write, of this run or another, can have left on the disk.
pub fn fresh_data(len: usize) -> Vec<u8> {
    let (seed, step) = (random(), random() | 1);
    let words = (0..len as u64 / 8).map(|index| index.wrapping_mul(step).wrapping_add(seed));
    words.flat_map(u64::to_le_bytes).collect()
}

/// Calls `access` with `len` bytes of memory that start `skew` bytes into a page.
pub fn with_buffer<T>(len: usize, skew: usize, access: impl FnOnce(&mut [u8]) -> T) -> T {
    let mut memory = vec![0; PAGE + skew + len];
    let start = memory.as_ptr().align_offset(PAGE) + skew;
    access(&mut memory[start..start + len])
}

/// A disk that is open with `O_DIRECT`. In each method, `start` is a byte offset on the disk, and
/// `skew` is how many bytes into a page the memory begins.
pub struct DirectIo {
    pub file: File,
    /// The bytes of data in a block.
    pub size: usize,
}

impl DirectIo {
    fn describe(&self, start: u64, len: usize, skew: usize) -> String {
        let block = start / self.size as u64;
        format!("{len} bytes at block {block}, with memory {skew} bytes into a page")
    }

    pub fn read(&self, start: u64, len: usize, skew: usize) -> Result<Vec<u8>> {
        with_buffer(len, skew, |buffer| {
            self.file.read_exact_at(buffer, start)?;
            anyhow::Ok(buffer.to_vec())
        })
        .with_context(|| format!("cannot read {}", self.describe(start, len, skew)))
    }

    pub fn write(&self, start: u64, data: &[u8], skew: usize) -> Result<()> {
        with_buffer(data.len(), skew, |buffer| {
            buffer.copy_from_slice(data);
            self.file.write_all_at(buffer, start)
        })
        .with_context(|| format!("cannot write {}", self.describe(start, data.len(), skew)))
    }

    /// Fails unless the disk holds `data` at `start`.
    pub fn compare(&self, start: u64, data: &[u8], skew: usize) -> Result<()> {
        let found = self.read(start, data.len(), skew)?;
        if found != data {
            let offset = found.iter().zip(data).take_while(|(a, b)| a == b).count();
            let request = self.describe(start, data.len(), skew);
            bail!("wrong data, with a good status, at byte {offset} of {request}");
        }
        Ok(())
    }
}
