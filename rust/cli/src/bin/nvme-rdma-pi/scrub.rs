// SPDX-License-Identifier: GPL-2.0

//! `scrub`: reads disks with every check on, lists their bad blocks, and can mend the tuples.
//!
//! It sends its own commands, so neither the driver's settings nor the page cache can hide damage.
//! A `Job` finds the parts of namespaces under what the user has named, a `Pass` reads one such
//! part, and `Progress` prints what is found, with the volumes and the files that `locate` names.

mod blocks;
mod disk;
mod examine;
mod job;
mod locate;
mod pass;
mod paths;
mod progress;

use crate::{backing, device, host::Host};
use anyhow::{anyhow, bail, ensure, Context, Result};
use job::Job;
use progress::Progress;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant, SystemTime};
use std::{fs, rc::Rc};
use tools::record::{Record, FOLDER};
use tools::stack::{Device, Stack};
use tools::{mounts, system};

/// How often the timed scrub notes how far it has come.
const SAVE_PERIOD: Duration = Duration::from_secs(30);

static IS_INTERRUPTED: AtomicBool = AtomicBool::new(false);

#[derive(clap::Args)]
pub struct Args {
    /// A namespace, a partition, a dm or md device, or a mount point
    #[arg(required_unless_present = "all")]
    what: Option<PathBuf>,
    /// Scrub every namespace that has PI
    #[arg(long, conflicts_with_all = ["what", "offset", "length", "restamp", "path"])]
    all: bool,
    /// With --all: go on where the last such run stopped, and leave out each namespace that it has
    /// read whole within so many days
    #[arg(long, value_name = "DAYS", conflicts_with = "what")]
    every: Option<u64>,
    /// Read everything through this controller, such as nvme2 [default: any, and a sample through
    /// each]
    #[arg(long, value_name = "CONTROLLER", conflicts_with = "restamp")]
    path: Option<String>,
    /// Start at this byte of WHAT. Sizes take K, M, G and T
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

/// The block device that `what` is, or that is mounted there.
fn find(stack: &Stack, what: &Path) -> Result<Rc<Device>> {
    let name = if fs::metadata(what)?.file_type().is_block_device() {
        backing::folder(what).and_then(system::link_name)
    } else {
        let path = fs::canonicalize(what)?;
        let mount = mounts::read()?
            .into_iter()
            .rfind(|mount| mount.point == path);
        let mount = mount.context("it is not a block device, nor a mount point")?;
        Some(
            stack
                .name_of(&mount.number)
                .with_context(|| format!("its {} is not on one block device", mount.kind))?,
        )
    };
    name.and_then(|name| stack.device(&name))
        .context("it has gone")
}

fn scrub_one(args: &Args, stack: &Stack, what: &Path) -> Result<u64> {
    let job = find(stack, what).and_then(|device| Job::new(args, stack, device, args.offset));
    let job = job.with_context(|| format!("cannot scrub {}", what.display()))?;
    let mut progress = Progress::begin(stack, Some(&job.device), args.json)?;
    let (next, result) = job.run(&mut progress, &mut |_, _| Ok(()));
    let count = progress.end((next < job.range.end).then_some(next))?;
    result.map_err(|error| {
        if next == job.range.end {
            return error;
        }
        let length = args
            .length
            .map(|_| format!(" --length {}", job.range.end - next));
        anyhow!(
            "{error:#}; to go on, use --offset {next}{}",
            length.unwrap_or_default()
        )
    })?;
    Ok(count)
}

/// Scrubs one namespace for `--all`, and with `--every` keeps its record.
fn scrub_namespace(
    args: &Args,
    stack: &Stack,
    (disk, wwid): (&str, &str),
    progress: &mut Progress<'_>,
) -> Result<()> {
    let (folder, now) = (Path::new(FOLDER), || {
        SystemTime::UNIX_EPOCH
            .elapsed()
            .unwrap_or_default()
            .as_secs()
    });
    let disk = &paths::working_disk(disk);
    let device = stack.device(disk).context("the namespace has gone")?;
    let mut record = Record::default();
    if let Some(days) = args.every {
        let loaded = Record::load(folder, wwid);
        record = loaded
            .inspect_err(|error| eprintln!("nvme-rdma-pi: {error:#}; starting afresh"))
            .unwrap_or_default();
        if !record.is_due(days, now()) {
            return Ok(());
        }
    }
    // The namespace may have shrunk or been formatted since.
    if record.next_offset >= device.sectors << 9 || record.next_offset % device.block_bytes != 0 {
        (record.next_offset, record.bad_blocks_so_far) = (0, 0);
    }
    let save = |record: &Record| args.every.map_or(Ok(()), |_| record.save(folder, wwid));
    save(&record)?;

    let (job, mut saved_at) = (
        Job::new(args, stack, device, record.next_offset)?,
        Instant::now(),
    );
    let (next, result) = job.run(progress, &mut |next, bad_blocks| {
        (record.next_offset, record.bad_blocks_so_far) =
            (next, record.bad_blocks_so_far + bad_blocks);
        if saved_at.elapsed() < SAVE_PERIOD {
            return Ok(());
        }
        saved_at = Instant::now();
        save(&record)
    });
    // The paths take their samples at the end. If those fail, the next run goes on at the last
    // block.
    if result.is_err() && next == job.range.end {
        record.next_offset = record.next_offset.saturating_sub(job.device.block_bytes);
    }
    save(&if result.is_ok() {
        record.completed(now())
    } else {
        record
    })?;
    result.map_err(|error| match args.every {
        _ if next == job.range.end => error,
        Some(_) => anyhow!("{error:#}; the next run goes on at byte {next}"),
        None => anyhow!("{error:#}; to go on, use 'scrub /dev/{disk} --offset {next}'"),
    })
}

/// A namespace that cannot be read does not keep the others from their turn.
fn scrub_all(args: &Args, stack: &Stack) -> Result<u64> {
    let (mut progress, mut failures) = (Progress::begin(stack, None, args.json)?, 0);
    for (wwid, disk) in device::with_pi(&Host::read())
        .iter()
        .take_while(|_| !is_interrupted())
    {
        if let Err(error) = scrub_namespace(args, stack, (disk, wwid), &mut progress) {
            eprintln!("nvme-rdma-pi: {disk}: {error:#}");
            failures += 1;
        }
    }
    let count = progress.end(None)?;
    ensure!(
        failures == 0 && !is_interrupted(),
        "not every namespace was read to its end"
    );
    Ok(count)
}

/// Returns the number of blocks that are bad.
pub fn run(args: &Args) -> Result<usize> {
    system::need_root().context("cannot scrub")?;
    system::on_signal(|_| IS_INTERRUPTED.store(true, Relaxed))?;
    let stack = &Stack::of_this_machine();
    let count = match &args.what {
        Some(what) => scrub_one(args, stack, what),
        None => scrub_all(args, stack),
    };
    Ok(count? as usize)
}
