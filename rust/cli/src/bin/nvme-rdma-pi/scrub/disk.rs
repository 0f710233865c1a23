// SPDX-License-Identifier: GPL-2.0

//! The disk that is scrubbed, and its commands.

use super::{
    blocks::{Blocks, Shape},
    is_interrupted,
};
use crate::{
    device,
    host::{Controller, Host, LastError, Protection},
};
use anyhow::{bail, ensure, Context, Result};
use nix::errno::Errno;
use pi_engine::status;
use std::{fs::File, ops::Range, path::Path, thread, time::Duration};
use tools::{ffi::Namespace, system::read};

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
        ensure!(nix::unistd::geteuid().is_root(), "that needs root");
        let (name, dir) = device::find(node)?;
        let nsid = read(dir.join("nsid")).context("it is not an NVMe namespace")?;
        ensure!(
            !is_for_writing || read(dir.join("ro")) == Some(0),
            "it is read-only"
        );

        let Host {
            mut controllers,
            others,
            ..
        } = Host::read();
        controllers.extend(others);
        controllers.retain_mut(|controller| {
            controller.namespaces.retain(|it| it.disk == name);
            !controller.namespaces.is_empty()
        });
        let paths = || controllers.iter().map(|it| (it, &it.namespaces[0]));
        if let Some((controller, _)) = paths().find(|(_, path)| path.metadata_bytes == 0) {
            ensure!(
                paths().any(|(_, path)| path.metadata_bytes != 0),
                "it has no PI"
            );
            bail!(
                "its path through {} has no PI; disconnect that first",
                controller.name
            );
        }
        let is_protected =
            paths().all(|(it, path)| it.pi.is_some() && path.protection == Protection::Host);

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
        let blocks = (size("size")? << 9) / format.block_size as u64;
        ensure!(blocks != 0, "it has size 0; see 'nvme-rdma-pi doctor'");
        let limit = MAX_COMMAND.min(size("queue/max_hw_sectors_kb")? << 10);
        let max_blocks = (limit / format.stride() as u64).max(1);
        Ok(Self {
            name,
            shape,
            blocks,
            max_blocks,
            nsid,
            namespace,
            controllers,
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
        let command = (part.start, self.shape.command(part, is_checked));
        let (data, metadata) = blocks.buffers(part);
        for _ in (0..TRIES).take_while(|&tried| tried == 0 || !is_interrupted()) {
            match self.namespace.transfer(is_write, command, data, metadata) {
                Ok(code) if status::is_refusal(code) => bail!(
                    "the command for block {} was refused with status {code:#x}",
                    part.start
                ),
                Ok(code) if !status::is_of_path(code) => return Ok(code),
                Ok(_) | Err(Errno::EINTR | Errno::EAGAIN) => thread::sleep(PAUSE),
                Err(error) => {
                    return Err(error).context(format!("cannot reach block {}", part.start))
                }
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
            return Ok(Some(self.blame(&range).unwrap_or(Verdict::Medium)));
        }
        let mut unchecked = range.filter(|_| !self.is_protected);
        let bad = unchecked.find_map(|block| Some((block, blocks.check(block)?)));
        Ok(bad.map(|(block, mismatch)| {
            // The target has passed it, and nothing here tells which path it took.
            let names: Vec<_> = self.controllers.iter().map(|it| &*it.name).collect();
            Verdict::Path {
                block,
                check: super::name_of(mismatch.field),
                controller: names.join(","),
            }
        }))
    }

    /// What our driver has just recorded of damage in those blocks.
    fn blame(&self, range: &Range<u64>) -> Option<Verdict> {
        let errors = self
            .controllers
            .iter()
            .filter_map(|it| LastError::read(&it.pi_dir()));
        let fresh = errors.filter(|it| {
            it.nsid == Some(self.nsid.into())
                && it.block.is_some_and(|block| range.contains(&block))
                && it.age_ms.is_some_and(|age| age < FRESH_MS)
        });
        let last = fresh.min_by_key(|it| it.age_ms)?;
        let controller = last.origin.filter(|it| it.starts_with("nvme"))?;
        Some(Verdict::Path {
            block: last.block?,
            check: last.check?,
            controller,
        })
    }

    /// Writes `part` of the blocks with their metadata, in one command that the target checks.
    pub fn write(&self, blocks: &mut Blocks, part: &Range<u64>) -> Result<()> {
        let code = self.transfer(true, blocks, part, true)?;
        ensure!(
            code == 0,
            "the write of block {} failed with status {code:#x}",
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
    Path {
        block: u64,
        check: String,
        controller: String,
    },
}
