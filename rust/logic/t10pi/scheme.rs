// SPDX-License-Identifier: GPL-2.0

//! The tuples of one NVMe command, with a guard of either width.

use crate::tuple::{
    Escape,
    Field,
    Mismatch, //
};

/// The layout of a tuple. Its fields are big-endian, in the order guard, application tag and
/// reference tag.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Width {
    /// 8 bytes, with a 16-bit guard and a 32-bit reference tag.
    Guard16,
    /// 16 bytes, with a 64-bit guard and a 48-bit reference tag.
    Guard64,
}

impl Width {
    /// The size of the larger tuple.
    pub const MAX_SIZE: usize = 16;

    /// The size of a stored tuple.
    #[inline]
    pub fn size(self) -> usize {
        match self {
            Self::Guard16 => 8,
            Self::Guard64 => 16,
        }
    }

    /// Returns the mask of the bits that a guard has.
    #[inline]
    pub fn guard_mask(self) -> u64 {
        match self {
            Self::Guard16 => 0xffff,
            Self::Guard64 => u64::MAX,
        }
    }

    /// Returns the mask of the bits that a reference tag has.
    #[inline]
    pub fn ref_tag_mask(self) -> u64 {
        match self {
            Self::Guard16 => 0xffff_ffff,
            Self::Guard64 => 0xffff_ffff_ffff,
        }
    }

    /// Reads the tuple at the start of `bytes`.
    #[inline]
    pub fn load(self, bytes: [u8; Self::MAX_SIZE]) -> WideTuple {
        let all = u128::from_be_bytes(bytes);
        let (guard, app_tag, ref_tag) = match self {
            Self::Guard16 => (all >> 112, all >> 96, all >> 64),
            Self::Guard64 => (all >> 64, all >> 48, all),
        };
        WideTuple {
            guard: guard as u64,
            app_tag: app_tag as u16,
            ref_tag: ref_tag as u64 & self.ref_tag_mask(),
        }
    }

    /// Returns `tuple` in its stored form, followed by zeros. Bits that do not fit a field are
    /// dropped.
    #[inline]
    pub fn store(self, tuple: WideTuple) -> [u8; Self::MAX_SIZE] {
        let (guard, app_tag) = (u128::from(tuple.guard), u128::from(tuple.app_tag));
        let ref_tag = u128::from(tuple.ref_tag & self.ref_tag_mask());
        u128::to_be_bytes(match self {
            Self::Guard16 => (guard << 112) | (app_tag << 96) | (ref_tag << 64),
            Self::Guard64 => (guard << 64) | (app_tag << 48) | ref_tag,
        })
    }
}

/// The protection information of one block, with room for either [`Width`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct WideTuple {
    /// The CRC of the block's data.
    pub guard: u64,
    /// The application tag.
    pub app_tag: u16,
    /// The reference tag, usually the low bits of the block's address.
    pub ref_tag: u64,
}

/// Which fields of a tuple are checked.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Checks {
    /// Whether the guard is checked.
    pub guard: bool,
    /// Whether the reference tag is checked.
    pub ref_tag: bool,
    /// The bits of the application tag that are checked.
    pub app_tag_mask: u16,
}

/// What the tuples of a command's blocks should be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Scheme {
    /// The layout of the tuples.
    pub width: Width,
    /// Every block's application tag.
    pub app_tag: u16,
    /// The first block's reference tag.
    pub ref_tag: u64,
    /// Whether the reference tag grows by one for each block, as in Types 1 and 2. The tag wraps
    /// around to 0.
    pub ref_increment: bool,
    /// Which tuples are not checked.
    pub escape: Escape,
    /// Which fields are checked, in the tuples that `escape` does not exempt.
    pub checks: Checks,
}

impl Scheme {
    /// Returns the tuple for the command's block number `block`, whose data has the checksum
    /// `guard`.
    #[inline]
    pub fn generate(&self, block: usize, guard: u64) -> WideTuple {
        let step = if self.ref_increment { block as u64 } else { 0 };
        WideTuple {
            guard,
            app_tag: self.app_tag,
            ref_tag: self.ref_tag.wrapping_add(step) & self.width.ref_tag_mask(),
        }
    }

    /// Whether `tuple` has the escape value, which turns its block's checks off.
    #[inline]
    pub fn is_escape(&self, tuple: WideTuple) -> bool {
        let all_ones = tuple.ref_tag == self.width.ref_tag_mask();
        self.escape.applies(tuple.app_tag, all_ones)
    }

    /// Returns the first checked field in which `actual` differs from `expected`. The order is an
    /// adapter's: the guard, then the reference tag, then the application tag.
    #[inline]
    pub fn check(&self, expected: WideTuple, actual: WideTuple) -> Option<Mismatch<u64>> {
        let (field, expected, actual) = if self.is_escape(actual) {
            return None;
        } else if self.checks.guard && expected.guard != actual.guard {
            (Field::Guard, expected.guard, actual.guard)
        } else if self.checks.ref_tag && expected.ref_tag != actual.ref_tag {
            (Field::RefTag, expected.ref_tag, actual.ref_tag)
        } else if (expected.app_tag ^ actual.app_tag) & self.checks.app_tag_mask != 0 {
            (
                Field::AppTag,
                expected.app_tag.into(),
                actual.app_tag.into(),
            )
        } else {
            return None;
        };
        Some(Mismatch {
            field,
            expected,
            actual,
        })
    }
}
