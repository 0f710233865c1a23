// SPDX-License-Identifier: GPL-2.0

//! Reads a run of one disk's blocks, with several commands in flight and at the pace that is asked
//! for.

use super::disk::{Disk, Verdict};
use super::examine::{Bad, Examiner};
use super::{blocks::Blocks, is_interrupted};
use anyhow::{anyhow, Result};
use std::sync::mpsc::{sync_channel, SyncSender};
use std::time::{Duration, Instant};
use std::{ops::Range, thread};

/// The reads that are in flight at once.
const DEPTH: usize = 8;

pub struct Pass<'a> {
    disk: &'a Disk,
    range: Range<u64>,
    /// The blocks of a command.
    step: u64,
    seconds_per_block: f64,
    start: Instant,
}

impl<'a> Pass<'a> {
    /// `rate` is in bytes a second.
    pub fn new(disk: &'a Disk, range: Range<u64>, rate: Option<u64>) -> Self {
        // A slow scrub takes small steps, so that it is as gentle as its rate says.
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
    fn read(&self, first: usize, results: SyncSender<Result<Option<Verdict>>>) {
        let mut blocks = Blocks::new(self.disk.shape, 0..self.step);
        for range in self.commands().skip(first).step_by(DEPTH) {
            let due = (range.end - self.range.start) as f64 * self.seconds_per_block;
            while !is_interrupted() && self.start.elapsed().as_secs_f64() < due {
                thread::sleep(Duration::from_millis(10));
            }
            blocks.range = range;
            if is_interrupted() || results.send(self.disk.read(&mut blocks)).is_err() {
                return;
            }
        }
    }

    /// Tells `advance`, in order, of the blocks that each command has read and of the bad ones.
    pub fn run(
        &self,
        examiner: &Examiner<'_>,
        mut advance: impl FnMut(Range<u64>, Vec<Bad>) -> Result<()>,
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
                    Some(verdict) => examiner.examine(range.clone(), verdict)?,
                    None => Vec::new(),
                };
                advance(range, found)?;
            }
            Ok(())
        })
    }
}
