// SPDX-License-Identifier: GPL-2.0

//! `scrub`: reads disks with every check on, lists their bad blocks, and can mend the tuples, which
//! is called restamping.
//!
//! The scrub sends its own passthrough commands, so neither the driver's settings nor the page
//! cache can hide damage. This file chooses the devices, and keeps the records of `--every`. Then:
//!
//! - `job` finds the ranges of namespaces that lie under one device.
//! - `reader` reads one such range, with several commands in flight.
//! - `examine` finds each `bad_block` behind a failed read, and restamps those that it may.
//! - `progress` prints the findings, with the volumes and the files that `locate` names.
//! - `paths` has each other path to the namespace read a sample at the end.
//!
//! Below those, `disk` sends the commands, and `blocks` holds their data and checks the tuples.
//! `args` has the command line, and `interrupt` notes a signal.

mod args;
mod bad_block;
mod blocks;
mod disk;
mod examine;
mod interrupt;
mod job;
mod locate;
mod paths;
mod progress;
mod reader;

use crate::{backing, device, host::Host};
use anyhow::{anyhow, ensure, Context, Result};
pub use args::Args;
use interrupt::is_interrupted;
use job::Job;
use progress::Progress;
use std::os::unix::fs::FileTypeExt;
use std::path::Path;
use std::time::{Duration, Instant, SystemTime};
use std::{fs, rc::Rc};
use tools::scrub_record::{Record, FOLDER};
use tools::stack::{Device, Stack};
use tools::{mounts, system};

/// How often the timed scrub (`--every`) saves its progress in the namespace's `Record`.
const SAVE_PERIOD: Duration = Duration::from_secs(30);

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

/// Scrubs the device or the mount point `what`. Returns the number of blocks that are still bad.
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
    let disk = &paths::working_disk(disk);
    let device = stack.device(disk).context("the namespace has gone")?;
    // The namespace may have shrunk or been formatted since the record was saved.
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
    // `paths::sample` runs after the last block has been read. If a sample fails, the record is set
    // back by one block, so that the next run resumes there and repeats the samples.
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

/// Scrubs every namespace that has PI, and returns the number of blocks that are still bad. A
/// namespace that cannot be read does not keep the others from their turn.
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
    interrupt::catch_signals()?;
    let stack = &Stack::of_this_machine();
    let count = match &args.what {
        Some(what) => scrub_one(args, stack, what),
        None => scrub_all(args, stack),
    };
    Ok(count? as usize)
}
