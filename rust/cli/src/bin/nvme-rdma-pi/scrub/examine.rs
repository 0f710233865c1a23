// SPDX-License-Identifier: GPL-2.0

//! Finds each bad block among some that have failed a read, and restamps those that it may.
//!
//! A failed command names one block at most. So the blocks are read again with no check, and are
//! checked here. A block counts only if it is bad a second time, since a write may have raced with
//! the first read.

use super::disk::{Disk, Verdict};
use super::{blocks::Blocks, Restamp};
use anyhow::{bail, Result};
use pi_engine::StockTag;
use serde::Serialize;
use std::ops::Range;
use t10pi::Field;

const MEDIUM: &str = "medium";
/// So many blocks in a row that are each the same distance from their tags were most likely
/// misplaced, and a new tag would hide that for good. Stock writes leave such a run only if as many
/// of them overlapped, each one block before the last.
const MISPLACED_RUN: usize = 8;
/// The parts into which a disk is divided, to tell whether any of it can be read.
const PLACES: u64 = 8;

#[derive(Default, Serialize)]
pub struct Bad {
    pub block: u64,
    /// It is `read` for a block that cannot be read even with no check.
    pub check: String,
    #[serde(rename = "where")]
    pub origin: String,
    pub restamped: bool,
    /// Whether every read gave the same bytes.
    #[serde(skip)]
    is_steady: bool,
    /// Its reference tag, if the stock drivers could have stored that.
    #[serde(skip)]
    stock_tag: Option<StockTag>,
}

impl Bad {
    pub fn new(block: u64, check: &str, origin: &str) -> Self {
        Self {
            block,
            check: check.to_owned(),
            origin: origin.to_owned(),
            ..Self::default()
        }
    }

    pub fn of(block: u64, field: Field, origin: &str) -> Self {
        Self::new(block, &field.name().to_string_lossy(), origin)
    }

    pub fn is_on_medium(&self) -> bool {
        self.origin == MEDIUM
    }
}

pub struct Examiner<'a> {
    pub disk: &'a Disk,
    pub restamp: Option<Restamp>,
}

impl Examiner<'_> {
    /// The bad blocks of `range`, in order. `verdict` is that of the read which failed.
    pub fn examine(&self, range: Range<u64>, verdict: Verdict) -> Result<Vec<Bad>> {
        let first = match verdict {
            Verdict::Path(bad) => Some(bad),
            Verdict::Medium => None,
        };
        self.trust_paths(first.as_slice())?;
        let mut all = self.find(range.clone())?;
        all.extend(first);
        if all.is_empty() {
            all.extend(self.blame_chosen_path(range)?);
        }
        all.sort_by_key(|it| it.block);
        all.dedup_by_key(|it| it.block);
        Ok(all)
    }

    /// [`Self::find`] reads through any path. If the blocks are sound that way, and the chosen path
    /// fails them again, the fault is that path's, whatever the driver has made of it.
    fn blame_chosen_path(&self, range: Range<u64>) -> Result<Option<Bad>> {
        let Some(controller) = self.disk.chosen_path() else {
            return Ok(None);
        };
        let verdict = self
            .disk
            .read(&mut Blocks::new(self.disk.shape, range.clone()))?;
        Ok(verdict.map(|_| Bad::new(range.start, "read", controller)))
    }

    /// A new guard would vouch for whatever a path had done to the data.
    fn trust_paths(&self, found: &[Bad]) -> Result<()> {
        let on_path = found.iter().find(|it| !it.is_on_medium());
        if let Some(Bad { block, origin, .. }) = on_path.filter(|_| self.restamp.is_some()) {
            bail!("block {block} was damaged on the path {origin}; mend or disconnect that first");
        }
        Ok(())
    }

    /// Whether a block has the same bytes when it lies at another place in a transfer. A path that
    /// always damages the same byte of a packet would otherwise pass for the medium.
    fn is_same_elsewhere(&self, blocks: &mut Blocks, block: u64) -> Result<bool> {
        let start = block.saturating_sub((block == blocks.range.start).into());
        let mut moved = Blocks::new(self.disk.shape, start..block + 1);
        Ok(!self.disk.read_raw(&mut moved)? || moved.block(block) == blocks.block(block))
    }

    /// A target reports the loss of its drive as it does a bad block, but for every block.
    fn expect_drive(&self) -> Result<()> {
        let Disk {
            name,
            shape,
            blocks,
            ..
        } = self.disk;
        for block in (0..=PLACES).map(|place| (blocks - 1) / PLACES * place) {
            if self
                .disk
                .read_raw(&mut Blocks::new(*shape, block..block + 1))?
            {
                return Ok(());
            }
        }
        bail!("no part of {name} can be read: its drive has failed, has gone, is locked, or is reserved by another machine than the target")
    }

    fn find(&self, range: Range<u64>) -> Result<Vec<Bad>> {
        let shape = self.disk.shape;
        let [mut blocks, mut again] = [0; 2].map(|_| Blocks::new(shape, range.clone()));
        if !self.disk.read_raw(&mut blocks)? || !self.disk.read_raw(&mut again)? {
            let middle = range.start + (range.end - range.start) / 2;
            if middle == range.start {
                self.expect_drive()?;
                return Ok(vec![Bad::new(middle, "read", MEDIUM)]);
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
            let verdict = match is_steady && mismatch.field == Field::RefTag {
                true => Some(Verdict::Medium),
                false => self.disk.read(&mut Blocks::new(shape, block..block + 1))?,
            };
            let origin = match &verdict {
                None => continue,
                Some(Verdict::Medium) if is_steady => MEDIUM,
                Some(Verdict::Medium) => &self.disk.path_names(),
                Some(Verdict::Path(bad)) => &bad.origin,
            };
            all.push(Bad {
                is_steady,
                stock_tag: blocks.stock_tag(block, mismatch),
                ..Bad::of(block, mismatch.field, origin)
            });
        }
        self.trust_paths(&all)?;
        self.mend(&mut blocks, &mut all)?;
        Ok(all)
    }

    /// Each write stores the data that its blocks already have, so it can be cut off anywhere.
    fn mend(&self, blocks: &mut Blocks, all: &mut [Bad]) -> Result<()> {
        let Some(restamp) = self.restamp else {
            return Ok(());
        };
        let is_next = |a: &Bad, b: &Bad| a.block + 1 == b.block;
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
