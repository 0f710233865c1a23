// SPDX-License-Identifier: GPL-2.0

//! `scrub`: reads a disk with every check on, lists its bad blocks, and can mend their tuples.
//!
//! It sends its own commands, so neither the driver's settings nor the page cache can excuse a block.

mod blocks;
mod disk;
mod examine;
mod progress;

use anyhow::{anyhow, bail, ensure, Context, Result};
use blocks::Blocks;
use disk::{Disk, Verdict};
use examine::Examiner;
use nix::sys::signal::{SigSet, Signal};
use progress::Progress;
use std::{
    ops::Range,
    path::PathBuf,
    sync::{
        atomic::{AtomicBool, Ordering::Relaxed},
        mpsc::{sync_channel, SyncSender},
    },
    thread,
    time::{Duration, Instant},
};
use t10pi::Field;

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
    let unit = ["", "K", "M", "G", "T"]
        .iter()
        .position(|it| it.eq_ignore_ascii_case(unit));
    let (Ok(number), Some(power)) = (digits.parse::<u64>(), unit) else {
        bail!("it must be a whole number of bytes, which K, M, G or T may follow");
    };
    number
        .checked_mul(1 << (10 * power))
        .context("it is too large")
}

fn parse_amount(text: &str) -> Result<u64> {
    Some(parse_size(text)?)
        .filter(|&size| size != 0)
        .context("it must not be 0")
}

fn name_of(field: Field) -> String {
    field.name().to_string_lossy().into_owned()
}

fn is_interrupted() -> bool {
    IS_INTERRUPTED.load(Relaxed)
}

/// It must be called before any other thread starts, which would otherwise get the signals.
fn stop_on_signal() -> Result<()> {
    let signals = SigSet::from_iter([Signal::SIGINT, Signal::SIGTERM, Signal::SIGHUP]);
    signals.thread_block()?;
    thread::spawn(move || IS_INTERRUPTED.store(signals.wait().is_ok(), Relaxed));
    Ok(())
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
        let block_bytes = disk.shape.format.block_size as u64;
        let size = disk.blocks * block_bytes;
        let end = args
            .length
            .map_or(size, |length| args.offset.saturating_add(length));
        ensure!(
            args.offset < size && end <= size,
            "it has only {size} bytes"
        );
        ensure!(
            (args.offset | end) % block_bytes == 0,
            "the offset and the length must be multiples of its block size, {block_bytes}"
        );
        // A slow scrub takes small steps, so that it is as gentle as its rate says.
        let gentle = args.rate.map_or(u64::MAX, |rate| rate / block_bytes / 10);
        Ok(Self {
            disk,
            range: args.offset / block_bytes..end / block_bytes,
            step: disk.max_blocks.min(gentle).max(1),
            seconds_per_block: args
                .rate
                .map_or(0.0, |rate| block_bytes as f64 / rate as f64),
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

    fn run(&self, examiner: &Examiner<'_>, progress: &mut Progress) -> Result<()> {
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
    stop_on_signal()?;
    if args.restamp.is_some() {
        eprintln!(
            "nvme-rdma-pi: every other host must be off {}, or a write of its own could be undone",
            disk.name
        );
    }

    let block_bytes = disk.shape.format.block_size as u64;
    let mut progress = Progress::begin(&disk.name, block_bytes, pass.range.clone(), args.json)?;
    let restamp = args.restamp;
    let result = pass.run(&Examiner { disk, restamp }, &mut progress);
    let flushed = restamp.map_or(Ok(()), |_| disk.flush());
    let count = progress.end()?;
    result.map_err(|error| {
        let [offset, end] = [progress.next, pass.range.end].map(|block| block * block_bytes);
        let length = args.length.map(|_| format!(" --length {}", end - offset));
        anyhow!(
            "{error:#}; to go on, use --offset {offset}{}",
            length.unwrap_or_default()
        )
    })?;
    flushed.context("cannot flush the disk")?;
    Ok(count as usize)
}
