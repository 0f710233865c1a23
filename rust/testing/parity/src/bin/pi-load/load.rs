// SPDX-License-Identifier: GPL-2.0

//! Three threads, each of which writes and reads back a region of its own in requests of any size.
//!
//! The bytes of a sector follow from its place and from its *generation*, which counts the writes
//! to it that were acknowledged. So a sector that is old, misplaced or damaged never passes. The
//! generations are kept in a file between runs, so that a run checks the writes of those before it.

use crate::disk::{buffer, open, SECTOR};
use crate::Finding;
use anyhow::{anyhow, Context, Result};
use nix::fcntl::OFlag;
use parity::dice::Dice;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::{fs, fs::File, ops::Range, os::unix::fs::FileExt, path::PathBuf, thread, time::Duration};

const THREADS: usize = 3;
/// The sectors of a thread's region, which is also the longest request.
const REGION: usize = (1 << 20) / SECTOR;
/// The sectors of a zone. Each thread has one, and fills its start.
const ZONE: usize = (16 << 20) / SECTOR;
/// Leaves the emulated CPUs some time for the events of the scenario.
const PAUSE: Duration = Duration::from_millis(150);

#[derive(clap::Args)]
pub struct Args {
    file: PathBuf,
    /// The file of the generations
    record: PathBuf,
    control: PathBuf,
    block_size: usize,
    /// Write each region once, from its start to its end
    #[arg(long)]
    zoned: bool,
}

struct Worker<'a> {
    args: &'a Args,
    /// The first sector of its region.
    start: usize,
    generations: &'a mut [u8],
    reader: File,
    /// One of the threads writes through the page cache.
    writer: File,
    buffer: &'static mut [u8],
    dice: Dice,
}

fn words(sector: usize, generation: u8) -> impl Iterator<Item = u64> {
    let first = Dice(((sector as u64) << 8) | u64::from(generation)).roll();
    (1..).map(move |index| first.wrapping_mul(2 * index + 1))
}

impl Worker<'_> {
    /// Some whole blocks of the region: mostly a few, and now and then all.
    fn choose(&mut self) -> Range<usize> {
        let unit = self.args.block_size / SECTOR;
        let most = match self.dice.chance(6) {
            true => 2 * REGION,
            false => self.dice.pick(&[16, 16, 16, 32, 32, 64, 300]),
        };
        let len = (1 + self.dice.below(most))
            .next_multiple_of(unit)
            .min(REGION);
        let first = self.dice.below((REGION - len) / unit + 1) * unit;
        first..first + len
    }

    fn write(&mut self, sectors: Range<usize>) -> Result<()> {
        let bytes = &mut self.buffer[..sectors.len() * SECTOR];
        for (sector, bytes) in sectors.clone().zip(bytes.chunks_exact_mut(SECTOR)) {
            // Generation 0 is for a sector that has never been written.
            self.generations[sector] = self.generations[sector] % u8::MAX + 1;
            let words = words(self.start + sector, self.generations[sector]);
            bytes
                .chunks_exact_mut(8)
                .zip(words)
                .for_each(|(bytes, word)| bytes.copy_from_slice(&word.to_le_bytes()));
        }
        let (offset, len) = ((self.start + sectors.start) * SECTOR, bytes.len());
        self.writer
            .write_all_at(bytes, offset as u64)
            .with_context(|| format!("cannot write {len} bytes at {offset}"))
    }

    fn verify(&mut self, sectors: Range<usize>) -> Result<()> {
        let bytes = &mut self.buffer[..sectors.len() * SECTOR];
        let (offset, len) = ((self.start + sectors.start) * SECTOR, bytes.len());
        self.reader
            .read_exact_at(bytes, offset as u64)
            .with_context(|| format!("cannot read {len} bytes at {offset}"))?;
        for (sector, bytes) in sectors.zip(bytes.chunks_exact(SECTOR)) {
            let (place, generation) = (self.start + sector, self.generations[sector]);
            let mut pairs = bytes.chunks_exact(8).zip(words(place, generation));
            if generation != 0 && pairs.any(|(bytes, word)| bytes != word.to_le_bytes()) {
                return Err(
                    anyhow!("sector {place} is not generation {generation}").context(Finding::Lost)
                );
            }
        }
        Ok(())
    }

    fn run(&mut self, rounds: &AtomicU64) -> Result<()> {
        if !self.args.zoned && self.generations[0] == 0 {
            self.write(0..REGION)?;
        }
        while self.args.control.join("running").exists() {
            let mut sectors = self.choose();
            if self.args.zoned {
                let next = self
                    .generations
                    .partition_point(|&generation| generation != 0);
                sectors = next..REGION.min(next + sectors.len().min(64));
            }
            self.write(sectors)?;
            let sectors = self.choose();
            self.verify(sectors)?;
            rounds.fetch_add(1, Relaxed);
            thread::sleep(PAUSE);
        }
        self.verify(0..REGION)
    }
}

pub fn run(args: &Args) -> Result<()> {
    let mut record = fs::read(&args.record).unwrap_or_else(|_| vec![0; THREADS * REGION]);
    let rounds = [const { AtomicU64::new(0) }; THREADS];
    thread::scope(|scope| {
        let mut threads = Vec::new();
        for (index, (generations, rounds)) in record.chunks_mut(REGION).zip(&rounds).enumerate() {
            let is_cached = index == 0 && !args.zoned;
            let mut worker = Worker {
                args,
                start: (index + 1) * if args.zoned { ZONE } else { REGION },
                dice: Dice(
                    generations
                        .iter()
                        .fold(index as u64, |sum, &byte| sum + u64::from(byte)),
                ),
                generations,
                reader: open(&args.file, OFlag::O_DIRECT)?,
                writer: open(
                    &args.file,
                    if is_cached {
                        OFlag::O_DSYNC
                    } else {
                        OFlag::O_DIRECT
                    },
                )?,
                buffer: buffer(REGION * SECTOR),
            };
            // The other threads end with the first that fails.
            threads.push(scope.spawn(move || {
                worker
                    .run(rounds)
                    .inspect_err(|_| _ = fs::remove_file(args.control.join("running")))
            }));
        }
        while !threads.iter().all(|thread| thread.is_finished()) {
            let least = rounds
                .iter()
                .map(|count| count.load(Relaxed))
                .min()
                .unwrap_or(0);
            fs::write(args.control.join("rounds.new"), least.to_string())?;
            fs::rename(args.control.join("rounds.new"), args.control.join("rounds"))?;
            thread::sleep(Duration::from_millis(50));
        }
        threads.into_iter().try_for_each(|thread| {
            thread
                .join()
                .map_err(|_| anyhow!("a thread has panicked"))?
        })
    })?;
    Ok(fs::write(&args.record, record)?)
}
