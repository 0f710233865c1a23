// SPDX-License-Identifier: GPL-2.0

//! How a stacked block device spreads its sectors over the devices below it. This is arithmetic
//! alone, and all places and lengths are in sectors of 512 bytes.

use std::ops::Range;

/// A device below, and the sector of it at which the data starts.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Leg {
    pub device: String,
    pub offset: u64,
}

/// Chunks that are dealt to the legs in turn, as by dm's `striped` and md's levels 0 and 10.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stripes {
    pub chunk: u64,
    /// The sectors of each leg that hold chunks.
    pub leg_len: u64,
    /// The copies of a chunk that lie side by side, on neighbouring legs.
    pub near: u64,
    /// How often all of that is repeated, each time shifted by `near` legs.
    pub far: u64,
    /// Whether each repetition is in the next row of chunks, and not in the next part of the legs.
    pub is_offset: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    /// Every leg has all of the sectors in order: a partition, a linear or crypt map, or a mirror.
    Copies,
    Striped(Stripes),
    /// Any sector of the legs may belong anywhere, as with RAID 5 or a thin pool.
    Unknown,
}

/// The sectors `start..start + len` of a stacked device.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Part {
    pub start: u64,
    pub len: u64,
    pub layout: Layout,
    /// The legs in their order. An array that has lost a member has a gap there.
    pub legs: Vec<Option<Leg>>,
}

impl Stripes {
    /// The place, in the part, of what lies at `sector` of leg number `leg` of `legs`.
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

    /// The sectors of each leg that have a chunk of `range`, or share a row with one that does.
    fn rows_of(&self, legs: u64, range: Range<u64>) -> Range<u64> {
        let first = range.start / self.chunk * self.near / legs;
        let end = (range.end.div_ceil(self.chunk) * self.near).div_ceil(legs);
        match self.far {
            1 => first * self.chunk..self.leg_len.min(end * self.chunk),
            _ => 0..self.leg_len,
        }
    }
}

impl Part {
    /// The sectors of each leg that hold those of `range`, which counts in the stacked device.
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

    /// Each place of the stacked device that `sector` of `device` holds. A place is absent if the
    /// sector belongs to this part, but the layout does not tell where.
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
