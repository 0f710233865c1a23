// SPDX-License-Identifier: GPL-2.0

//! `scrub`: reads a disk with every check on, lists its bad blocks, and can mend their tuples.
//!
//! It sends its own commands, so neither the driver's settings nor the page cache can hide damage.

mod blocks;
mod disk;
mod examine;
mod progress;

use anyhow::{anyhow, bail, ensure, Context, Result};
use blocks::Blocks;
use disk::{Disk, Verdict};
use examine::Examiner;
use progress::Progress;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{sync_channel, SyncSender};
use std::time::{Duration, Instant};
use std::{ops::Range, path::PathBuf, thread};
use tools::system;

/// The reads that are in flight at once.
const DEPTH: usize = 8;

static IS_INTERRUPTED: AtomicBool = AtomicBool::new(false);

#[derive(clap::Args)]
pub struct Args {
    /// The namespace, such as /dev/nvme1n1
    disk: PathBuf,
    /// Start at this byte. Sizes take K, M, G and T
    #[arg(long, value_name = "N", value_parser = parse_size, default_value = "0")]
    offset: u64,
    /// Read so many bytes [default: to the end]
    #[arg(long, value_name = "N", value_parser = parse_amount)]
    length: Option<u64>,
    /// Read at most so many bytes a second
    #[arg(long, value_name = "N", value_parser = parse_amount)]
    rate: Option<u64>,
    /// Rewrite the tuples of bad blocks, and keep their data. No other host may use the disk
    #[arg(long, value_name = "WHICH")]
    restamp: Option<Restamp>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Restamp {
    /// Those whose reference tag is as the stock drivers leave it
    Tags,
    /// Every block that fails, so that any damage to its data is no longer seen
    All,
}

fn parse_size(text: &str) -> Result<u64> {
    let (digits, unit) = text.split_at(text.trim_end_matches(char::is_alphabetic).len());
    let units = ["", "K", "M", "G", "T"];
    let unit = units.iter().position(|it| it.eq_ignore_ascii_case(unit));
    let (Ok(number), Some(power)) = (digits.parse::<u64>(), unit) else {
        bail!("it must be a whole number of bytes, which K, M, G or T may follow");
    };
    let size = number.checked_mul(1 << (10 * power));
    size.context("it is too large")
}

fn parse_amount(text: &str) -> Result<u64> {
    let size = parse_size(text)?;
    ensure!(size != 0, "it must not be 0");
    Ok(size)
}

fn is_interrupted() -> bool {
    IS_INTERRUPTED.load(Relaxed)
}

/// The blocks that are asked for, and the pace.
struct Pass<'a> {
    disk: &'a Disk,
    range: Range<u64>,
    /// The blocks of a command.
    step: u64,
    seconds_per_block: f64,
    start: Instant,
}

impl<'a> Pass<'a> {
    fn new(args: &Args, disk: &'a Disk) -> Result<Self> {
        let (start, block_bytes) = (args.offset, disk.block_bytes);
        let size = disk.blocks * block_bytes;
        let end = args.length.map_or(size, |len| start.saturating_add(len));
        ensure!(start < size && end <= size, "it has only {size} bytes");
        if (start | end) % block_bytes != 0 {
            bail!("the offset and the length must be multiples of its block size, {block_bytes}");
        }
        // A slow scrub takes small steps, so that it is as gentle as its rate says.
        let gentle = args.rate.map_or(u64::MAX, |rate| rate / block_bytes / 10);
        Ok(Self {
            disk,
            range: start / block_bytes..end / block_bytes,
            step: disk.max_blocks.min(gentle).max(1),
            seconds_per_block: args.rate.map_or(0.0, |it| block_bytes as f64 / it as f64),
            start: Instant::now(),
        })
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

    fn run(&self, examiner: &Examiner<'_>, progress: &mut Progress<'_>) -> Result<()> {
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
                progress.advance(range.end, &found)?;
            }
            Ok(())
        })
    }
}

/// Returns the number of blocks that are bad.
pub fn run(args: &Args) -> Result<usize> {
    let refusal = || format!("cannot scrub {}", args.disk.display());
    let disk = &Disk::open(&args.disk, args.restamp.is_some()).with_context(refusal)?;
    let pass = Pass::new(args, disk).with_context(refusal)?;
    system::on_signal(|_| IS_INTERRUPTED.store(true, Relaxed))?;
    if args.restamp.is_some() {
        let name = &disk.name;
        eprintln!("nvme-rdma-pi: every other host must be off {name}, or its writes may be undone");
    }

    let mut progress = Progress::begin(disk, pass.range.clone(), args.json)?;
    let restamp = args.restamp;
    let result = pass.run(&Examiner { disk, restamp }, &mut progress);
    let flushed = restamp.map_or(Ok(()), |_| disk.flush());
    let count = progress.end()?;
    result.map_err(|error| {
        let [offset, end] = [progress.next, pass.range.end].map(|block| block * disk.block_bytes);
        let length = args.length.map(|_| format!(" --length {}", end - offset));
        let length = length.unwrap_or_default();
        anyhow!("{error:#}; to go on, use --offset {offset}{length}")
    })?;
    flushed.context("cannot flush the disk")?;
    Ok(count as usize)
}
