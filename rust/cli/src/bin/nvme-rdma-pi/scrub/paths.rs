// SPDX-License-Identifier: GPL-2.0

//! Reads through one path to a namespace, and not through whichever the kernel would choose.
//!
//! Without the NVMe core's multipath, each path has a disk of its own. With it, only our driver can
//! be asked for a read on a given path, through the file `check_blocks`.

use super::{blocks::BlockBuffer, disk::Disk, examine::Examiner};
use super::{interrupt::is_interrupted, progress::Progress};
use crate::device;
use crate::host::{Controller, Host, Namespace, Protection};
use anyhow::{bail, ensure, Context, Result};
use std::ops::Range;
use tools::outcome::Outage;

/// The most commands that are spread over a disk for the sample of one path.
const SAMPLES: u64 = 32;

type Path = (Controller, Namespace);

/// The error for a path that may be sound, but that nothing can send a read through.
#[derive(Debug)]
struct CannotChoose;

impl std::fmt::Display for CannotChoose {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("the kernel chooses among the paths, and only our driver with PI on can be asked for one of them")
    }
}

/// Every path to the namespace that the disk `name` is, whichever disk each belongs to.
fn all_paths(name: &str) -> Vec<Path> {
    let wwid = device::wwid(name);
    device::paths_where(Host::read(), |path| {
        path.disk == name || wwid.is_some() && path.wwid() == wwid
    })
}

fn is_usable((controller, namespace): &Path) -> bool {
    device::state(controller, namespace).is_usable()
}

/// Opens the disk of `path`, so that its checked reads go through `path`. `all` has every path to
/// the namespace.
fn open_through(path @ (controller, namespace): &Path, all: &[Path]) -> Result<Disk> {
    ensure!(
        is_usable(path),
        Outage::of(&[device::state(controller, namespace)], None)
    );
    let mut disk = Disk::open(&namespace.disk, false)?;
    if all
        .iter()
        .filter(|other| other.1.disk == namespace.disk && is_usable(other))
        .count()
        > 1
    {
        if controller.pi.is_none() || namespace.protection == Protection::Target {
            bail!(CannotChoose);
        }
        disk.steer(controller);
    }
    Ok(disk)
}

/// Opens the namespace whose disks are `names`: through the controller `wanted`, or else through
/// any. Returns `None` if `wanted` is not a path to the namespace.
pub fn open(names: &[String], wanted: Option<&str>, is_for_writing: bool) -> Result<Option<Disk>> {
    let all = all_paths(&names[0]);
    if let Some(wanted) = wanted {
        let path = all
            .iter()
            .find(|(controller, _)| controller.name == wanted.trim_start_matches("/dev/"));
        return path.map(|path| open_through(path, &all)).transpose();
    }
    let mut first_error = None;
    for name in names {
        // dm-multipath may well have a path that is down or on standby.
        let disk = Disk::open(name, is_for_writing);
        match disk.and_then(|disk| {
            if names.len() > 1 {
                disk.check_responds()
            } else {
                Ok(disk)
            }
        }) {
            Ok(disk) => return Ok(Some(disk)),
            Err(error) => first_error = first_error.or(Some(error)),
        }
    }
    first_error.map_or(Ok(None), Err)
}

/// A disk of the same namespace as `name` that answers. Without the NVMe core's multipath, only a
/// read tells which paths are on standby.
pub fn working_disk(name: &str) -> String {
    let mut names = Vec::from_iter(
        all_paths(name)
            .into_iter()
            .filter(is_usable)
            .map(|(_, path)| path.disk),
    );
    names.dedup();
    let answers = |name: &&String| {
        names.len() > 1
            && Disk::open(name, false)
                .and_then(Disk::check_responds)
                .is_ok()
    };
    names
        .iter()
        .find(answers)
        .map_or(name, String::as_str)
        .to_owned()
}

/// Picks up to [`SAMPLES`] runs of up to `step` blocks, spread evenly over `ranges`. The runs cover
/// all of `ranges` if so few are enough.
fn spread(ranges: &[Range<u64>], step: u64) -> Vec<Range<u64>> {
    let commands = || {
        ranges.iter().flat_map(|range| {
            range
                .clone()
                .step_by(step as usize)
                .map(|start| start..range.end.min(start + step))
        })
    };
    let count: u64 = ranges
        .iter()
        .map(|range| (range.end - range.start).div_ceil(step))
        .sum();
    commands()
        .step_by(count.div_ceil(SAMPLES).max(1) as usize)
        .collect()
}

/// Reads a sample of `ranges` from `disk`, which is bound to one path. Stops at the first read that
/// the path damages, and reports its blocks as those of the disk `name`.
fn sample_path(
    name: &str,
    disk: &Disk,
    ranges: &[Range<u64>],
    progress: &mut Progress<'_>,
) -> Result<()> {
    // A single block goes first, because a faulty path may not survive a long read.
    let first = ranges.first().map(|range| range.start..range.start + 1);
    for range in first.into_iter().chain(spread(ranges, disk.max_blocks)) {
        ensure!(!is_interrupted(), "interrupted");
        if let Some(failure) = disk.read(&mut BlockBuffer::new(disk.layout, range.clone()))? {
            let mut found = Examiner {
                disk,
                restamp: None,
            }
            .examine(range, failure)?;
            // What is bad on the medium has been listed already.
            found.retain(|bad| !bad.is_on_medium());
            if !found.is_empty() {
                return progress.add(name, disk.block_bytes, found);
            }
        }
    }
    Ok(())
}

/// Has each usable path to the disk `name` read a sample of `ranges`, which the scrub has read
/// through `used`. A path is skipped if it is the only path of `used`, or has already damaged a
/// block.
pub fn sample(
    name: &str,
    used: &Disk,
    ranges: &[Range<u64>],
    progress: &mut Progress<'_>,
) -> Result<()> {
    let all = all_paths(name);
    for path @ (controller, _) in all.iter().filter(|path| is_usable(path)) {
        if used.path_names() == controller.name || progress.has_blamed(&controller.name) {
            continue;
        }
        let result = match open_through(path, &all) {
            Ok(disk) => sample_path(name, &disk, ranges, progress),
            Err(error) if error.is::<CannotChoose>() => {
                progress.skip_path(&controller.name, name, &error);
                Ok(())
            }
            Err(error) => Err(error),
        };
        let is_standby = |error: &anyhow::Error| {
            error
                .downcast_ref::<Outage>()
                .is_some_and(|outage| outage.is_standby)
        };
        if !result.as_ref().is_err_and(is_standby) {
            result.with_context(|| {
                format!(
                    "the sample of {name} through {0} has failed; repeat it with --path {0}",
                    controller.name
                )
            })?;
        }
    }
    Ok(())
}
