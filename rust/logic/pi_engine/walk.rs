// SPDX-License-Identifier: GPL-2.0

//! The one walk over blocks and their tuples, which serves writes, reads, conversions and checks.
//!
//! [`walk`] goes from one [`Side`] to another, a batch of blocks at a time. First [`move_data`] has
//! `crc_copy` move the data of the whole batch and compute the guards. Then [`move_metadata`] reads
//! each block's metadata, asks the caller's closure for the tuple that the destination is to get,
//! and stores that tuple. A side may lack data, metadata or both, so a walk can also make tuples
//! for blocks that stay where they are, or only check them.

use crc_copy::{
    Blocks,
    Cursor,
    Guard,
    TooShort,
    Variant, //
};
use t10pi::{
    Format,
    WideTuple,
    Width, //
};

/// The most blocks in a batch. The guards of a batch are kept on the stack.
const BATCH: usize = 64;

/// Returns the kind of CRC that tuples of `width` have as their guard.
pub(crate) fn guard_of(width: Width) -> Guard {
    match width {
        Width::Guard16 => Guard::Crc16,
        Width::Guard64 => Guard::Crc64,
    }
}

/// How one block's metadata is divided.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Shape {
    /// The bytes before the tuple, which its guard covers too.
    before: usize,
    /// The layout of the tuple, if the metadata has one.
    tuple: Option<Width>,
    /// The bytes after the tuple, or all of the metadata if there is no tuple.
    after: usize,
}

/// The place that a walk takes blocks from, or the place that it brings them to.
pub(crate) struct Side<'a> {
    data: Option<Blocks<'a>>,
    metadata: Option<Cursor<'a>>,
    /// The bytes of data that the cursor `metadata` must skip before each block's metadata. This is
    /// 0 unless data and metadata are interleaved.
    gap: usize,
    shape: Shape,
    /// The guard that [`walk`] computes for the blocks as this side has them.
    pub(crate) guard: Guard,
    /// The index of the first block read from this side whose metadata has a byte other than 0
    /// outside the tuple, and the value of that byte.
    pub(crate) other_metadata: Option<(usize, u8)>,
}

impl<'a> Side<'a> {
    /// Makes a side that has no metadata. Without `data` the side is empty.
    #[inline]
    pub(crate) fn bare(data: Option<Cursor<'a>>) -> Self {
        let data = data.map(|data| Blocks::new(data, 0));
        Self {
            data,
            metadata: None,
            gap: 0,
            shape: Shape::default(),
            guard: Guard::None,
            other_metadata: None,
        }
    }

    /// Makes a side whose metadata is in `format`, and lies in a buffer of its own.
    #[inline]
    pub(crate) fn apart(data: Option<Cursor<'a>>, metadata: Cursor<'a>, format: Format) -> Self {
        let (before, tuple) = format
            .pi
            .map_or((0, None), |pi| (pi.offset, Some(pi.width)));
        let after = format.metadata_size.saturating_sub(before);
        let after = after.saturating_sub(tuple.map_or(0, Width::size));
        let metadata = (format.metadata_size != 0).then_some(metadata);
        Self {
            metadata,
            shape: Shape {
                before,
                tuple,
                after,
            },
            ..Self::bare(data)
        }
    }

    /// Makes a side that has each block's metadata right after the block, as the wire does.
    #[inline]
    pub(crate) fn inline(blocks: Cursor<'a>, format: Format) -> Self {
        let data = Some(Blocks::new(blocks.clone(), format.metadata_size));
        Self {
            data,
            gap: format.block_size,
            ..Self::apart(None, blocks, format)
        }
    }

    /// Has a walk compute the guard that this side's tuples have, if `is_wanted`.
    #[inline]
    pub(crate) fn with_guard(self, is_wanted: bool) -> Self {
        let guard = self
            .shape
            .tuple
            .filter(|_| is_wanted)
            .map_or(Guard::None, guard_of);
        Self { guard, ..self }
    }

    /// Whether the side has no metadata, or just one tuple with a 16-bit guard for each block. Most
    /// sides do, and [`move_metadata`] has a faster loop for them.
    fn is_common(&self) -> bool {
        matches!(
            self.shape,
            Shape {
                before: 0,
                tuple: None | Some(Width::Guard16),
                after: 0
            }
        )
    }

    /// Advances the cursor `metadata` past one block's data, if the two are interleaved.
    #[inline(always)]
    fn skip_data(&mut self) -> Result<(), TooShort> {
        self.metadata
            .as_mut()
            .map_or(Ok(()), |metadata| metadata.skip(self.gap))
    }

    /// Returns the cursor and the width for the next tuple, if the side has tuples. `IS_COMMON`
    /// says that [`Side::is_common`] holds, which makes the width a constant.
    #[inline(always)]
    fn tuple<const IS_COMMON: bool>(&mut self) -> Option<(&mut Cursor<'a>, Width)> {
        self.metadata.as_mut().zip(if IS_COMMON {
            Some(Width::Guard16)
        } else {
            self.shape.tuple
        })
    }
}

#[inline(always)]
fn write_tuple(metadata: &mut Cursor<'_>, width: Width, tuple: WideTuple) -> Result<(), TooShort> {
    let words = u128::from_be_bytes(width.store(tuple));
    metadata.write_word(((words >> 64) as u64).to_be_bytes())?;
    match width {
        Width::Guard16 => Ok(()),
        Width::Guard64 => metadata.write_word((words as u64).to_be_bytes()),
    }
}

#[inline(always)]
pub(crate) fn read_tuple(from: &mut Cursor<'_>, width: Width) -> Result<WideTuple, TooShort> {
    let first = u128::from(u64::from_be_bytes(from.read_word()?)) << 64;
    Ok(match width {
        Width::Guard16 => width.load(first.to_be_bytes()),
        Width::Guard64 => {
            width.load((first | u128::from(u64::from_be_bytes(from.read_word()?))).to_be_bytes())
        }
    })
}

/// What a walk has found out about one block.
#[derive(Clone, Copy)]
pub(crate) struct Block {
    /// The number of the block in this walk.
    pub(crate) index: usize,
    /// The block's tuple at the source, if the source has tuples.
    pub(crate) tuple: Option<WideTuple>,
    /// The guard that the block should have at the source, if [`Side::guard`] asks for one there.
    pub(crate) source_guard: u64,
    /// The guard that the block should have at the destination, if [`Side::guard`] asks for one
    /// there.
    pub(crate) destination_guard: u64,
}

/// Takes the next `blocks` blocks from `from` to `to`, and gives each the tuple that `visit`
/// returns. The data is copied if both sides have data.
///
/// Metadata outside the tuple is copied if both sides have the same format. Otherwise the
/// destination gets zeros there. A destination with no tuple gets ones instead: some targets report
/// no PI for a drive that has PI, and ones turn the drive's checks off wherever its tuple lies.
#[inline(always)]
pub(crate) fn walk(
    (blocks, block_size): (usize, usize),
    from: &mut Side<'_>,
    to: &mut Side<'_>,
    mut visit: impl FnMut(Block) -> WideTuple,
) -> Result<(), TooShort> {
    let (mut room, mut first) = ([0; BATCH], 0);
    let is_common = from.is_common() && to.is_common();
    while let left @ 1.. = blocks.saturating_sub(first) {
        let guards = move_data(left, block_size, from, to, &mut room)?;
        // The compiler makes a separate loop for each arm, and drops most branches from the common
        // one.
        match is_common {
            true => move_metadata::<true>(first, guards, from, to, &mut visit),
            false => move_metadata::<false>(first, guards, from, to, &mut visit),
        }?;
        first = first.wrapping_add(guards.0.len());
    }
    Ok(())
}

/// Moves the metadata of the batch that starts with block `first`. `at_source` and `at_destination`
/// hold the guards of each block's data, from [`move_data`].
#[inline(always)]
fn move_metadata<const IS_COMMON: bool>(
    first: usize,
    (at_source, at_destination): (&[u64], &[u64]),
    from: &mut Side<'_>,
    to: &mut Side<'_>,
    visit: &mut impl FnMut(Block) -> WideTuple,
) -> Result<(), TooShort> {
    let has_before = !IS_COMMON && (from.shape.before != 0 || to.shape.before != 0);
    let has_after = !IS_COMMON && (from.shape.after != 0 || to.shape.after != 0);
    for (offset, (&old, &new)) in at_source.iter().zip(at_destination).enumerate() {
        let (index, mut guards) = (first.wrapping_add(offset), [old, new]);
        from.skip_data()?;
        to.skip_data()?;
        if has_before {
            guards = move_other_metadata(index, from, to, Some(guards))?;
        }
        let [source_guard, destination_guard] = guards;
        let tuple = match from.tuple::<IS_COMMON>() {
            Some((metadata, width)) => Some(read_tuple(metadata, width)?),
            None => None,
        };
        let tuple = visit(Block {
            index,
            tuple,
            source_guard,
            destination_guard,
        });
        if let Some((metadata, width)) = to.tuple::<IS_COMMON>() {
            write_tuple(metadata, width, tuple)?;
        }
        if has_after {
            move_other_metadata(index, from, to, None)?;
        }
    }
    Ok(())
}

/// Moves the data of one batch, of at most `blocks` blocks. Returns the guards for the source and
/// for the destination, which are stored in `room`. The length of either slice is the number of
/// blocks in the batch.
fn move_data<'a>(
    blocks: usize,
    block_size: usize,
    from: &mut Side<'_>,
    to: &mut Side<'_>,
    room: &'a mut [u64; BATCH],
) -> Result<(&'a [u64], &'a [u64]), TooShort> {
    let Some(source) = &mut from.data else {
        let unknown = room.get(..blocks.min(BATCH)).ok_or(TooShort)?;
        return Ok((unknown, unknown));
    };
    let (variant, destination) = (Variant::best(), to.data.as_mut());
    match (from.guard, to.guard) {
        (old, new) if old != new && old != Guard::None && new != Guard::None => {
            // The two sides have different kinds of guard, which takes two passes. The
            // destination's guard is computed first. Damage to the source before or between the
            // passes then fails the source's guard, and so cannot gain a valid new guard unnoticed.
            let halves = room.split_at_mut_checked(BATCH / 2).ok_or(TooShort)?;
            let [Some(at_source), Some(at_destination)] =
                <[_; 2]>::from(halves).map(|half| half.get_mut(..blocks.min(BATCH / 2)))
            else {
                return Err(TooShort);
            };
            variant.copy(new, block_size, &mut source.clone(), None, at_destination)?;
            variant.copy(old, block_size, source, destination, at_source)?;
            Ok((at_source, at_destination))
        }
        (Guard::None, kind) | (kind, _) => {
            let guards = room.get_mut(..blocks.min(BATCH)).ok_or(TooShort)?;
            if kind != Guard::None || destination.is_some() {
                variant.copy(kind, block_size, source, destination, guards)?;
            }
            Ok((guards, guards))
        }
    }
}

/// Moves the metadata that lies before the tuple of block `index`, and extends the `guards` of the
/// two sides over it. Without `guards`, moves the metadata after the tuple.
#[inline(never)]
fn move_other_metadata(
    index: usize,
    from: &mut Side<'_>,
    to: &mut Side<'_>,
    guards: Option<[u64; 2]>,
) -> Result<[u64; 2], TooShort> {
    let part = |side: &Side<'_>| match guards {
        Some(_) => (side.shape.before, side.guard),
        None => (side.shape.after, Guard::None),
    };
    let ((mut unread, old), (mut unwritten, new)) = (part(from), part(to));
    let [mut at_source, mut at_destination] = guards.unwrap_or_default();
    while unread != 0 || unwritten != 0 {
        let mut buffer = [0; 64];
        if let (Some(metadata), 1..) = (&mut from.metadata, unread) {
            let bytes = buffer.get_mut(..unread.min(64)).ok_or(TooShort)?;
            metadata.read(bytes)?;
            at_source = old.extend(at_source, 0, bytes);
            let other = || {
                bytes
                    .iter()
                    .find(|&&byte| byte != 0)
                    .map(|&byte| (index, byte))
            };
            from.other_metadata = from.other_metadata.or_else(other);
        }
        if from.shape != to.shape {
            buffer.fill(if to.shape.tuple.is_some() { 0 } else { u8::MAX });
        }
        if let (Some(metadata), 1..) = (&mut to.metadata, unwritten) {
            let bytes = buffer.get(..unwritten.min(64)).ok_or(TooShort)?;
            metadata.write(bytes)?;
            at_destination = new.extend(at_destination, 0, bytes);
        }
        (unread, unwritten) = (unread.saturating_sub(64), unwritten.saturating_sub(64));
    }
    Ok([at_source, at_destination])
}
