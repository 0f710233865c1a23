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

/// The application tag of each tuple that the host's driver makes for a disk without a profile.
///
/// It says that the reference tag was right when the block was written. Linux checks no application
/// tag unless a program asks it to, so the stock drivers read such blocks as any others.
pub const MARK: u16 = 0x7069;

/// The longest write that the stock Linux host sends.
const MAX_STOCK_WRITE: usize = 1 << 20;

/// Which wrong reference tag of the stock drivers' a block has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StockTag {
    /// That of the first block of its write, which is so many blocks behind it.
    Behind(u64),
    /// 0, which older hosts give every block.
    Zero,
}

impl StockTag {
    /// Classifies `actual`, whose first `mismatch` is known, if the stock drivers could have stored
    /// it. No pattern of tags tells such a block from a misplaced one, but [`MARK`] does.
    pub fn of(
        mismatch: Mismatch<u64>,
        actual: WideTuple,
        block_size: usize,
        width: Width,
    ) -> Option<Self> {
        let behind = mismatch.expected.wrapping_sub(mismatch.actual) & width.ref_tag_mask();
        match mismatch.field {
            Field::Guard | Field::AppTag => None,
            Field::RefTag if actual.app_tag == MARK => None,
            Field::RefTag if behind.saturating_mul(block_size as u64) < MAX_STOCK_WRITE as u64 => {
                Some(Self::Behind(behind))
            }
            Field::RefTag => (actual.ref_tag == 0).then_some(Self::Zero),
        }
    }

    /// Whether a read may take the tuple `actual` for one that the stock drivers have stored. A
    /// block that has been wiped, tuple and all, has a tag of 0 too.
    pub(crate) fn is_credible(self, actual: WideTuple) -> bool {
        self != Self::Zero || actual.guard != 0
    }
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
        let is_mark = actual.app_tag == MARK && layout.scheme.checks.app_tag_mask == 0;
        let app_tag = if is_mark { MARK } else { expected.app_tag };
        if actual
            != (WideTuple {
                app_tag,
                ..expected
            })
        {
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
        let damage = mismatch.filter(|&mismatch| !self.excuse(layout, mismatch, actual));
        if self.findings.damage.is_none() {
            self.findings.damage = damage.map(|mismatch| Damage { block, mismatch });
            self.findings.is_unfilled = unfilled.is_some();
        }
    }

    /// Returns whether the layout lets that tag pass, as one that the stock drivers have stored.
    fn excuse(&mut self, layout: &Layout, mismatch: Mismatch<u64>, actual: WideTuple) -> bool {
        let tag = StockTag::of(
            mismatch,
            actual,
            layout.wire.block_size,
            layout.scheme.width,
        );
        let is_excused =
            layout.accepts_stock_tags && tag.is_some_and(|tag| tag.is_credible(actual));
        self.findings.has_stock_tags |= is_excused;
        is_excused
    }
}
