// SPDX-License-Identifier: GPL-2.0

//! One block's tuple, and how a domain makes and checks it.

use crate::guard::GuardKind;
use core::ffi::CStr;

/// The protection information of one block.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tuple {
    /// The checksum of the block's data.
    pub guard: u16,
    /// The application tag.
    pub app_tag: u16,
    /// The reference tag, usually the low bits of the block's address.
    pub ref_tag: u32,
}

impl Tuple {
    /// The size of a stored tuple.
    pub const SIZE: usize = 8;

    /// Reads a stored tuple. Its fields are big-endian.
    #[inline]
    pub fn from_bytes([g0, g1, a0, a1, reference @ ..]: [u8; Self::SIZE]) -> Self {
        Self {
            guard: u16::from_be_bytes([g0, g1]),
            app_tag: u16::from_be_bytes([a0, a1]),
            ref_tag: u32::from_be_bytes(reference),
        }
    }

    /// Returns the tuple in its stored form.
    #[inline]
    pub fn to_bytes(self) -> [u8; Self::SIZE] {
        let [g0, g1] = self.guard.to_be_bytes();
        let [a0, a1] = self.app_tag.to_be_bytes();
        let [r0, r1, r2, r3] = self.ref_tag.to_be_bytes();
        [g0, g1, a0, a1, r0, r1, r2, r3]
    }

    /// Widens `mask`, which has one bit for each byte of a tuple, to a mask of the tuple's bits.
    /// The highest bit of `mask` stands for the first byte.
    pub(crate) fn from_byte_mask(mask: u8) -> Self {
        let bits = [0x80, 0x40, 0x20, 0x10, 0x08, 0x04, 0x02, 0x01];
        Self::from_bytes(bits.map(|bit| if mask & bit == 0 { 0 } else { 0xff }))
    }
}

/// A field of a tuple.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Field {
    /// [`Tuple::guard`].
    Guard,
    /// [`Tuple::ref_tag`].
    RefTag,
    /// [`Tuple::app_tag`].
    AppTag,
}

impl Field {
    /// Returns the field's name in logs and in sysfs.
    pub fn name(self) -> &'static CStr {
        match self {
            Self::Guard => c"guard",
            Self::RefTag => c"reftag",
            Self::AppTag => c"apptag",
        }
    }
}

/// A field that failed its check.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mismatch<T = u32> {
    /// The field that failed.
    pub field: Field,
    /// What the data or the domain calls for.
    pub expected: T,
    /// What the tuple holds.
    pub actual: T,
}

/// Which tuples turn their block's checks off.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Escape {
    /// Every tuple is checked.
    Never,
    /// A tuple whose application tag is all ones is not checked, as in Types 1 and 2.
    AppTag,
    /// A tuple whose two tags are both all ones is not checked, as in Type 3.
    BothTags,
}

impl Escape {
    /// Whether a tuple with these tags is exempt from checks.
    #[inline]
    pub(crate) fn applies(self, app_tag: u16, ref_tag_is_all_ones: bool) -> bool {
        match self {
            Self::Never => false,
            Self::AppTag => app_tag == u16::MAX,
            Self::BothTags => app_tag == u16::MAX && ref_tag_is_all_ones,
        }
    }
}

/// The PI of one side of a region, memory or wire, as in `struct ib_t10_dif_domain`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Domain {
    /// The number of data bytes in a block.
    pub interval: usize,
    /// How the guard is computed.
    pub guard: GuardKind,
    /// Every block's application tag.
    pub app_tag: u16,
    /// The bits of the application tag that are checked.
    pub app_tag_mask: u16,
    /// The first block's reference tag.
    pub ref_tag: u32,
    /// Whether the reference tag grows by one for each block, as in Types 1 and 2. The tag wraps
    /// around to 0.
    pub ref_increment: bool,
    /// Which tuples are not checked.
    pub escape: Escape,
}

impl Domain {
    /// Returns the tuple for the region's block number `block`, whose data has the checksum
    /// `guard`.
    #[inline]
    pub(crate) fn generate(&self, block: usize, guard: u16) -> Tuple {
        let step = if self.ref_increment { block as u32 } else { 0 };
        Tuple {
            guard,
            app_tag: self.app_tag,
            ref_tag: self.ref_tag.wrapping_add(step),
        }
    }

    /// Returns the first field in which `actual` differs from `expected` in the bits of `mask`. The
    /// order is the guard, then the reference tag, then the application tag.
    #[inline]
    pub(crate) fn check(&self, expected: Tuple, actual: Tuple, mask: Tuple) -> Option<Mismatch> {
        let escaped = self
            .escape
            .applies(actual.app_tag, actual.ref_tag == u32::MAX);
        if escaped || expected == actual {
            return None;
        }
        let compare = |field, get: fn(Tuple) -> u32, field_mask: u32| {
            let (expected, actual) = (get(expected), get(actual));
            ((expected ^ actual) & get(mask) & field_mask != 0).then_some(Mismatch {
                field,
                expected,
                actual,
            })
        };
        compare(Field::Guard, |tuple| tuple.guard.into(), u32::MAX)
            .or(compare(Field::RefTag, |tuple| tuple.ref_tag, u32::MAX))
            .or(compare(
                Field::AppTag,
                |tuple| tuple.app_tag.into(),
                self.app_tag_mask.into(),
            ))
    }

    /// Returns the tuple with which a block enters this domain, after arriving from the domain
    /// `from` with the tuple `input`.
    ///
    /// A field that both domains define alike is copied from `input`, so that damage which is
    /// passed on can still be found further along. The other fields come from `fresh`.
    #[inline]
    pub(crate) fn inherit(&self, fresh: Tuple, from: &Self, input: Tuple) -> Tuple {
        let pick = |agree| if agree { input } else { fresh };
        let same_ref = (self.ref_tag, self.ref_increment) == (from.ref_tag, from.ref_increment);
        Tuple {
            guard: pick(self.guard == from.guard).guard,
            app_tag: pick(self.app_tag == from.app_tag).app_tag,
            ref_tag: pick(same_ref).ref_tag,
        }
    }
}
