// SPDX-License-Identifier: GPL-2.0

//! The disk that is scrubbed, and its commands.

use super::blocks::{BlockBuffer, BufferLayout};
use super::{bad_block::BadBlock, interrupt::is_interrupted};
use crate::host::{Controller, Host, Protection};
use crate::{damage::HostError, device};
use anyhow::{bail, ensure, Context, Result};
use nix::errno::Errno;
use pi_host::Probe;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{fs, fs::File, ops::Range, thread};
use tools::outcome::{Outage, Outcome};
use tools::{ffi::OpenNamespace, output::join, system::read};

/// The most bytes in a command, with its metadata.
const MAX_COMMAND: u64 = 512 << 10;
/// A passthrough command is never retried by the kernel, so one that finds no path is tried again
/// here, at this pace, until [`PATH_TIMEOUT`] has run out.
const PAUSE: Duration = Duration::from_millis(500);
const PATH_TIMEOUT: Duration = Duration::from_secs(60);
/// The age up to which `pi/last_error` may be about the read that has just failed. The driver does
/// not renew the time of an error that it takes for a repeat, for up to five seconds.
const FRESH_MS: u64 = 6000;

/// An open NVMe disk that has PI.
pub struct Disk {
    pub name: String,
    pub layout: BufferLayout,
    pub block_bytes: u64,
    pub blocks: u64,
    /// The most blocks in a command.
    pub max_blocks: u64,
    nsid: u32,
    namespace: OpenNamespace,
    /// The controller of each path to the disk.
    controllers: Vec<Controller>,
    /// Whether the kernel checks each read on its arrival. If not, this program does.
    is_protected: bool,
    /// The controller that [`Disk::read`] is to go through, and its file `check_blocks`.
    steered: Option<(String, PathBuf)>,
}

/// Whether `errno` means that a command has not reached the target.
fn lacks_path(errno: Errno) -> bool {
    matches!(
        errno,
        Errno::EINTR | Errno::EAGAIN | Errno::ENODEV | Errno::ENXIO
    )
}

/// Repeats `attempt` while a path to the disk `name` may yet come back. An attempt that found no
/// path gives `Ok(Err(status))`, with its NVMe status if it had one. If a controller is `chosen`,
/// only the path through that controller is waited for.
fn with_path<T>(
    name: &str,
    chosen: Option<&str>,
    mut attempt: impl FnMut() -> Result<Result<T, Option<u16>>>,
) -> Result<T> {
    let start = Instant::now();
    loop {
        let status = match attempt()? {
            Ok(value) => return Ok(value),
            Err(status) => status,
        };
        let mut paths = device::paths(Host::read(), name);
        paths.retain(|(controller, _)| chosen.is_none_or(|name| name == controller.name));
        let outage = Outage::of(
            &Vec::from_iter(
                paths
                    .iter()
                    .map(|(controller, path)| device::state(controller, path)),
            ),
            status,
        );
        ensure!(
            outage.may_pass && start.elapsed() < PATH_TIMEOUT && !is_interrupted(),
            outage
        );
        thread::sleep(PAUSE);
    }
}

impl Disk {
    /// Opens the disk `name` for reading or, if `is_for_writing`, exclusively and for writing too.
    pub fn open(name: &str, is_for_writing: bool) -> Result<Self> {
        let node = &Path::new("/dev").join(name);
        let (name, dir) = device::find(node, is_for_writing)?;
        let nsid = read(dir.join("nsid")).context("it is not an NVMe namespace")?;
        let paths = device::paths(Host::read(), &name);
        if let Some((plain, _)) = paths.iter().find(|(_, path)| path.metadata_bytes == 0) {
            let has_pi = paths.iter().any(|(_, path)| path.metadata_bytes != 0);
            ensure!(has_pi, "it has no PI");
            bail!(
                "its path through {} has no PI; disconnect that first",
                plain.name
            );
        }
        let is_protected = paths.iter().all(|(controller, path)| {
            controller.pi.is_some() && path.protection == Protection::Host
        });

        let file = match is_for_writing {
            true => device::open_exclusively(node)?,
            false => File::open(node)?,
        };
        let namespace = with_path(&name, None, || {
            match OpenNamespace::new(file.try_clone()?, nsid) {
                Err(error)
                    if error
                        .downcast_ref::<Errno>()
                        .is_some_and(|&errno| lacks_path(errno)) =>
                {
                    Ok(Err(None))
                }
                result => result.map(Ok),
            }
        })?;
        let format = namespace.format();
        let layout = BufferLayout {
            format,
            pi: format.pi.context("it has no PI")?,
            is_apart: read::<String>(dir.join("integrity/format"))
                .is_some_and(|profile| profile != "none"),
        };
        let size = |file| read::<u64>(dir.join(file)).context("it has gone");
        let block_bytes = format.block_size as u64;
        let blocks = (size("size")? << 9) / block_bytes;
        ensure!(blocks != 0, "it has size 0; see 'nvme-rdma-pi doctor'");
        let limit = MAX_COMMAND.min(size("queue/max_hw_sectors_kb")? << 10);
        Ok(Self {
            name,
            layout,
            block_bytes,
            blocks,
            max_blocks: (limit / format.stride() as u64).max(1),
            nsid,
            namespace,
            controllers: paths
                .into_iter()
                .map(|(controller, _)| controller)
                .collect(),
            is_protected,
            steered: None,
        })
    }

    /// Makes [`Disk::read`] go through `controller`, which must belong to our driver.
    pub fn steer(&mut self, controller: &Controller) {
        self.steered = Some((
            controller.name.clone(),
            controller.pi_dir().join("check_blocks"),
        ));
        self.max_blocks = self
            .max_blocks
            .min((Probe::MAX_LEN / self.layout.format.stride()) as u64);
    }

    /// Reads block 0, and returns the disk unless the read fails for another cause than damage.
    pub fn check_responds(self) -> Result<Self> {
        self.read_raw(&mut BlockBuffer::new(self.layout, 0..1))
            .map(|_| self)
    }

    /// Reads or writes `part` of `blocks` in one command. Returns `true` on success and `false` on
    /// damage. Any other failure is an error.
    fn transfer(
        &self,
        is_write: bool,
        blocks: &mut BlockBuffer,
        part: &Range<u64>,
        is_checked: bool,
    ) -> Result<bool> {
        let first = part.start;
        let command = (first, self.layout.command(part, is_checked));
        let (data, metadata) = blocks.buffers(part);
        with_path(&self.name, None, || {
            match self.namespace.transfer(is_write, command, data, metadata) {
                Ok(status) => match Outcome::of(status) {
                    Outcome::Success => Ok(Ok(true)),
                    Outcome::Damage => Ok(Ok(false)),
                    Outcome::NoPath => Ok(Err(Some(status))),
                    Outcome::Stop(cause) => {
                        bail!("cannot reach block {first} of {}: {cause}", self.name)
                    }
                },
                Err(errno) if lacks_path(errno) => Ok(Err(None)),
                Err(errno) => bail!("cannot reach block {first} of {}: {errno}", self.name),
            }
        })
    }

    /// Has our driver make a checked read through the path whose `check_blocks` is `file`. The
    /// result is as for [`Self::transfer`].
    fn read_steered(&self, file: &Path, blocks: &mut BlockBuffer) -> Result<bool> {
        let range = blocks.range.clone();
        let request = format!("{} {} {}", self.nsid, range.start, range.end - range.start);
        with_path(&self.name, self.chosen_path(), || {
            match fs::write(file, &request)
                .map_err(|error| error.raw_os_error().map_or(Errno::EIO, Errno::from_raw))
            {
                Ok(()) => Ok(Ok(true)),
                Err(Errno::EILSEQ) => Ok(Ok(false)),
                // `check_blocks` gives no NVMe status, and only the status tells damage from other
                // causes. So repeat the read as a passthrough command.
                Err(Errno::EIO) => self
                    .transfer(false, blocks, &range, true)
                    .map(|_| Ok(false)),
                Err(errno) if lacks_path(errno) || errno == Errno::ENOENT => Ok(Err(None)),
                Err(errno) => bail!("the path cannot read block {}: {errno}", range.start),
            }
        })
    }

    /// Reads `blocks` with no check. Returns whether the read succeeded.
    pub fn read_raw(&self, blocks: &mut BlockBuffer) -> Result<bool> {
        self.transfer(false, blocks, &blocks.range.clone(), false)
    }

    /// Reads `blocks` with every check on. Returns `None` if all are sound, and otherwise where the
    /// damage is, as far as that is known.
    pub fn read(&self, blocks: &mut BlockBuffer) -> Result<Option<ReadFailure>> {
        let range = blocks.range.clone();
        let is_sound = match &self.steered {
            Some((_, file)) => self.read_steered(file, blocks)?,
            None => self.transfer(false, blocks, &range, true)?,
        };
        if !is_sound {
            return Ok(Some(
                self.blame(&range)
                    .map_or(ReadFailure::Medium, ReadFailure::Path),
            ));
        }
        let mut unchecked = range.filter(|_| !self.is_protected && self.steered.is_none());
        let bad = unchecked.find_map(|block| Some((block, blocks.check(block)?)));
        Ok(bad.map(|(block, mismatch)| {
            // The block has passed the target's check, so a path has damaged it. Nothing here tells
            // which path the read took, so all are named.
            ReadFailure::Path(BadBlock::of(block, mismatch.field, &self.path_names()))
        }))
    }

    /// The name of the controller that was given to [`Self::steer`], if any was.
    pub fn chosen_path(&self) -> Option<&str> {
        self.steered.as_ref().map(|(name, _)| name.as_str())
    }

    /// The names of the controllers of all paths, separated by commas.
    pub fn path_names(&self) -> String {
        join(
            self.controllers.iter().map(|controller| &controller.name),
            ",",
        )
    }

    /// The block of `range` that a path has just damaged, according to our driver's
    /// `pi/last_error`.
    fn blame(&self, range: &Range<u64>) -> Option<BadBlock> {
        let last = |controller: &Controller| {
            HostError::parse(&read::<String>(controller.pi_dir().join("last_error"))?)
        };
        let is_used = |controller: &&Controller| {
            self.chosen_path()
                .is_none_or(|name| name == controller.name)
        };
        let errors = self.controllers.iter().filter(is_used).filter_map(last);
        let fresh = errors.filter(|error| {
            error.nsid == Some(self.nsid.into())
                && error.block.is_some_and(|block| range.contains(&block))
                && error.age_ms.is_some_and(|age| age < FRESH_MS)
        });
        let last = fresh.min_by_key(|error| error.age_ms)?;
        let controller = last.origin.filter(|origin| origin.starts_with("nvme"))?;
        Some(BadBlock::new(last.block?, &last.check?, &controller))
    }

    /// Writes `part` of the blocks with their metadata, in one command that the target checks.
    pub fn write(&self, blocks: &mut BlockBuffer, part: &Range<u64>) -> Result<()> {
        ensure!(
            self.transfer(true, blocks, part, true)?,
            "the target has refused the write of block {}",
            part.start
        );
        Ok(())
    }

    pub fn flush(&self) -> Result<()> {
        self.namespace.flush()
    }
}

/// Why a read with every check on has failed.
pub enum ReadFailure {
    /// No path is known to be at fault, so the stored blocks are suspected.
    Medium,
    /// A path has damaged this block in transit.
    Path(BadBlock),
}
