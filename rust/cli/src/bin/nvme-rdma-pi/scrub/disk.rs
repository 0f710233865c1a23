// SPDX-License-Identifier: GPL-2.0

//! The disk that is scrubbed, and its commands.

use super::blocks::{Blocks, Shape};
use super::{examine::Bad, is_interrupted};
use crate::host::{Controller, Host, Protection};
use crate::{damage::HostError, device};
use anyhow::{bail, ensure, Context, Result};
use nix::errno::Errno;
use pi_host::Probe;
use std::path::{Path, PathBuf};
use std::{fs, fs::File, ops::Range, thread, time::Duration};
use tools::stop::{Meaning, Outage};
use tools::{ffi::Namespace, output::join, system::read};

/// The most bytes in a command, with its metadata.
const MAX_COMMAND: u64 = 512 << 10;
/// A passthrough command is never retried by the kernel, so one that finds no path is tried again
/// here, at this pace, for a minute.
const PAUSE: Duration = Duration::from_millis(500);
const TRIES: usize = 120;
/// The driver keeps the time of an error that it takes for a repeat, for up to five seconds.
const FRESH_MS: u64 = 6000;

pub struct Disk {
    pub name: String,
    pub shape: Shape,
    pub block_bytes: u64,
    pub blocks: u64,
    /// The most blocks in a command.
    pub max_blocks: u64,
    nsid: u32,
    namespace: Namespace,
    controllers: Vec<Controller>,
    /// Whether the kernel checks each read on its arrival. If not, this program does.
    is_protected: bool,
    /// The controller that [`Disk::read`] is to go through, and its file `check_blocks`.
    steered: Option<(String, PathBuf)>,
}

/// Whether a command that fails so has not reached the target.
fn lacks_path(errno: Errno) -> bool {
    matches!(
        errno,
        Errno::EINTR | Errno::EAGAIN | Errno::ENODEV | Errno::ENXIO
    )
}

/// Repeats `attempt` while a path to the disk `name` may yet come back. An attempt that found no
/// path gives `Ok(Err(_))`, with its NVMe status if it had one. If a controller is `chosen`, no
/// other counts.
fn with_path<T>(
    name: &str,
    chosen: Option<&str>,
    mut attempt: impl FnMut() -> Result<Result<T, Option<u16>>>,
) -> Result<T> {
    let mut tries = 0;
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
        tries += 1;
        ensure!(
            outage.may_pass && tries < TRIES && !is_interrupted(),
            outage
        );
        thread::sleep(PAUSE);
    }
}

impl Disk {
    /// Opens it to be read, or alone and to be written too.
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
        let is_protected = paths
            .iter()
            .all(|(it, path)| it.pi.is_some() && path.protection == Protection::Host);

        let file = match is_for_writing {
            true => device::open_exclusively(node)?,
            false => File::open(node)?,
        };
        let namespace = with_path(&name, None, || {
            match Namespace::new(file.try_clone()?, nsid) {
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
        let shape = Shape {
            format,
            pi: format.pi.context("it has no PI")?,
            is_apart: read::<String>(dir.join("integrity/format")).is_some_and(|it| it != "none"),
        };
        let size = |file| read::<u64>(dir.join(file)).context("it has gone");
        let block_bytes = format.block_size as u64;
        let blocks = (size("size")? << 9) / block_bytes;
        ensure!(blocks != 0, "it has size 0; see 'nvme-rdma-pi doctor'");
        let limit = MAX_COMMAND.min(size("queue/max_hw_sectors_kb")? << 10);
        Ok(Self {
            name,
            shape,
            block_bytes,
            blocks,
            max_blocks: (limit / format.stride() as u64).max(1),
            nsid,
            namespace,
            controllers: paths.into_iter().map(|(it, _)| it).collect(),
            is_protected,
            steered: None,
        })
    }

    /// Has the checked reads go through `controller`, which is ours.
    pub fn steer(&mut self, controller: &Controller) {
        self.steered = Some((
            controller.name.clone(),
            controller.pi_dir().join("check_blocks"),
        ));
        self.max_blocks = self
            .max_blocks
            .min((Probe::MAX_LEN / self.shape.format.stride()) as u64);
    }

    /// Fails if a read is not answered for any cause but damage.
    pub fn answers(self) -> Result<Self> {
        self.read_raw(&mut Blocks::new(self.shape, 0..1))
            .map(|_| self)
    }

    /// Moves `part` of the blocks. Returns whether that has succeeded, and fails unless the cause
    /// of a failure is damage.
    fn transfer(
        &self,
        is_write: bool,
        blocks: &mut Blocks,
        part: &Range<u64>,
        is_checked: bool,
    ) -> Result<bool> {
        let first = part.start;
        let command = (first, self.shape.command(part, is_checked));
        let (data, metadata) = blocks.buffers(part);
        with_path(&self.name, None, || {
            match self.namespace.transfer(is_write, command, data, metadata) {
                Ok(status) => match Meaning::of(status) {
                    Meaning::Sound => Ok(Ok(true)),
                    Meaning::Damage => Ok(Ok(false)),
                    Meaning::NoPath => Ok(Err(Some(status))),
                    Meaning::Stop(cause) => {
                        bail!("cannot reach block {first} of {}: {cause}", self.name)
                    }
                },
                Err(errno) if lacks_path(errno) => Ok(Err(None)),
                Err(errno) => bail!("cannot reach block {first} of {}: {errno}", self.name),
            }
        })
    }

    /// The same for a checked read through the path whose `check_blocks` is `file`.
    fn read_steered(&self, file: &Path, blocks: &mut Blocks) -> Result<bool> {
        let range = blocks.range.clone();
        let request = format!("{} {} {}", self.nsid, range.start, range.end - range.start);
        with_path(&self.name, self.chosen_path(), || {
            match fs::write(file, &request)
                .map_err(|error| error.raw_os_error().map_or(Errno::EIO, Errno::from_raw))
            {
                Ok(()) => Ok(Ok(true)),
                Err(Errno::EILSEQ) => Ok(Ok(false)),
                // Only a command of our own gets the status, which tells damage from other causes.
                Err(Errno::EIO) => self
                    .transfer(false, blocks, &range, true)
                    .map(|_| Ok(false)),
                Err(errno) if lacks_path(errno) || errno == Errno::ENOENT => Ok(Err(None)),
                Err(errno) => bail!("the path cannot read block {}: {errno}", range.start),
            }
        })
    }

    /// Reads the blocks as they are. Returns whether that succeeded.
    pub fn read_raw(&self, blocks: &mut Blocks) -> Result<bool> {
        self.transfer(false, blocks, &blocks.range.clone(), false)
    }

    /// Reads the blocks with every check on. Returns where any damage is, as far as that is known.
    pub fn read(&self, blocks: &mut Blocks) -> Result<Option<Verdict>> {
        let range = blocks.range.clone();
        let is_sound = match &self.steered {
            Some((_, file)) => self.read_steered(file, blocks)?,
            None => self.transfer(false, blocks, &range, true)?,
        };
        if !is_sound {
            return Ok(Some(
                self.blame(&range).map_or(Verdict::Medium, Verdict::Path),
            ));
        }
        let mut unchecked = range.filter(|_| !self.is_protected && self.steered.is_none());
        let bad = unchecked.find_map(|block| Some((block, blocks.check(block)?)));
        Ok(bad.map(|(block, mismatch)| {
            // The target has passed it, and nothing here tells which path it took.
            Verdict::Path(Bad::of(block, mismatch.field, &self.path_names()))
        }))
    }

    pub fn chosen_path(&self) -> Option<&str> {
        self.steered.as_ref().map(|(name, _)| name.as_str())
    }

    pub fn path_names(&self) -> String {
        join(self.controllers.iter().map(|it| &it.name), ",")
    }

    /// What our driver has just recorded of damage in those blocks.
    fn blame(&self, range: &Range<u64>) -> Option<Bad> {
        let last =
            |it: &Controller| HostError::parse(&read::<String>(it.pi_dir().join("last_error"))?);
        let is_used = |it: &&Controller| self.chosen_path().is_none_or(|name| name == it.name);
        let errors = self.controllers.iter().filter(is_used).filter_map(last);
        let fresh = errors.filter(|it| {
            it.nsid == Some(self.nsid.into())
                && it.block.is_some_and(|block| range.contains(&block))
                && it.age_ms.is_some_and(|age| age < FRESH_MS)
        });
        let last = fresh.min_by_key(|it| it.age_ms)?;
        let controller = last.origin.filter(|it| it.starts_with("nvme"))?;
        Some(Bad::new(last.block?, &last.check?, &controller))
    }

    /// Writes `part` of the blocks with their metadata, in one command that the target checks.
    pub fn write(&self, blocks: &mut Blocks, part: &Range<u64>) -> Result<()> {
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
pub enum Verdict {
    Medium,
    /// A path has damaged that block.
    Path(Bad),
}
