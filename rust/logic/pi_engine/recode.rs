// SPDX-License-Identifier: GPL-2.0

//! Moves blocks between the wire and a drive whose metadata has another format.
//!
//! A field that is wrong on one side is made wrong on the other, so that damage which no check was
//! asked to find is not hidden.

use crate::{
    check::Damage,
    command::Command,
    layout::Layout,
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
    Format,
    Scheme,
    WideTuple, //
};

/// Returns `right`, with the bits flipped in which `actual` differs from `expected`.
///
/// `mask` has the bits of the destination's field. If the difference lies wholly outside `mask`,
/// the lowest bit is flipped, so that a wrong field never becomes right.
fn preserve_error(right: u64, expected: u64, actual: u64, mask: u64) -> u64 {
    let difference = expected ^ actual;
    right ^ (difference & mask).max((difference != 0).into())
}

/// Converts `actual` from the scheme `from` to the scheme `to`. `expected` and `right` are the
/// block's correct tuples in those schemes.
///
/// A correct field stays correct, a wrong field stays wrong, and an escape value stays an escape
/// value. The application tag is copied.
fn convert_tuple(
    (from, expected): (&Scheme, WideTuple),
    actual: WideTuple,
    (to, right): (&Scheme, WideTuple),
) -> WideTuple {
    let (is_escape, ref_mask) = (from.is_escape(actual), to.width.ref_tag_mask());
    WideTuple {
        guard: match is_escape {
            true => actual.guard,
            false => preserve_error(
                right.guard,
                expected.guard,
                actual.guard,
                to.width.guard_mask(),
            ),
        },
        app_tag: actual.app_tag,
        ref_tag: match is_escape && actual.ref_tag == from.width.ref_tag_mask() {
            true => ref_mask,
            false => preserve_error(right.ref_tag, expected.ref_tag, actual.ref_tag, ref_mask),
        },
    }
}

/// One command's blocks, as the wire has them and as a drive does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Recoding {
    /// The wire's side.
    pub wire: Layout,
    /// The drive's side, whose metadata is in a buffer of its own.
    pub drive: Layout,
    /// Whether the command has PRACT. Any tuples that a write has on the wire are then only
    /// placeholders, which are neither checked nor converted.
    has_pract: bool,
}

impl Recoding {
    /// Describes `command`, which starts at block `first` of a namespace. The host sees the format
    /// `offered`, and the backing device has the format `drive`.
    pub fn new(mut command: Command, first: u64, offered: Format, drive: Format) -> Self {
        let is_type3 = offered.is_type3();
        let wire_mask = offered.pi.map_or(0, |pi| pi.width.ref_tag_mask());
        command.ref_tag &= wire_mask;
        let (wire, mut drive) = (command.layout_at_target(offered), command.layout(drive));
        if !is_type3 {
            // The drive's reference tag may be longer than the wire's. The block's address
            // supplies the upper bits.
            drive.scheme.ref_tag |= first & !wire_mask;
        }
        let has_pract = command.has_pract();
        Self {
            wire,
            drive,
            has_pract,
        }
    }

    /// Copies the blocks of a write from `wire` to the drive's `data` and `metadata`. Returns the
    /// first damage.
    pub fn to_drive(
        &self,
        wire: Cursor<'_>,
        (data, metadata): (Cursor<'_>, Cursor<'_>),
    ) -> Result<Option<Damage>, TooShort> {
        let from = (&self.wire, Side::inline(wire, self.wire.wire));
        let to = (
            &self.drive,
            Side::apart(Some(data), metadata, self.drive.wire),
        );
        translate(from, to, !self.has_pract)
    }

    /// Copies the blocks of a read from the drive's `data` and `metadata` to `wire`. Returns the
    /// first damage.
    pub fn to_wire(
        &self,
        wire: Cursor<'_>,
        (data, metadata): (Cursor<'_>, Cursor<'_>),
    ) -> Result<Option<Damage>, TooShort> {
        let from = (
            &self.drive,
            Side::apart(Some(data), metadata, self.drive.wire),
        );
        translate(from, (&self.wire, Side::inline(wire, self.wire.wire)), true)
    }
}

/// Copies the blocks from `source` to `destination`, and returns the first damage. If `has_tuples`,
/// any tuples of the source are checked and converted. Otherwise the destination gets new tuples.
fn translate(
    (from, source): (&Layout, Side<'_>),
    (to, destination): (&Layout, Side<'_>),
    has_tuples: bool,
) -> Result<Option<Damage>, TooShort> {
    let (mut source, mut destination) =
        (source.with_guard(has_tuples), destination.with_guard(true));
    let mut damage = None;
    walk(
        (from.blocks, from.wire.block_size),
        &mut source,
        &mut destination,
        |block| {
            let right = to.scheme.generate(block.index, block.destination_guard);
            let Some(actual) = block.tuple.filter(|_| has_tuples) else {
                return right;
            };
            let expected = from.scheme.generate(block.index, block.source_guard);
            let mismatch = from.scheme.check(expected, actual);
            damage = damage.or(mismatch.map(|mismatch| Damage {
                block: block.index,
                mismatch,
            }));
            convert_tuple((&from.scheme, expected), actual, (&to.scheme, right))
        },
    )?;
    Ok(damage)
}
