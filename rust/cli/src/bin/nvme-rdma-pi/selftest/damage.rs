// SPDX-License-Identifier: GPL-2.0

//! The checks that send or store a bad block, and expect it to be refused.
//!
//! A bad block is made from good ones, as they cross the wire, so the format does not matter here.
//! A changed bit of data makes the guard wrong, and a neighbour's tuple the reference tag.

use super::{
    blocks::fresh_data,
    report::{Report, Verdict},
    scratch::{NvmePath, Scratch, AREA},
};
use crate::host::Pi;
use anyhow::{bail, ensure, Context, Result};
use serde::Deserialize;
use std::{fs, process::Command};
use tools::system::{program, run};

/// The checks that a command can ask for, as bits of its dword 12.
const CHECK_GUARD: u32 = 1 << 28;
const CHECK_REF_TAG: u32 = 1 << 26;
/// A command cannot choose its path, so this many are sent for each before one is given up on.
const TRIES: usize = 8;

#[derive(Clone, Copy, PartialEq)]
enum Fault {
    Guard,
    RefTag,
}

impl Fault {
    fn count(self, pi: &Pi) -> u64 {
        match self {
            Self::Guard => pi.guard_errors,
            Self::RefTag => pi.reftag_errors,
        }
    }
}

/// Moves single blocks with their metadata, through nvme-cli.
struct Raw<'a> {
    scratch: &'a Scratch,
    path: &'a NvmePath,
    dir: tempfile::TempDir,
}

impl Raw<'_> {
    fn command(&self, direction: &str, opcode: u8, block: u64, checks: u32) -> Command {
        let namespace = &self.path.namespace;
        let (mut data, metadata) = (namespace.block_bytes, namespace.metadata_bytes);
        let mut command = program("nvme");
        command
            .arg("io-passthru")
            .arg(&self.scratch.device)
            .arg(direction);
        // Only tuples that are apart from the data can be offloaded, and they need a profile.
        match self.is_apart() {
            true => drop(command.args([&format!("--metadata-len={metadata}"), "--metadata=tuple"])),
            false => data += metadata,
        }
        command.current_dir(&self.dir).args([
            format!("--opcode={opcode}"),
            format!("--namespace-id={}", namespace.nsid),
            format!("--cdw10={block}"),
            format!("--cdw12={checks}"),
            format!("--cdw14={block}"),
            format!("--data-len={data}"),
            "--input-file=data".to_owned(),
        ]);
        command
    }

    fn is_apart(&self) -> bool {
        let mut paths = self.scratch.paths.iter().map(|path| &path.namespace);
        paths.all(|it| it.integrity_profile.is_some() && it.metadata_bytes == 8)
    }

    /// The block's data, and then its metadata.
    fn read(&self, block: u64) -> Result<Vec<u8>> {
        self.stage(&[], &[])?;
        run(&mut self.command("--read", 2, block, 0))?;
        let file = |name| fs::read(self.dir.path().join(name));
        let bytes = [file("data")?, file("tuple")?].concat();
        let len = self.scratch.blocks.size + self.path.namespace.metadata_bytes as usize;
        ensure!(
            bytes.len() == len,
            "nvme-cli read {} bytes of {len}",
            bytes.len()
        );
        Ok(bytes)
    }

    fn stage(&self, data: &[u8], tuple: &[u8]) -> Result<()> {
        fs::write(self.dir.path().join("data"), data)?;
        Ok(fs::write(self.dir.path().join("tuple"), tuple)?)
    }

    fn write(&self, block: u64, bytes: &[u8], checks: u32) -> Result<()> {
        let len = if self.is_apart() {
            self.scratch.blocks.size
        } else {
            bytes.len()
        };
        self.stage(&bytes[..len], &bytes[len..])?;
        run(&mut self.command("--write", 1, block, checks)).map(drop)
    }

    /// Whether each block has a reference tag of its own, which it does not with Type 3.
    fn has_ref_tags(&self) -> Result<bool> {
        #[derive(Deserialize)]
        struct Identify {
            dps: u8,
        }
        let json = run(program("nvme")
            .args(["id-ns", "--output-format=json"])
            .arg(&self.scratch.device))?;
        Ok(serde_json::from_str::<Identify>(&json)?.dps & 7 != 3)
    }

    /// Writes good data to `block` and the next, and returns it with a bad block to replace it.
    fn prepare(&self, block: u64, fault: Fault) -> Result<(Vec<u8>, Vec<u8>)> {
        let blocks = &self.scratch.blocks;
        let good = fresh_data(2 * blocks.size);
        blocks.write(block * blocks.size as u64, &good, 0)?;
        let mut bad = self.read(block + u64::from(fault == Fault::RefTag))?;
        bad[0] ^= u8::from(fault == Fault::Guard);
        Ok((good, bad))
    }
}

/// Runs `attempt`, which must fail a PI check, and returns the path that counted the failure.
fn refusing_path(
    scratch: &Scratch,
    fault: Fault,
    attempt: impl FnOnce() -> Result<()>,
) -> Result<usize> {
    let counts = || -> Result<Vec<u64>> {
        scratch
            .paths
            .iter()
            .map(|path| Ok(fault.count(&path.pi()?)))
            .collect()
    };
    let before = counts()?;
    let Err(error) = attempt() else {
        bail!("a bad block was accepted");
    };
    let changed = before
        .iter()
        .zip(counts()?)
        .position(|(&before, after)| after != before);
    changed
        .ok_or(error)
        .context("a bad block failed, but not its PI check")
}

/// Sends one bad block. Returns the path that carried it, and what became of it.
fn send(raw: &Raw<'_>, block: u64, fault: Fault, turns: usize) -> Result<(usize, Verdict)> {
    let (scratch, (good, bad)) = (raw.scratch, raw.prepare(block, fault)?);
    let start = block * scratch.blocks.size as u64;
    for _ in 0..turns {
        scratch.blocks.compare(start, &good, 0)?;
    }
    let check = if fault == Fault::Guard {
        CHECK_GUARD
    } else {
        CHECK_REF_TAG
    };
    let index = refusing_path(scratch, fault, || raw.write(block, &bad, check))?;
    let error = scratch.paths[index]
        .pi()?
        .last_error
        .context("the driver kept no record")?;
    let verdict = if error.found_by.as_deref() != Some("target") {
        Verdict::Fail("the target accepted a bad block; only the host noticed".into())
    } else if error.expected.is_none() {
        Verdict::Fail("the host did not notice a bad block; only the target did".into())
    } else if let Err(error) = scratch.blocks.compare(start, &good, 0) {
        Verdict::Fail(format!(
            "a block that was refused has been stored: {error:#}"
        ))
    } else {
        Verdict::Pass("both ends refused it, and the disk kept its data".into())
    };
    Ok((index, verdict))
}

/// Sends bad blocks, from `first` on, until every path has had one.
fn check_writes(raw: &Raw<'_>, first: u64, fault: Fault) -> Vec<Verdict> {
    let count = raw.scratch.paths.len();
    let mut verdicts = vec![None; count];
    let mut otherwise = Verdict::Skip("no bad block took this path".into());
    for attempt in 0..TRIES * count {
        // The driver takes damage in the same block for the event that it already knows.
        match send(
            raw,
            first + 2 * attempt as u64,
            fault,
            attempt % (count + 1),
        ) {
            Ok((index, verdict @ Verdict::Pass(_))) => drop(verdicts[index].get_or_insert(verdict)),
            Ok((index, verdict)) => verdicts[index] = Some(verdict),
            Err(error) => {
                // No path has counted it, so none can be trusted.
                (verdicts, otherwise) = (vec![None; count], Verdict::Fail(format!("{error:#}")));
                break;
            }
        }
        if verdicts.iter().all(Option::is_some) {
            break;
        }
    }
    verdicts
        .into_iter()
        .map(|it| it.unwrap_or_else(|| otherwise.clone()))
        .collect()
}

/// Stores a block with a wrong guard, and has each path in turn fail to read it.
fn check_read(raw: &Raw<'_>, block: u64) -> Result<Verdict> {
    let (scratch, (_, bad)) = (raw.scratch, raw.prepare(block, Fault::Guard)?);
    let (blocks, start) = (&scratch.blocks, block * scratch.blocks.size as u64);
    if raw.write(block, &bad, 0).is_err() {
        return Ok(Verdict::Skip(
            "the target does not store a bad block".into(),
        ));
    }
    for _ in &scratch.paths {
        refusing_path(scratch, Fault::Guard, || {
            blocks.read(start, blocks.size, 0).map(drop)
        })?;
    }
    Ok(Verdict::Pass(
        "a block with a wrong guard is not delivered".into(),
    ))
}

pub fn check(scratch: &Scratch, report: &mut Report) -> Result<()> {
    if let Some(obstacle) = scratch.paths.iter().find_map(|path| path.obstacle.as_ref()) {
        for name in ["bad-guard", "bad-ref-tag", "bad-read"] {
            report.add(name, None, Verdict::Skip(obstacle.clone()));
        }
        return Ok(());
    }
    let (path, dir) = (&scratch.paths[0], tempfile::tempdir()?);
    let raw = Raw { scratch, path, dir };
    let first = AREA.start / scratch.blocks.size as u64;
    let span = (2 * TRIES * scratch.paths.len()) as u64;
    for (name, fault, first) in [
        ("bad-guard", Fault::Guard, first),
        ("bad-ref-tag", Fault::RefTag, first + span),
    ] {
        if fault == Fault::RefTag && !raw.has_ref_tags()? {
            report.add(
                name,
                None,
                Verdict::Skip("Type 3 has no reference tags".into()),
            );
            continue;
        }
        for (path, verdict) in scratch.paths.iter().zip(check_writes(&raw, first, fault)) {
            report.add(name, Some(&path.controller.name), verdict);
        }
    }
    let verdict = check_read(&raw, first + 2 * span);
    // The bad blocks are overwritten, so that nothing trips over them later.
    let zeros = vec![0; (2 * span + 2) as usize * scratch.blocks.size];
    let verdict = scratch.blocks.write(AREA.start, &zeros, 0).and(verdict);
    report.add(
        "bad-read",
        None,
        verdict.unwrap_or_else(|error| Verdict::Fail(format!("{error:#}"))),
    );
    Ok(())
}
