// SPDX-License-Identifier: GPL-2.0

//! Reads a range of one disk's blocks, with several commands in flight and no faster than `--rate`.

use super::disk::{Disk, ReadFailure};
use super::{bad_block::BadBlock, examine::Examiner};
use super::{blocks::BlockBuffer, interrupt::is_interrupted};
use anyhow::{anyhow, Result};
use std::sync::mpsc::{sync_channel, SyncSender};
use std::time::{Duration, Instant};
use std::{ops::Range, thread};

/// The reads that are in flight at once.
const DEPTH: usize = 8;

/// Reads `range` with [`DEPTH`] threads, which take the commands in turn.
pub struct RangeReader<'a> {
    disk: &'a Disk,
    range: Range<u64>,
    /// The number of blocks in a command.
    step: u64,
    seconds_per_block: f64,
    start: Instant,
}

impl<'a> RangeReader<'a> {
    /// Prepares to read the blocks `range` of `disk`, at no more than `rate` bytes a second.
    pub fn new(disk: &'a Disk, range: Range<u64>, rate: Option<u64>) -> Self {
        // A command has at most a tenth of a second's worth of blocks, so that a slow scrub does
        // not come in bursts.
        let gentle = rate.map_or(u64::MAX, |rate| rate / disk.block_bytes / 10);
        Self {
            disk,
            range,
            step: disk.max_blocks.min(gentle).max(1),
            seconds_per_block: rate.map_or(0.0, |rate| disk.block_bytes as f64 / rate as f64),
            start: Instant::now(),
        }
    }

    fn commands(&self) -> impl Iterator<Item = Range<u64>> + '_ {
        let starts = self.range.clone().step_by(self.step as usize);
        starts.map(|start| start..self.range.end.min(start + self.step))
    }

    /// Sends every [`DEPTH`]th command, from number `first` on, until nobody wants the results.
    fn read(&self, first: usize, results: SyncSender<Result<Option<ReadFailure>>>) {
        let mut blocks = BlockBuffer::new(self.disk.layout, 0..self.step);
        for range in self.commands().skip(first).step_by(DEPTH) {
            let due = (range.end - self.range.start) as f64 * self.seconds_per_block;
            while !is_interrupted() && self.start.elapsed().as_secs_f64() < due {
                thread::sleep(Duration::from_millis(10));
            }
            blocks.range = range;
            if is_interrupted() {
                return;
            }
            // An error ends the scrub of this range. A further read would only wait for a lost path
            // once more.
            let result = self.disk.read(&mut blocks);
            let has_failed = result.is_err();
            if results.send(result).is_err() || has_failed {
                return;
            }
        }
    }

    /// Reads the whole range. For each command, in order, `advance` is given the blocks that were
    /// read and the bad blocks that `examiner` has found among them.
    pub fn run(
        &self,
        examiner: &Examiner<'_>,
        mut advance: impl FnMut(Range<u64>, Vec<BadBlock>) -> Result<()>,
    ) -> Result<()> {
        thread::scope(|scope| {
            let readers = Vec::from_iter((0..DEPTH).map(|first| {
                let (sender, receiver) = sync_channel(1);
                scope.spawn(move || self.read(first, sender));
                receiver
            }));
            for (range, reader) in self.commands().zip(readers.iter().cycle()) {
                let result = reader.recv().ok().filter(|_| !is_interrupted());
                let found = match result.ok_or(anyhow!("interrupted"))?? {
                    Some(failure) => examiner.examine(range.clone(), failure)?,
                    None => Vec::new(),
                };
                advance(range, found)?;
            }
            Ok(())
        })
    }
}
