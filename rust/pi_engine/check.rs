// SPDX-License-Identifier: GPL-2.0

//! Judges the tuples that are not as expected.

use crate::command::Layout;
use t10pi::{
    Field,
    Mismatch,
    WideTuple,
    Width, //
};

/// The tuple of a block that the peer has yet to fill. It fails whatever the checks are.
pub(crate) const UNFILLED: WideTuple = WideTuple {
    guard: 0xffff,
    app_tag: 0x756e,
    ref_tag: 0x6669_6c6c,
};

/// The longest write that the stock Linux host sends.
const MAX_STOCK_WRITE: usize = 1 << 20;

/// So many blocks in a row that are each the same distance from their tags were misplaced. Stock
/// writes leave that only if as many of them overlapped, each one block before the last.
pub const MISPLACED_RUN: usize = 8;

/// How many blocks a wrong reference tag is behind, if the stock drivers could have stored it.
///
/// They give every block of a PRACT write the reference tag of its first.
pub fn stock_distance(mismatch: Mismatch<u64>, block_size: usize, width: Width) -> Option<u64> {
    let behind = mismatch.expected.wrapping_sub(mismatch.actual) & width.ref_tag_mask();
    let is_near = behind.saturating_mul(block_size as u64) < MAX_STOCK_WRITE as u64;
    (mismatch.field == Field::RefTag && is_near).then_some(behind)
}

/// A block that failed its check.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Damage {
    /// Its index in the command.
    pub block: usize,
    /// What was wrong.
    pub mismatch: Mismatch<u64>,
}

/// What a conversion has come across.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Findings {
    /// The first damage. Damage does not stop a conversion.
    pub damage: Option<Damage>,
    /// Whether that is a block which the peer never sent.
    pub is_unfilled: bool,
    /// Whether a block had changed since its tuple was made. See [`crate::Tuples::Replaced`].
    pub has_changed: bool,
    /// Whether a block was excused by [`Layout::accepts_stock_tags`].
    pub has_stock_tags: bool,
}

#[derive(Default)]
pub(crate) struct Checker {
    pub(crate) findings: Findings,
    /// The last run of blocks whose tags were the same distance behind them: its first block, that
    /// distance, and its length.
    run: Option<(Damage, u64, usize)>,
}

impl Checker {
    /// Judges the tuple of the command's block number `block`.
    #[inline(always)]
    pub(crate) fn check(
        &mut self,
        layout: &Layout,
        block: usize,
        expected: WideTuple,
        actual: WideTuple,
    ) {
        if expected != actual {
            self.examine(layout, block, expected, actual);
        }
    }

    #[inline(never)]
    fn examine(&mut self, layout: &Layout, block: usize, expected: WideTuple, actual: WideTuple) {
        let unfilled = (actual == UNFILLED).then_some(Mismatch {
            field: Field::Guard,
            expected: expected.guard,
            actual: actual.guard,
        });
        let mismatch = unfilled.or_else(|| layout.scheme.check(expected, actual));
        let damage = mismatch.and_then(|mismatch| self.excuse(layout, Damage { block, mismatch }));
        if self.findings.damage.is_none() {
            (self.findings.damage, self.findings.is_unfilled) = (damage, unfilled.is_some());
        }
    }

    /// Returns the damage that stands, unless the stock drivers could have stored that tag.
    ///
    /// Later writes may have replaced any of a write's blocks, so each is judged by itself.
    fn excuse(&mut self, layout: &Layout, damage: Damage) -> Option<Damage> {
        let Damage { block, mismatch } = damage;
        let behind = stock_distance(mismatch, layout.wire.block_size, layout.scheme.width);
        let Some(behind) = behind.filter(|_| layout.accepts_stock_tags) else {
            return Some(damage);
        };
        let (first, _, len) = self.run.insert(match self.run {
            Some((first, distance, len))
                if (distance, first.block.saturating_add(len)) == (behind, block) =>
            {
                (first, distance, len.saturating_add(1))
            }
            _ => (damage, behind, 1),
        });
        self.findings.has_stock_tags = true;
        (*len >= layout.blocks.clamp(2, MISPLACED_RUN)).then_some(*first)
    }
}
