// SPDX-License-Identifier: GPL-2.0

//! Compares each block's tuple with the expected one, and decides whether a difference is damage.

use crate::layout::Layout;
use t10pi::{
    Field,
    Mismatch,
    WideTuple,
    Width, //
};

/// The tuple that `await_peer` gives each block of a read before the peer fills it. [`Checker`]
/// reports this tuple as damage even if the command asks for no check. The tags spell "unfill".
pub(crate) const UNFILLED: WideTuple = WideTuple {
    guard: 0xffff,
    app_tag: 0x756e,
    ref_tag: 0x6669_6c6c,
};

/// The application tag of each tuple that the host's driver makes for a disk without a profile.
///
/// The mark says that the reference tag was right when the block was written. Linux checks no
/// application tag unless a program asks for that, so the stock drivers read marked blocks like any
/// others.
pub const MARK: u16 = 0x7069;

/// The longest write that the stock Linux host sends, in bytes.
const MAX_STOCK_WRITE: usize = 1 << 20;

/// A wrong reference tag of a kind that the stock drivers store, when they write with PRACT.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StockTag {
    /// The block has the tag of the first block of its write. The number is how many blocks earlier
    /// that first block lies.
    Behind(u64),
    /// The block has the tag 0, which older hosts give every block.
    Zero,
}

impl StockTag {
    /// Classifies the tuple `actual`, whose first wrong field is `mismatch`. Returns `None` if the
    /// stock drivers could not have stored the tuple.
    ///
    /// No pattern of reference tags tells a block of the stock drivers from a misplaced block. Only
    /// [`MARK`] does, so a marked tuple never counts as theirs.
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

    /// Whether a read may accept `actual` as a tuple that the stock drivers have stored. A block
    /// that has been wiped, tuple and all, has a reference tag of 0 too, so [`StockTag::Zero`] is
    /// not accepted together with a guard of 0.
    pub(crate) fn is_credible(self, actual: WideTuple) -> bool {
        self != Self::Zero || actual.guard != 0
    }
}

/// A block that failed its check.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Damage {
    /// The index of the block in the command.
    pub block: usize,
    /// What was wrong.
    pub mismatch: Mismatch<u64>,
}

/// What a conversion has come across.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Findings {
    /// The first damage. Damage does not stop a conversion.
    pub damage: Option<Damage>,
    /// Whether `damage` is a block that the peer never sent.
    pub is_unfilled: bool,
    /// Whether a block had changed since its tuple was made. See [`crate::Tuples::Replaced`].
    pub has_changed: bool,
    /// Whether a block passed only because of [`Layout::accepts_stock_tags`].
    pub has_stock_tags: bool,
}

/// Checks the tuples of one command, and collects the [`Findings`].
#[derive(Default)]
pub(crate) struct Checker {
    pub(crate) findings: Findings,
}

impl Checker {
    /// Checks `actual`, the tuple of the command's block number `block`.
    ///
    /// Nearly every tuple equals `expected`, except perhaps for an unchecked [`MARK`]. That case is
    /// decided inline, and [`Checker::examine`] takes the rest.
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

    /// Applies the checks of `layout` to a tuple that differs from `expected`, and records the
    /// first damage.
    #[inline(never)]
    fn examine(&mut self, layout: &Layout, block: usize, expected: WideTuple, actual: WideTuple) {
        let unfilled = (actual == UNFILLED).then_some(Mismatch {
            field: Field::Guard,
            expected: expected.guard,
            actual: actual.guard,
        });
        let mismatch = unfilled.or_else(|| layout.scheme.check(expected, actual));
        let damage = mismatch.filter(|&mismatch| !self.accept_stock_tag(layout, mismatch, actual));
        if self.findings.damage.is_none() {
            self.findings.damage = damage.map(|mismatch| Damage { block, mismatch });
            self.findings.is_unfilled = unfilled.is_some();
        }
    }

    /// Returns whether `layout` lets `actual` pass as a tuple that the stock drivers have stored,
    /// and if so sets [`Findings::has_stock_tags`].
    fn accept_stock_tag(
        &mut self,
        layout: &Layout,
        mismatch: Mismatch<u64>,
        actual: WideTuple,
    ) -> bool {
        let tag = StockTag::of(
            mismatch,
            actual,
            layout.wire.block_size,
            layout.scheme.width,
        );
        let is_accepted =
            layout.accepts_stock_tags && tag.is_some_and(|tag| tag.is_credible(actual));
        self.findings.has_stock_tags |= is_accepted;
        is_accepted
    }
}
