// SPDX-License-Identifier: GPL-2.0

//! Examines blocks that are in a drive's format, with their metadata in a buffer of its own.

use crate::{
    check::{
        Damage,
        StockTag,
        MARK, //
    },
    walk::{
        walk,
        Side, //
    }, //
};
use crc_copy::{
    Cursor,
    TooShort, //
};
use t10pi::{
    Checks,
    Escape,
    Field,
    Format,
    Mismatch,
    Scheme,
    WideTuple, //
};

/// What the block layer would make of a read of some blocks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Condition {
    /// The block layer would accept the blocks.
    Sound,
    /// The block layer would refuse the blocks, and another copy, as on a mirror, may be better.
    Damaged,
    /// The block layer would refuse every copy, because of the wrong reference tags that the stock
    /// drivers have stored.
    HasStockTags,
}

/// A run of blocks on a drive.
#[derive(Clone, Copy, Debug)]
pub struct Stored {
    /// The format of the drive.
    pub format: Format,
    /// The number of the first block.
    pub first: u64,
    /// The number of blocks.
    pub blocks: usize,
}

impl Stored {
    /// Returns the scheme by which the block layer makes and checks tuples, in `block/t10-pi.c`.
    /// Fails if the format has no PI.
    fn scheme(&self) -> Result<Scheme, TooShort> {
        let is_type3 = self.format.is_type3();
        Ok(Scheme {
            width: self.format.pi.ok_or(TooShort)?.width,
            app_tag: 0,
            ref_tag: if is_type3 { 0 } else { self.first },
            ref_increment: !is_type3,
            escape: if is_type3 {
                Escape::BothTags
            } else {
                Escape::AppTag
            },
            checks: Checks {
                guard: true,
                ref_tag: !is_type3,
                app_tag_mask: 0,
            },
        })
    }

    /// Calls `judge(expected, actual)` for each tuple that differs from what `scheme` makes, until
    /// `judge` returns a mismatch. Without `data`, the guards are taken to be right.
    ///
    /// Returns the block for which `judge` returned a mismatch, and the first block that has a byte
    /// other than 0 in the metadata outside its tuple.
    fn search(
        &self,
        scheme: &Scheme,
        (data, metadata): (Option<Cursor<'_>>, Cursor<'_>),
        judge: &mut dyn FnMut(WideTuple, WideTuple) -> Option<Mismatch<u64>>,
    ) -> Result<[Option<Damage>; 2], TooShort> {
        let (has_data, mut damage) = (data.is_some(), None);
        let mut drive = Side::apart(data, metadata, self.format).with_guard(has_data);
        walk(
            (self.blocks, self.format.block_size),
            &mut drive,
            &mut Side::bare(None),
            |block| {
                let mut expected = scheme.generate(block.index, block.source_guard);
                let actual = block.tuple.unwrap_or(expected);
                expected.guard = if has_data {
                    expected.guard
                } else {
                    actual.guard
                };
                if actual != expected && damage.is_none() {
                    damage = judge(expected, actual).map(|mismatch| Damage {
                        block: block.index,
                        mismatch,
                    });
                }
                actual
            },
        )?;
        // Metadata outside the tuple belongs to the application, so report it as a wrong
        // application tag.
        let other = drive.other_metadata.map(|(block, byte)| Damage {
            block,
            mismatch: Mismatch {
                field: Field::AppTag,
                expected: 0,
                actual: byte.into(),
            },
        });
        Ok([damage, other])
    }

    /// Finds the first block whose metadata is not what the block layer would make. Without `data`,
    /// the guards are taken to be right. Each application tag is to be `app_tag`, although the
    /// block layer would make it 0.
    pub fn find_unusual(
        &self,
        app_tag: u16,
        data: Option<Cursor<'_>>,
        metadata: Cursor<'_>,
    ) -> Result<Option<Damage>, TooShort> {
        let checks = Checks {
            guard: true,
            ref_tag: true,
            app_tag_mask: u16::MAX,
        };
        let scheme = Scheme {
            app_tag,
            escape: Escape::Never,
            checks,
            ..self.scheme()?
        };
        let found = self.search(&scheme, (data, metadata), &mut |expected, actual| {
            scheme.check(expected, actual)
        })?;
        Ok(found
            .into_iter()
            .flatten()
            .min_by_key(|damage| damage.block))
    }

    /// Finds the first block that the block layer would refuse.
    pub fn find_damage(
        &self,
        data: Cursor<'_>,
        metadata: Cursor<'_>,
    ) -> Result<Option<Damage>, TooShort> {
        let scheme = self.scheme()?;
        let [damage, _] =
            self.search(&scheme, (Some(data), metadata), &mut |expected, actual| {
                scheme.check(expected, actual)
            })?;
        Ok(damage)
    }

    /// Finds the first block that has the [`MARK`] and a wrong reference tag.
    pub fn find_misplaced(&self, metadata: Cursor<'_>) -> Result<Option<Damage>, TooShort> {
        let scheme = self.scheme()?;
        let [damage, _] = self.search(&scheme, (None, metadata), &mut |expected, actual| {
            scheme
                .check(expected, actual)
                .filter(|_| actual.app_tag == MARK)
        })?;
        Ok(damage)
    }

    /// Replaces each reference tag of 0 with the tag that the block's address calls for.
    pub fn number(&self, metadata: Cursor<'_>) -> Result<(), TooShort> {
        let (scheme, side) = (self.scheme()?, || {
            Side::apart(None, metadata.clone(), self.format)
        });
        walk(
            (self.blocks, self.format.block_size),
            &mut side(),
            &mut side(),
            |block| {
                let right = scheme.generate(block.index, 0);
                match block.tuple.unwrap_or(right) {
                    // Only the low 32 bits are compared, because `Recoding` has filled in the upper
                    // bits if the drive's tag is longer than the wire's.
                    tuple if tuple.ref_tag as u32 == 0 => WideTuple {
                        ref_tag: right.ref_tag,
                        ..tuple
                    },
                    tuple => tuple,
                }
            },
        )
    }

    /// Checks the blocks as the block layer would. A wrong reference tag is damage, unless
    /// `may_have_stock_tags` is set and the tag is a credible [`StockTag`].
    ///
    /// One stock tag makes the result [`Condition::HasStockTags`] even if other blocks are damaged,
    /// since no copy could then be read.
    pub fn condition(
        &self,
        may_have_stock_tags: bool,
        data: Cursor<'_>,
        metadata: Cursor<'_>,
    ) -> Result<Condition, TooShort> {
        let (scheme, mut condition) = (self.scheme()?, Condition::Sound);
        self.search(&scheme, (Some(data), metadata), &mut |expected, actual| {
            let mismatch = scheme.check(expected, actual)?;
            // A block with a stock tag may have a wrong guard too, and `mismatch` would then name
            // only the guard. So check again with the guard taken to be right.
            let of_tag = scheme.check(
                WideTuple {
                    guard: actual.guard,
                    ..expected
                },
                actual,
            );
            let tag = of_tag.and_then(|of_tag| {
                StockTag::of(of_tag, actual, self.format.block_size, scheme.width)
            });
            let is_stock = may_have_stock_tags && tag.is_some_and(|tag| tag.is_credible(actual));
            condition = if is_stock {
                Condition::HasStockTags
            } else {
                Condition::Damaged
            };
            is_stock.then_some(mismatch)
        })?;
        Ok(condition)
    }
}
