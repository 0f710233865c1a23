// SPDX-License-Identifier: GPL-2.0

//! The scrub of one block device: reads the ranges of namespaces that lie under the device, and
//! then samples the other paths to those namespaces.

use super::{args::Args, disk::Disk, examine::Examiner, paths};
use super::{progress::Progress, reader::RangeReader};
use crate::{device, host::Host};
use anyhow::{bail, ensure, Context, Result};
use std::collections::BTreeMap;
use std::{ops::Range, rc::Rc};
use tools::stack::{Device, Stack};

/// The bytes of the device that are mapped to namespaces at a time. The scrub of a volume that is
/// spread over several disks can be resumed only at the start of such a window.
const WINDOW: u64 = 1 << 30;

/// A callback that is given the first byte of the device that is not done yet, and the number of
/// bad blocks found since its last call.
pub type Observer<'a> = &'a mut dyn FnMut(u64, u64) -> Result<()>;

/// A namespace under the device.
struct Member {
    /// The namespace's disks under the device. Under dm-multipath there is one disk for each path.
    names: Vec<String>,
    disk: Disk,
}

/// The scrub of a range of one device.
pub struct Job<'a> {
    args: &'a Args,
    stack: &'a Stack,
    pub device: Rc<Device>,
    /// The bytes of the device that are asked for.
    pub range: Range<u64>,
    members: Vec<Member>,
}

/// Returns the parts of `range` that are not in `done`, and adds them to `done`, which stays
/// sorted.
fn claim(done: &mut Vec<Range<u64>>, range: Range<u64>) -> Vec<Range<u64>> {
    let (mut new, mut next) = (Vec::new(), range.start);
    for old in done
        .iter()
        .filter(|old| old.end > range.start && old.start < range.end)
    {
        new.push(next..old.start);
        next = next.max(old.end);
    }
    new.push(next..range.end);
    new.retain(|part| !part.is_empty());
    done.extend(new.clone());
    done.sort_by_key(|part| part.start);
    new
}

/// Opens each namespace with PI among `names`, the disks under `device`. Disks that have the same
/// WWID are paths to one namespace, and become one member.
fn open_members(
    args: &Args,
    device: &Device,
    names: impl Iterator<Item = String>,
) -> Result<Vec<Member>> {
    let (host, mut namespaces) = (Host::read(), BTreeMap::<String, Vec<String>>::new());
    for name in names {
        let names = namespaces
            .entry(device::wwid(&name).unwrap_or_else(|| name.clone()))
            .or_default();
        names.extend((!names.contains(&name)).then_some(name));
    }
    let (with_pi, mut members) = (device::with_pi(&host), Vec::new());
    for (wwid, names) in namespaces {
        let is_bare = names[0] == device.name;
        if !is_bare && !with_pi.contains_key(&wwid) {
            eprintln!(
                "nvme-rdma-pi: {} is left out, since it is no NVMe namespace with PI",
                names[0]
            );
            continue;
        }
        let disk = paths::open(&names, args.path.as_deref(), args.restamp.is_some());
        let disk = disk.map_err(|error| {
            if is_bare {
                error
            } else {
                error.context(names[0].clone())
            }
        })?;
        members.extend(disk.map(|disk| Member { names, disk }));
    }
    match (&members[..], &args.path) {
        ([], Some(path)) => bail!("{path} is no path to it"),
        ([], None) => bail!("it lies on no NVMe namespace with PI"),
        _ => Ok(members),
    }
}

impl<'a> Job<'a> {
    /// Opens the namespaces under `device`, from its byte `start` on.
    pub fn new(args: &'a Args, stack: &'a Stack, device: Rc<Device>, start: u64) -> Result<Self> {
        let (size, block_bytes) = (device.sectors << 9, device.block_bytes);
        let end = args.length.map_or(size, |len| start.saturating_add(len));
        ensure!(size != 0, "it has size 0; see 'nvme-rdma-pi doctor'");
        ensure!(start < size && end <= size, "it has only {size} bytes");
        if (start | end) % block_bytes != 0 {
            bail!("the offset and the length must be multiples of its block size, {block_bytes}");
        }
        let below = stack.below(&device.name, start >> 9..end >> 9);
        let members = open_members(args, &device, below.into_iter().map(|(name, _)| name))?;
        for Member {
            disk: Disk { name, .. },
            ..
        } in members.iter().filter(|_| args.restamp.is_some())
        {
            eprintln!(
                "nvme-rdma-pi: every other host must be off {name}, or its writes may be undone"
            );
        }
        Ok(Self {
            args,
            stack,
            device,
            range: start..end,
            members,
        })
    }

    /// The ranges of blocks that hold the bytes `window` of the device, each with the index of its
    /// member. `done` has each member's ranges so far: they are left out, and the new ones are
    /// added.
    fn blocks_under(
        &self,
        window: &Range<u64>,
        done: &mut [Vec<Range<u64>>],
    ) -> Vec<(usize, Range<u64>)> {
        let mut all = Vec::new();
        for (name, sectors) in self
            .stack
            .below(&self.device.name, window.start >> 9..window.end >> 9)
        {
            if let Some(index) = self
                .members
                .iter()
                .position(|member| member.names.contains(&name))
            {
                let Disk {
                    block_bytes,
                    blocks,
                    ..
                } = self.members[index].disk;
                let range = (sectors.start << 9) / block_bytes
                    ..blocks.min((sectors.end << 9).div_ceil(block_bytes));
                all.extend(
                    claim(&mut done[index], range)
                        .into_iter()
                        .map(|range| (index, range)),
                );
            }
        }
        all
    }

    /// Reads the device window by window from byte `next`, which it advances, and then samples the
    /// paths.
    fn read_all(
        &self,
        next: &mut u64,
        progress: &mut Progress<'_>,
        observe: Observer<'_>,
    ) -> Result<()> {
        let mut done = vec![Vec::new(); self.members.len()];
        while *next < self.range.end {
            let window = *next..self.range.end.min(*next + WINDOW);
            let runs = self.blocks_under(&window, &mut done);
            for (index, range) in &runs {
                let Member { names, disk } = &self.members[*index];
                let examiner = Examiner {
                    disk,
                    restamp: self.args.restamp,
                };
                let is_one_to_one = runs.len() == 1
                    && (range.end - range.start) * disk.block_bytes == window.end - window.start;
                RangeReader::new(disk, range.clone(), self.args.rate).run(
                    &examiner,
                    |read, found| {
                        let (bytes, count) = (
                            (read.end - read.start) * disk.block_bytes,
                            found.len() as u64,
                        );
                        *next += if is_one_to_one { bytes } else { 0 };
                        progress.add(&names[0], disk.block_bytes, found)?;
                        progress.advance(
                            &self.device,
                            bytes,
                            (*next - self.range.start) * 100 / (self.range.end - self.range.start),
                        );
                        observe(*next, count)
                    },
                )?;
            }
            *next = window.end;
        }
        let members = self
            .members
            .iter()
            .zip(&done)
            .filter(|_| self.args.path.is_none());
        let before = progress.bad_blocks();
        members.into_iter().try_for_each(|(member, done)| {
            paths::sample(&member.names[0], &member.disk, done, progress)
        })?;
        observe(*next, progress.bad_blocks() - before)
    }

    /// Runs the scrub, and flushes any restamped disks. Returns the first byte of the device that
    /// is not done, and the result.
    pub fn run(&self, progress: &mut Progress<'_>, observe: Observer<'_>) -> (u64, Result<()>) {
        let mut next = self.range.start;
        let result = self.read_all(&mut next, progress, observe);
        let mut written = self.members.iter().filter(|_| self.args.restamp.is_some());
        let flushed = written
            .try_for_each(|member| member.disk.flush())
            .context("cannot flush the disk");
        (next, result.and(flushed))
    }
}
