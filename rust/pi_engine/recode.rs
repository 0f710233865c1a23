// SPDX-License-Identifier: GPL-2.0

//! Moves blocks between the wire and a drive whose metadata has another format.
//!
//! Both guards of a block are computed from the same copy of its data, in the same pass. So the
//! new guard is made from the very bytes that the old one vouches for. A field that is wrong on one
//! side is made wrong on the other, so that damage which no check was asked to find is not hidden.

use crate::{
    check::Damage,
    command::{
        Command,
        Layout, //
    },
    memory::{
        Bytes,
        TooShort, //
    },
    wire::Wire, //
};
use t10pi::{
    Crc16,
    Crc64,
    Format,
    Mismatch,
    Pi,
    Scheme,
    WideTuple,
    Width, //
};

/// The most metadata that the block layer knows a block to have.
pub(crate) const MAX_METADATA: usize = u8::MAX as usize;

/// The guards of one block's data, in each width that is needed.
#[derive(Clone, Copy)]
pub(crate) struct Guards([Option<u64>; 2]);

impl Guards {
    const WIDTHS: [Width; 2] = [Width::Guard16, Width::Guard64];

    pub(crate) fn new(formats: [Format; 2]) -> Self {
        let is_needed = |width| {
            formats
                .iter()
                .flat_map(|it| it.pi)
                .any(|pi| pi.width == width)
        };
        Self(Self::WIDTHS.map(|width| is_needed(width).then_some(0)))
    }

    pub(crate) fn update<C: Crc16 + Crc64>(&mut self, bytes: &[u8]) {
        for (guard, width) in self.0.iter_mut().zip(Self::WIDTHS) {
            *guard = guard.map(|guard| width.update::<C>(guard, bytes));
        }
    }

    /// The guard for a tuple in `metadata`. It covers the metadata before that too.
    pub(crate) fn finish<C: Crc16 + Crc64>(self, pi: Pi, metadata: &[u8]) -> u64 {
        let [narrow, wide] = self.0;
        let guard = if pi.width == Width::Guard16 {
            narrow
        } else {
            wide
        };
        let before = metadata.get(..pi.offset).unwrap_or_default();
        pi.width.update::<C>(guard.unwrap_or(0), before)
    }
}

pub(crate) fn tuple_in(metadata: &mut [u8], pi: Pi) -> Result<&mut [u8], TooShort> {
    let rest = metadata.get_mut(pi.offset..);
    let tuple = rest.and_then(|rest| rest.get_mut(..pi.width.size()));
    tuple.ok_or(TooShort)
}

pub(crate) fn load(metadata: &mut [u8], pi: Pi) -> Result<WideTuple, TooShort> {
    let mut bytes = [0; Width::MAX_SIZE];
    let stored = tuple_in(metadata, pi)?;
    bytes
        .iter_mut()
        .zip(stored)
        .for_each(|(to, from)| *to = *from);
    Ok(pi.width.load(bytes))
}

pub(crate) fn store(metadata: &mut [u8], pi: Pi, tuple: WideTuple) -> Result<(), TooShort> {
    let place = tuple_in(metadata, pi)?.iter_mut();
    place
        .zip(pi.width.store(tuple))
        .for_each(|(to, from)| *to = from);
    Ok(())
}

/// `right`, changed as `actual` differs from `expected`. Some difference survives the `mask`.
fn as_wrong(right: u64, expected: u64, actual: u64, mask: u64) -> u64 {
    let difference = expected ^ actual;
    right ^ (difference & mask).max((difference != 0).into())
}

/// The tuple in the scheme `to` that says what `actual` says in the scheme `from`.
fn carry(
    (from, expected): (&Scheme, WideTuple),
    actual: WideTuple,
    (to, right): (&Scheme, WideTuple),
) -> WideTuple {
    let (is_escape, ref_mask) = (from.is_escape(actual), to.width.ref_tag_mask());
    WideTuple {
        guard: match is_escape {
            true => actual.guard,
            false => as_wrong(
                right.guard,
                expected.guard,
                actual.guard,
                to.width.guard_mask(),
            ),
        },
        app_tag: actual.app_tag,
        ref_tag: match is_escape && actual.ref_tag == from.width.ref_tag_mask() {
            true => ref_mask,
            false => as_wrong(right.ref_tag, expected.ref_tag, actual.ref_tag, ref_mask),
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
    /// Whether the tuples of a write are only room for new ones.
    has_pract: bool,
}

impl Recoding {
    /// For a command that starts at block `first` of a namespace in the format `offered`.
    pub fn new(mut command: Command, first: u64, offered: Format, drive: Format) -> Self {
        let is_type3 = offered.is_type3();
        let wire_mask = offered.pi.map_or(0, |pi| pi.width.ref_tag_mask());
        command.ref_tag &= wire_mask;
        let (wire, mut drive) = (command.layout_at_target(offered), command.layout(drive));
        if !is_type3 {
            drive.scheme.ref_tag |= first & !wire_mask;
        }
        let has_pract = command.has_pract();
        Self {
            wire,
            drive,
            has_pract,
        }
    }

    /// Copies the blocks of a write from the wire, which `pieces` yields. Returns the first damage.
    pub fn to_drive<'a, C: Crc16 + Crc64>(
        &self,
        pieces: impl Iterator<Item = &'a mut [u8]>,
        mut data: impl Bytes,
        mut metadata: impl Bytes,
    ) -> Result<Option<Damage>, TooShort> {
        self.each_block::<C>(
            pieces,
            true,
            |run| data.write(run),
            |own| metadata.write(own),
        )
    }

    /// Copies the blocks of a read to the wire. Returns the first damage.
    pub fn to_wire<'a, C: Crc16 + Crc64>(
        &self,
        pieces: impl Iterator<Item = &'a mut [u8]>,
        mut data: impl Bytes,
        mut metadata: impl Bytes,
    ) -> Result<Option<Damage>, TooShort> {
        self.each_block::<C>(
            pieces,
            false,
            |run| data.read(run),
            |own| metadata.read(own),
        )
    }

    fn each_block<'a, C: Crc16 + Crc64>(
        &self,
        pieces: impl Iterator<Item = &'a mut [u8]>,
        is_write: bool,
        mut move_data: impl FnMut(&mut [u8]) -> Result<(), TooShort>,
        mut move_metadata: impl FnMut(&mut [u8]) -> Result<(), TooShort>,
    ) -> Result<Option<Damage>, TooShort> {
        let (mut wire, mut damage) = (Wire::new(pieces), None);
        let formats = [self.wire.wire, self.drive.wire];
        let [on_wire, on_drive] = &mut [[0; MAX_METADATA]; 2];
        let on_wire = on_wire
            .get_mut(..formats[0].metadata_size)
            .ok_or(TooShort)?;
        let on_drive = on_drive
            .get_mut(..formats[1].metadata_size)
            .ok_or(TooShort)?;
        for block in 0..self.wire.blocks {
            let mut guards = Guards::new(formats);
            wire.walk(formats[0].block_size, |run| {
                move_data(run).map(|()| guards.update::<C>(run))
            })?;
            let (wire_side, drive_side) = (&self.wire, &self.drive);
            let mismatch;
            if is_write {
                wire.exchange(on_wire, |wire, own| own.copy_from_slice(wire))?;
                let (from, to) = ((wire_side, &mut *on_wire), (drive_side, &mut *on_drive));
                mismatch = translate::<C>(block, guards, from, to, self.has_pract)?;
                move_metadata(on_drive)?;
            } else {
                move_metadata(on_drive)?;
                let (from, to) = ((drive_side, &mut *on_drive), (wire_side, &mut *on_wire));
                mismatch = translate::<C>(block, guards, from, to, false)?;
                wire.exchange(on_wire, |wire, own| wire.copy_from_slice(own))?;
            }
            damage = damage.or(mismatch.map(|mismatch| Damage { block, mismatch }));
        }
        Ok(damage)
    }
}

/// Checks the metadata of a block on one side, and makes that of the other.
fn translate<C: Crc16 + Crc64>(
    block: usize,
    guards: Guards,
    (from, source): (&Layout, &mut [u8]),
    (to, result): (&Layout, &mut [u8]),
    ignores_tuple: bool,
) -> Result<Option<Mismatch<u64>>, TooShort> {
    match from.wire == to.wire {
        true => result.copy_from_slice(source),
        false => result.fill(0),
    }
    let mut given = None;
    if let Some(pi) = from.wire.pi.filter(|_| !ignores_tuple) {
        let expected = from.scheme.generate(block, guards.finish::<C>(pi, source));
        given = Some((expected, load(source, pi)?));
    }
    if let Some(pi) = to.wire.pi {
        let right = to.scheme.generate(block, guards.finish::<C>(pi, result));
        let tuple = given.map_or(right, |(expected, actual)| {
            carry((&from.scheme, expected), actual, (&to.scheme, right))
        });
        store(result, pi, tuple)?;
    }
    Ok(given.and_then(|(expected, actual)| from.scheme.check(expected, actual)))
}
