// SPDX-License-Identifier: GPL-2.0

//! The checks that send or store a bad block, and expect it to be refused.
//!
//! A bad block is made from a good one that was read with its metadata, so this file needs to know
//! nothing of the tuple's format. A changed bit of data makes the guard wrong, and a copy of the
//! next block has the wrong reference tag.

use super::direct_io::{fresh_data, with_buffer};
use super::report::Report;
use super::report::Verdict::{self, Fail, Pass, Skip};
use super::scratch::{Scratch, AREA};
use anyhow::{bail, ensure, Context, Result};
use pi_engine::Command;
use t10pi::PiType;
use tools::ffi::OpenNamespace;

/// A command cannot choose its path, so up to this many bad blocks are sent for each path before a
/// path that got none is skipped.
const TRIES: usize = 8;

/// What is wrong with a bad block. Each value is an index into the array of `Errors::each`.
#[derive(Clone, Copy, PartialEq)]
enum Fault {
    Guard = 0,
    RefTag = 1,
}

/// Reads and writes single blocks with their metadata, by passthrough commands.
struct Passthrough<'a> {
    scratch: &'a Scratch,
    namespace: OpenNamespace,
}

impl<'a> Passthrough<'a> {
    fn new(scratch: &'a Scratch) -> Result<Self> {
        let file = scratch.blocks.file.try_clone()?;
        let namespace = OpenNamespace::new(file, scratch.paths[0].namespace.nsid)?;
        let is_same = namespace.format().block_size == scratch.blocks.size;
        ensure!(is_same, "the namespace now reports another block size");
        Ok(Self { scratch, namespace })
    }

    /// Reads or writes `bytes`, which are a block's data and then its metadata.
    fn transfer(&self, is_write: bool, block: u64, control: u16, bytes: &mut [u8]) -> Result<()> {
        // Only tuples that are apart from the data can be offloaded, and they need a profile.
        let mut paths = self.scratch.paths.iter().map(|path| &path.namespace);
        let is_apart =
            paths.all(|path| path.integrity_profile.is_some() && path.metadata_bytes == 8);
        let (size, len) = (self.scratch.blocks.size, bytes.len());
        let command = Command {
            control,
            ref_tag: block,
            ..Command::default()
        };
        with_buffer(len, 0, |buffer| {
            buffer.copy_from_slice(bytes);
            let (data, apart) = buffer.split_at_mut(if is_apart { size } else { len });
            let code = self
                .namespace
                .transfer(is_write, (block, command), data, apart)?;
            bytes.copy_from_slice(buffer);
            ensure!(code == 0, "block {block} failed with status {code:#x}");
            Ok(())
        })
    }

    /// Writes good data to `block` and the next block. Returns that data, and a bad block with its
    /// metadata that has `fault` when it is written to `block`.
    fn prepare(&self, block: u64, fault: Fault) -> Result<(Vec<u8>, Vec<u8>)> {
        let blocks = &self.scratch.blocks;
        let good = fresh_data(2 * blocks.size);
        blocks.write(block * blocks.size as u64, &good, 0)?;
        let mut bad = vec![0; self.namespace.format().stride()];
        let source = block + u64::from(fault == Fault::RefTag);
        self.transfer(false, source, 0, &mut bad)?;
        bad[0] ^= u8::from(fault == Fault::Guard);
        Ok((good, bad))
    }

    /// Runs `attempt`, which must fail a PI check, and returns the index of the path that counted
    /// the failure.
    fn refusing_path(&self, fault: Fault, attempt: impl FnOnce() -> Result<()>) -> Result<usize> {
        let paths = 0..self.scratch.paths.len();
        let count = |index: usize| {
            anyhow::Ok(self.scratch.paths[index].pi()?.errors.each()[fault as usize])
        };
        let before = paths.clone().map(count).collect::<Result<Vec<_>>>()?;
        let error = attempt().err().context("a bad block was accepted")?;
        for index in paths {
            if count(index)? != before[index] {
                return Ok(index);
            }
        }
        bail!("a bad block failed, but not its PI check: {error:#}")
    }

    /// Sends one bad block, after `turns` reads that move the round robin on. Returns the index of
    /// the path that carried the block, and the verdict.
    fn send(&self, block: u64, fault: Fault, turns: usize) -> Result<(usize, Verdict)> {
        let (blocks, (good, mut bad)) = (&self.scratch.blocks, self.prepare(block, fault)?);
        let compare = || blocks.compare(block * blocks.size as u64, &good, 0);
        (0..turns).try_for_each(|_| compare())?;
        let check = match fault {
            Fault::Guard => Command::CHECK_GUARD,
            Fault::RefTag => Command::CHECK_REF_TAG,
        };
        let index = self.refusing_path(fault, || self.transfer(true, block, check, &mut bad))?;
        let error = self.scratch.paths[index].pi()?.last_error;
        let error = error.context("the driver kept no record")?;
        let verdict = if error.found_by.as_deref() != Some("target") {
            Fail("the target accepted a bad block; only the host noticed".into())
        } else if error.expected.is_none() {
            Fail("the host did not notice a bad block; only the target did".into())
        } else if let Err(error) = compare() {
            Fail(format!("a refused block has been stored: {error:#}"))
        } else {
            Pass("both ends refused it, and the disk kept its data".into())
        };
        Ok((index, verdict))
    }

    /// Sends bad blocks, from `first` on, until every path has had one.
    fn check_writes(&self, first: u64, fault: Fault) -> Vec<Verdict> {
        let count = self.scratch.paths.len();
        let mut verdicts = vec![Skip("no bad block took this path".into()); count];
        let is_open = |verdict: &Verdict| matches!(verdict, Skip(_));
        for attempt in 0..TRIES * count {
            // Each attempt uses other blocks, because the driver takes further damage in the same
            // block for a repeat of the error that it has recorded.
            match self.send(first + 2 * attempt as u64, fault, attempt % (count + 1)) {
                Ok((index, Pass(_))) if !is_open(&verdicts[index]) => {}
                Ok((index, verdict)) => verdicts[index] = verdict,
                // No path has counted the bad block, so none can be trusted.
                Err(error) => verdicts.fill(failure(error)),
            }
            if !verdicts.iter().any(is_open) {
                break;
            }
        }
        verdicts
    }

    /// Stores a block with a wrong guard, and has each path in turn fail to read it.
    fn check_read(&self, block: u64) -> Result<Verdict> {
        let (blocks, (_, mut bad)) = (&self.scratch.blocks, self.prepare(block, Fault::Guard)?);
        if self.transfer(true, block, 0, &mut bad).is_err() {
            return Ok(Skip("the target does not store a bad block".into()));
        }
        let start = block * blocks.size as u64;
        for _ in &self.scratch.paths {
            let read = || blocks.read(start, blocks.size, 0).map(drop);
            self.refusing_path(Fault::Guard, read)?;
        }
        Ok(Pass("a block with a wrong guard is not delivered".into()))
    }
}

fn failure(error: anyhow::Error) -> Verdict {
    Fail(format!("{error:#}"))
}

pub fn check(scratch: &Scratch, report: &mut Report) {
    let passthrough = match scratch.paths.iter().find_map(|path| path.obstacle()) {
        Some(obstacle) => Err(Skip(obstacle.into())),
        None => Passthrough::new(scratch).map_err(failure),
    };
    let passthrough = match passthrough {
        Ok(passthrough) => passthrough,
        Err(verdict) => {
            let names = ["bad-guard", "bad-ref-tag", "bad-read"].into_iter();
            return names.for_each(|name| report.add(name, None, verdict.clone()));
        }
    };
    let first = AREA.start / scratch.blocks.size as u64;
    let span = (2 * TRIES * scratch.paths.len()) as u64;
    let mut check_writes = |name, first, fault| {
        for (path, verdict) in scratch
            .paths
            .iter()
            .zip(passthrough.check_writes(first, fault))
        {
            report.add(name, Some(path), verdict);
        }
    };
    check_writes("bad-guard", first, Fault::Guard);
    if passthrough.namespace.format().pi.map(|pi| pi.pi_type) == Some(PiType::Type3) {
        let verdict = Skip("Type 3 has no reference tags".into());
        report.add("bad-ref-tag", None, verdict);
    } else {
        check_writes("bad-ref-tag", first + span, Fault::RefTag);
    }
    let verdict = passthrough.check_read(first + 2 * span);
    // The bad blocks are overwritten, so that nothing trips over them later.
    let zeros = vec![0; (2 * span + 2) as usize * scratch.blocks.size];
    let verdict = scratch.blocks.write(AREA.start, &zeros, 0).and(verdict);
    report.add("bad-read", None, verdict.unwrap_or_else(failure));
}
