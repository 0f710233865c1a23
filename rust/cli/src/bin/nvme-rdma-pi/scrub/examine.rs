// SPDX-License-Identifier: GPL-2.0

//! Finds each bad block in a range whose checked read has failed, and restamps the blocks that
//! `--restamp` allows.
//!
//! A failed command names one block at most. So the range is read again with no check, and each
//! tuple is checked here. A block counts only if it is bad a second time, since a write may have
//! raced with the first read.

use super::bad_block::{BadBlock, MEDIUM};
use super::disk::{Disk, ReadFailure};
use super::{args::Restamp, blocks::BlockBuffer};
use anyhow::{bail, Result};
use pi_engine::StockTag;
use std::ops::Range;
use t10pi::Field;

/// So many blocks in a row that are each the same distance from their tags were most likely
/// misplaced, and a new tag would hide that for good. Stock writes leave such a run only if as many
/// of them overlapped, each one block before the last.
const MISPLACED_RUN: usize = 8;
/// The parts into which [`Examiner::expect_drive`] divides a disk, to tell whether any part can be
/// read.
const PLACES: u64 = 8;

/// Examines the failed reads of `disk`. With `restamp`, it also rewrites the tuples of bad blocks.
pub struct Examiner<'a> {
    pub disk: &'a Disk,
    pub restamp: Option<Restamp>,
}

impl Examiner<'_> {
    /// The bad blocks of `range`, in order. `failure` is what the checked read of `range` returned.
    pub fn examine(&self, range: Range<u64>, failure: ReadFailure) -> Result<Vec<BadBlock>> {
        let first = match failure {
            ReadFailure::Path(bad) => Some(bad),
            ReadFailure::Medium => None,
        };
        self.trust_paths(first.as_slice())?;
        let mut all = self.find(range.clone())?;
        all.extend(first);
        if all.is_empty() {
            all.extend(self.blame_chosen_path(range)?);
        }
        all.sort_by_key(|bad| bad.block);
        all.dedup_by_key(|bad| bad.block);
        Ok(all)
    }

    /// [`Self::find`] reads through any path. If the blocks are sound that way, and the chosen path
    /// fails them again, the fault is that path's, whatever the driver has made of it.
    fn blame_chosen_path(&self, range: Range<u64>) -> Result<Option<BadBlock>> {
        let Some(controller) = self.disk.chosen_path() else {
            return Ok(None);
        };
        let failure = self
            .disk
            .read(&mut BlockBuffer::new(self.disk.layout, range.clone()))?;
        Ok(failure.map(|_| BadBlock::new(range.start, "read", controller)))
    }

    /// Fails if blocks are to be restamped and a path has damaged any of `found`, because a new
    /// guard would vouch for whatever the path had done to the data.
    fn trust_paths(&self, found: &[BadBlock]) -> Result<()> {
        let on_path = found.iter().find(|bad| !bad.is_on_medium());
        if let Some(BadBlock { block, origin, .. }) = on_path.filter(|_| self.restamp.is_some()) {
            bail!("block {block} was damaged on the path {origin}; mend or disconnect that first");
        }
        Ok(())
    }

    /// Whether a block has the same bytes when it lies at another place in a transfer. A path that
    /// always damages the same byte of a packet would otherwise pass for the medium.
    fn is_same_elsewhere(&self, blocks: &mut BlockBuffer, block: u64) -> Result<bool> {
        let start = block.saturating_sub((block == blocks.range.start).into());
        let mut moved = BlockBuffer::new(self.disk.layout, start..block + 1);
        Ok(!self.disk.read_raw(&mut moved)? || moved.block(block) == blocks.block(block))
    }

    /// Fails unless some block of the disk can be read. A target reports the loss of its drive with
    /// the same status as a bad block, but does so for every block.
    fn expect_drive(&self) -> Result<()> {
        let Disk {
            name,
            layout,
            blocks,
            ..
        } = self.disk;
        for block in (0..=PLACES).map(|place| (blocks - 1) / PLACES * place) {
            if self
                .disk
                .read_raw(&mut BlockBuffer::new(*layout, block..block + 1))?
            {
                return Ok(());
            }
        }
        bail!("no part of {name} can be read: its drive has failed, has gone, is locked, or is reserved by another machine than the target")
    }

    /// Reads `range` twice with no check, and returns the bad blocks, restamped where allowed. A
    /// range that cannot be read even so is halved until the unreadable blocks are found.
    fn find(&self, range: Range<u64>) -> Result<Vec<BadBlock>> {
        let layout = self.disk.layout;
        let [mut blocks, mut again] = [0; 2].map(|_| BlockBuffer::new(layout, range.clone()));
        if !self.disk.read_raw(&mut blocks)? || !self.disk.read_raw(&mut again)? {
            let middle = range.start + (range.end - range.start) / 2;
            if middle == range.start {
                self.expect_drive()?;
                return Ok(vec![BadBlock::new(middle, "read", MEDIUM)]);
            }
            let mut all = self.find(range.start..middle)?;
            all.extend(self.find(middle..range.end)?);
            return Ok(all);
        }

        let mut all = Vec::new();
        for block in range {
            let Some(mismatch) = blocks.check(block) else {
                continue;
            };
            let is_steady = blocks.block(block) == again.block(block)
                && (mismatch.field == Field::RefTag
                    || self.is_same_elsewhere(&mut blocks, block)?);
            // A disk can have millions of wrong tags, too many to ask the target about each.
            let failure = match is_steady && mismatch.field == Field::RefTag {
                true => Some(ReadFailure::Medium),
                false => self
                    .disk
                    .read(&mut BlockBuffer::new(layout, block..block + 1))?,
            };
            let origin = match &failure {
                None => continue,
                Some(ReadFailure::Medium) if is_steady => MEDIUM,
                Some(ReadFailure::Medium) => &self.disk.path_names(),
                Some(ReadFailure::Path(bad)) => &bad.origin,
            };
            all.push(BadBlock {
                is_steady,
                stock_tag: blocks.stock_tag(block, mismatch),
                ..BadBlock::of(block, mismatch.field, origin)
            });
        }
        self.trust_paths(&all)?;
        self.mend(&mut blocks, &mut all)?;
        Ok(all)
    }

    /// Restamps the blocks in `all` that `--restamp` allows, and sets their `restamped`. Each write
    /// stores the data that its blocks already have, so an interruption at any point loses nothing.
    fn mend(&self, blocks: &mut BlockBuffer, all: &mut [BadBlock]) -> Result<()> {
        let Some(restamp) = self.restamp else {
            return Ok(());
        };
        let is_next = |a: &BadBlock, b: &BadBlock| a.block + 1 == b.block;
        for run in all.chunk_by_mut(|a, b| is_next(a, b) && a.stock_tag == b.stock_tag) {
            let is_stock = match run[0].stock_tag {
                Some(StockTag::Behind(_)) => run.len() < MISPLACED_RUN,
                Some(StockTag::Zero) => true,
                None => false,
            };
            for bad in run {
                bad.restamped = bad.is_steady && (is_stock || restamp == Restamp::All);
            }
        }
        let runs = all.chunk_by(|a, b| is_next(a, b) && a.restamped == b.restamped);
        for run in runs.filter(|run| run[0].restamped) {
            let part = run[0].block..run[0].block + run.len() as u64;
            part.clone().for_each(|block| blocks.restamp(block));
            self.disk.write(blocks, &part)?;
        }
        Ok(())
    }
}
