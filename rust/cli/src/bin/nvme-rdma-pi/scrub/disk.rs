// SPDX-License-Identifier: GPL-2.0

//! The disk that is scrubbed, and its commands.

use super::blocks::{Blocks, Shape};
use super::{examine::Bad, is_interrupted};
use crate::host::{Controller, Host, Protection};
use crate::{damage::HostError, device};
use anyhow::{bail, ensure, Context, Result};
use nix::errno::Errno;
use pi_engine::status;
use std::{fs::File, ops::Range, path::Path, thread, time::Duration};
use tools::{ffi::Namespace, output::join, system::read};

/// The most bytes in a command, with its metadata.
const MAX_COMMAND: u64 = 512 << 10;
/// A passthrough command is never retried by the kernel, so one that finds no path is tried again
/// here, at this pace, for a minute.
const PAUSE: Duration = Duration::from_millis(100);
const TRIES: usize = 600;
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
}

impl Disk {
    /// Opens it to be read, or alone and to be written too.
    pub fn open(node: &Path, is_for_writing: bool) -> Result<Self> {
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
        let namespace = Namespace::new(file, nsid)?;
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
        })
    }

    /// Moves `part` of the blocks, and returns the status.
    fn transfer(
        &self,
        is_write: bool,
        blocks: &mut Blocks,
        part: &Range<u64>,
        is_checked: bool,
    ) -> Result<u16> {
        let first = part.start;
        let command = (first, self.shape.command(part, is_checked));
        let (data, metadata) = blocks.buffers(part);
        for _ in (0..TRIES).take_while(|&tried| tried == 0 || !is_interrupted()) {
            match self.namespace.transfer(is_write, command, data, metadata) {
                Ok(code) if status::is_refusal(code) => {
                    bail!("the command for block {first} was refused with status {code:#x}")
                }
                Ok(code) if !status::is_of_path(code) => return Ok(code),
                Ok(_) | Err(Errno::EINTR | Errno::EAGAIN) => thread::sleep(PAUSE),
                Err(error) => bail!("cannot reach block {first}: {error}"),
            }
        }
        bail!("no path is up")
    }

    /// Reads the blocks as they are. Returns whether that succeeded.
    pub fn read_raw(&self, blocks: &mut Blocks) -> Result<bool> {
        Ok(self.transfer(false, blocks, &blocks.range.clone(), false)? == 0)
    }

    /// Reads the blocks with every check on. Returns where any damage is, as far as that is known.
    pub fn read(&self, blocks: &mut Blocks) -> Result<Option<Verdict>> {
        let range = blocks.range.clone();
        if self.transfer(false, blocks, &range, true)? != 0 {
            return Ok(Some(
                self.blame(&range).map_or(Verdict::Medium, Verdict::Path),
            ));
        }
        let mut unchecked = range.filter(|_| !self.is_protected);
        let bad = unchecked.find_map(|block| Some((block, blocks.check(block)?)));
        Ok(bad.map(|(block, mismatch)| {
            // The target has passed it, and nothing here tells which path it took.
            Verdict::Path(Bad::of(block, mismatch.field, &self.path_names()))
        }))
    }

    pub fn path_names(&self) -> String {
        join(self.controllers.iter().map(|it| &it.name), ",")
    }

    /// What our driver has just recorded of damage in those blocks.
    fn blame(&self, range: &Range<u64>) -> Option<Bad> {
        let last =
            |it: &Controller| HostError::parse(&read::<String>(it.pi_dir().join("last_error"))?);
        let errors = self.controllers.iter().filter_map(last);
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
        let first = part.start;
        match self.transfer(true, blocks, part, true)? {
            0 => Ok(()),
            code => bail!("the write of block {first} failed with status {code:#x}"),
        }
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
