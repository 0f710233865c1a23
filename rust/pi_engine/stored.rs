// SPDX-License-Identifier: GPL-2.0

//! Examines blocks that are in a drive's format, with their metadata in a buffer of its own.

use crate::{
    check::{
        Damage,
        StockTag,
        MARK, //
    },
    memory::{
        Bytes,
        Nowhere,
        TooShort, //
    },
    recode::{
        load,
        store,
        tuple_in,
        Guards,
        MAX_METADATA, //
    }, //
};
use t10pi::{
    Checks,
    Crc16,
    Crc64,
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
    /// It would accept them.
    Sound,
    /// It would refuse them, and another copy may be better.
    Damaged,
    /// It would refuse every copy, for the reference tags that the stock drivers have stored.
    HasStockTags,
}

/// A run of blocks on a drive.
#[derive(Clone, Copy, Debug)]
pub struct Stored {
    /// The format of the drive.
    pub format: Format,
    /// The number of the first block.
    pub first: u64,
    /// How many there are.
    pub blocks: usize,
}

impl Stored {
    /// The tuples that the block layer makes, and the checks that it has for them.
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

    /// Shows `judge` each block's tuple as it should be and as it is, with the rest of its
    /// metadata, until `judge` objects. Without `data`, the guards are taken to be right.
    fn walk<C: Crc16 + Crc64>(
        &self,
        scheme: &Scheme,
        mut data: Option<impl Bytes>,
        mut metadata: impl Bytes,
        mut judge: impl FnMut(WideTuple, WideTuple, &[u8]) -> Option<Mismatch<u64>>,
    ) -> Result<Option<Damage>, TooShort> {
        let (format, pi) = (self.format, self.format.pi.ok_or(TooShort)?);
        let (mut own, mut sector) = ([0; MAX_METADATA], [0; 512]);
        let own = own.get_mut(..format.metadata_size).ok_or(TooShort)?;
        for block in 0..self.blocks {
            metadata.read(own)?;
            let actual = load(own, pi)?;
            let mut guard = actual.guard;
            if let Some(data) = &mut data {
                let mut guards = Guards::new([format; 2]);
                for _ in 0..format.block_size / 512 {
                    data.read(&mut sector)?;
                    guards.update::<C>(&sector);
                }
                guard = guards.finish::<C>(pi, own);
            }
            tuple_in(own, pi)?.fill(0);
            if let Some(mismatch) = judge(scheme.generate(block, guard), actual, own) {
                return Ok(Some(Damage { block, mismatch }));
            }
        }
        Ok(None)
    }

    /// Finds the first block whose metadata is not what the block layer would make. Without `data`,
    /// the guards are taken to be right. Each application tag is to be `app_tag`, although the
    /// block layer would make it 0.
    pub fn find_unusual<C: Crc16 + Crc64>(
        &self,
        app_tag: u16,
        data: Option<impl Bytes>,
        metadata: impl Bytes,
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
        self.walk::<C>(&scheme, data, metadata, |expected, actual, rest| {
            // Other metadata belongs to the application, as its tag does.
            let other = rest.iter().find(|&&byte| byte != 0).map(|&byte| Mismatch {
                field: Field::AppTag,
                expected: 0,
                actual: byte.into(),
            });
            scheme.check(expected, actual).or(other)
        })
    }

    /// Finds the first block that the block layer would refuse.
    pub fn find_damage<C: Crc16 + Crc64>(
        &self,
        data: impl Bytes,
        metadata: impl Bytes,
    ) -> Result<Option<Damage>, TooShort> {
        let scheme = self.scheme()?;
        self.walk::<C>(&scheme, Some(data), metadata, |expected, actual, _| {
            scheme.check(expected, actual)
        })
    }

    /// Finds the first block that has the [`MARK`] and a wrong reference tag.
    pub fn find_misplaced<C: Crc16 + Crc64>(
        &self,
        metadata: impl Bytes,
    ) -> Result<Option<Damage>, TooShort> {
        let scheme = self.scheme()?;
        self.walk::<C>(&scheme, None::<Nowhere>, metadata, |expected, actual, _| {
            scheme
                .check(expected, actual)
                .filter(|_| actual.app_tag == MARK)
        })
    }

    /// Copies the metadata, and gives each tuple whose reference tag is 0 that of its block.
    pub fn number(&self, mut from: impl Bytes, mut to: impl Bytes) -> Result<(), TooShort> {
        let (scheme, pi) = (self.scheme()?, self.format.pi.ok_or(TooShort)?);
        let mut own = [0; MAX_METADATA];
        let own = own.get_mut(..self.format.metadata_size).ok_or(TooShort)?;
        for block in 0..self.blocks {
            from.read(own)?;
            let tuple = load(own, pi)?;
            // A conversion to a longer tag has filled in the upper bits.
            if tuple.ref_tag as u32 == 0 {
                store(
                    own,
                    pi,
                    WideTuple {
                        ref_tag: scheme.generate(block, 0).ref_tag,
                        ..tuple
                    },
                )?;
            }
            to.write(own)?;
        }
        Ok(())
    }

    /// Checks every block. A wrong reference tag is damage unless it `may_have_stock_tags`.
    pub fn condition<C: Crc16 + Crc64>(
        &self,
        may_have_stock_tags: bool,
        data: impl Bytes,
        metadata: impl Bytes,
    ) -> Result<Condition, TooShort> {
        let (scheme, mut condition) = (self.scheme()?, Condition::Sound);
        self.walk::<C>(&scheme, Some(data), metadata, |expected, actual, _| {
            let mismatch = scheme.check(expected, actual)?;
            // A block with a stock tag may have a wrong guard too, which `mismatch` would name.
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
