// SPDX-License-Identifier: GPL-2.0

//! How a stacked block device spreads its sectors over the devices below it, which are called its
//! legs. This module is arithmetic alone: [`crate::stack`] reads the layouts from the machine. All
//! places and lengths are in sectors of 512 bytes.

use std::ops::Range;

/// A device under a stacked device, and the sector of the lower device at which the data starts.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Leg {
    pub device: String,
    pub offset: u64,
}

/// Chunks that are dealt to the legs in turn, as by dm's `striped` and md's levels 0 and 10.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stripes {
    /// The sectors in a chunk.
    pub chunk: u64,
    /// The sectors of each leg that hold chunks.
    pub leg_len: u64,
    /// The copies of a chunk that lie side by side, on neighbouring legs.
    pub near: u64,
    /// The number of md's far copies: how often the whole arrangement of near copies is repeated,
    /// each time shifted by `near` legs.
    pub far: u64,
    /// Whether each far copy is in the next row of chunks, as in md's `offset` layout, and not in
    /// the next part of the legs, as in its `far` layout.
    pub is_offset: bool,
}

/// How the sectors of a [`Segment`] are arranged on its legs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    /// Every leg has all of the sectors in order: a partition, a linear or crypt map, or a mirror.
    Copies,
    Striped(Stripes),
    /// Any sector of the legs may belong anywhere, as with RAID 5 or a thin pool.
    Unknown,
}

/// The sectors `start..start + len` of a stacked device, which share one layout. Each line of a dm
/// table is a segment.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Segment {
    pub start: u64,
    pub len: u64,
    pub layout: Layout,
    /// The legs in their order. An array that has lost a member has a gap there.
    pub legs: Vec<Option<Leg>>,
}

impl Stripes {
    /// The sector, counted from the start of the segment, that is stored at `sector` of leg number
    /// `leg`. `legs` is the number of legs.
    fn place_of(&self, leg: u64, legs: u64, sector: u64) -> Option<u64> {
        let (row, rows) = (sector / self.chunk, self.leg_len / self.chunk / self.far);
        let (repetition, row) = match self.is_offset {
            true => (row % self.far, row / self.far),
            false => (row.checked_div(rows)?, row % rows),
        };
        let first_leg = (leg + legs - repetition * self.near % legs) % legs;
        let chunk = (row * legs + first_leg) / self.near;
        (sector < self.leg_len && repetition < self.far)
            .then_some(chunk * self.chunk + sector % self.chunk)
    }

    /// The sectors of each leg that hold a chunk of `range`, or share a row with such a chunk. With
    /// far copies the answer is the whole leg.
    fn rows_of(&self, legs: u64, range: Range<u64>) -> Range<u64> {
        let first = range.start / self.chunk * self.near / legs;
        let end = (range.end.div_ceil(self.chunk) * self.near).div_ceil(legs);
        match self.far {
            1 => first * self.chunk..self.leg_len.min(end * self.chunk),
            _ => 0..self.leg_len,
        }
    }
}

impl Segment {
    /// Maps `range`, in sectors of the stacked device, to each leg's name and a range of the leg
    /// that includes the data.
    pub fn below(&self, range: &Range<u64>) -> Vec<(&str, Range<u64>)> {
        let (start, end) = (
            range.start.max(self.start),
            range.end.min(self.start + self.len),
        );
        if start >= end {
            return Vec::new();
        }
        let own = start - self.start..end - self.start;
        let on_legs = match self.layout {
            Layout::Copies => own,
            Layout::Striped(stripes) => stripes.rows_of(self.legs.len() as u64, own),
            Layout::Unknown => 0..u64::MAX,
        };
        let shift = |leg: &Leg| leg.offset + on_legs.start..leg.offset.saturating_add(on_legs.end);
        self.legs
            .iter()
            .flatten()
            .map(|leg| (leg.device.as_str(), shift(leg)))
            .collect()
    }

    /// Maps `sector` of the leg `device` to the sectors of the stacked device that it holds. An
    /// element is `None` if `sector` may belong to this segment, but the layout does not tell
    /// where.
    pub fn above(&self, device: &str, sector: u64) -> Vec<Option<u64>> {
        let place = |(number, leg): (u64, &Option<Leg>)| {
            let sector =
                sector.checked_sub(leg.as_ref().filter(|leg| leg.device == device)?.offset)?;
            let own = match self.layout {
                Layout::Copies => sector,
                Layout::Striped(stripes) => {
                    stripes.place_of(number, self.legs.len() as u64, sector)?
                }
                Layout::Unknown => return Some(None),
            };
            (own < self.len).then_some(Some(self.start + own))
        };
        (0..).zip(&self.legs).filter_map(place).collect()
    }
}
