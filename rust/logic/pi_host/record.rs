// SPDX-License-Identifier: GPL-2.0

//! What one path knows of one namespace. A [`Record`] packs into a `u64`, so that a request can
//! read it with no lock.

use pi_engine::vendor::{
    Notice,
    Reach, //
};
use t10pi::{
    Format,
    Report, //
};

/// How sure the path is of the format. I/O is sent only if it is [`Knowledge::Known`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Knowledge {
    /// The target has reported the format on this connection. The format may be one that cannot be
    /// served.
    Known,
    /// The width of the guard is a guess, until the reply to the second Identify, that of the NVM
    /// command set, gives the width.
    AwaitsGuard,
    /// The format may have changed, and the next Identify will tell.
    InDoubt,
}

/// What has become of the namespace's PI on this path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    /// The namespace has neither lost nor gained PI.
    None,
    /// The namespace has had PI, and has none now.
    Lost,
    /// The namespace has PI, and its previous format had none.
    Gained,
}

/// Whether the core's multipath should use this path to the namespace.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    /// Multipath should use the path.
    Serves,
    /// The path is suspended, and another that protects the namespace is up.
    Suspended,
    /// The path cannot serve the namespace, and another can.
    Replaced,
}

/// What kind of target has the namespace.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target {
    /// The target has sent no [`Notice`]. It may skip the checks that a command asks for, as SPDK
    /// does by default.
    Unknown,
    /// The target has sent no [`Notice`], but its MDTS does not count metadata. Release 0.3 of
    /// `nvmet_rdma_pi` is such a target. That release takes [`pi_engine::MARK`] for a program's
    /// tag, and so spoils the tuples of some mirrors.
    MayMistakeMark,
    /// The target is `nvmet_rdma_pi`, and the stock target would offer PI in its place.
    OursAsStock,
    /// The target is `nvmet_rdma_pi`, and the stock target would offer no PI in its place. The
    /// stock target's block layer would then check every reference tag, so wrong ones are not
    /// accepted.
    OursBeyondStock,
}

impl Target {
    /// The kind of target whose reply to Identify Namespace has this `notice`, or has none.
    pub fn new(notice: Option<Notice>, mdts_excludes_metadata: bool) -> Self {
        match notice {
            Some(notice) if notice.stock_has_pi => Self::OursAsStock,
            Some(_) => Self::OursBeyondStock,
            None if mdts_excludes_metadata => Self::MayMistakeMark,
            None => Self::Unknown,
        }
    }

    /// Whether the target is known to make the checks that a command asks for.
    pub fn checks(self) -> bool {
        matches!(self, Self::OursAsStock | Self::OursBeyondStock)
    }
}

/// One path's format for one namespace, and what the path has learnt about that namespace.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Record {
    /// The format that the target last reported.
    pub report: Report,
    /// How sure the path is that `report` is still true.
    pub knowledge: Knowledge,
    /// Whether the namespace has lost or gained PI.
    pub change: Change,
    /// Whether the path should be used.
    pub standing: Standing,
    /// What kind of target serves the namespace.
    pub target: Target,
    /// How far beyond the target the blocks are protected, if the target has said.
    pub reach: Option<Reach>,
    /// Whether the target has refused a read with PRACT.
    pub rejects_pract: bool,
    /// Whether the target has refused a Zone Append that had tuples.
    pub rejects_append_tuples: bool,
    /// Whether the log has been told of the present state.
    pub(crate) is_announced: bool,
    /// Whether another path has just read a block of the namespace that this path had damaged.
    pub(crate) has_better_path: bool,
    /// The size of a tuple in the profile that the disk should have, in units of 8 bytes.
    pub(crate) tuple_units: u8,
    /// The scans that the worker has started for this record since the last change in what the core
    /// should have. `reconcile::MAX_RESCANS` is the limit.
    pub(crate) rescans: u8,
}

/// The fields of a record, one after another in a number.
struct Bits(u64);

impl Bits {
    /// Removes the lowest `width` bits, and returns them.
    #[inline(always)]
    fn take(&mut self, width: u32) -> u8 {
        let field = self.0 & !u64::MAX.wrapping_shl(width);
        self.0 = self.0.wrapping_shr(width);
        field as u8
    }
}

impl Record {
    /// The first record of a namespace, on a controller that claims extended LBA formats or not.
    pub fn new(report: Report, target: Target, has_elbas: bool) -> Self {
        let knowledge = match report.needs_guard(has_elbas) {
            true => Knowledge::AwaitsGuard,
            false => Knowledge::Known,
        };
        Self {
            knowledge,
            target,
            ..Self::from_bits(report.to_bits())
        }
    }

    /// What becomes of the record when the path identifies the namespace again, and finds `new`.
    pub fn followed_by(self, new: Self) -> Self {
        if self.report.begins_as(new.report) {
            // The format is unchanged. If the record is `Known`, the guard's width has been read
            // since the last doubt, and need not be read again.
            let knowledge = match self.knowledge {
                Knowledge::Known => Knowledge::Known,
                Knowledge::AwaitsGuard | Knowledge::InDoubt => new.knowledge,
            };
            return Self {
                knowledge,
                target: new.target,
                ..self
            };
        }
        let change = match (self.has_pi(), new.has_pi()) {
            (false, true) => Change::Gained,
            (true, false) => Change::Lost,
            (false, false) if self.change == Change::Lost => Change::Lost,
            _ => Change::None,
        };
        Self { change, ..new }
    }

    /// The record with what the target has said of its reach.
    pub fn with_reach(self, reach: Option<Reach>) -> Self {
        Self { reach, ..self }
    }

    /// The format, unless it cannot be served.
    #[inline]
    pub fn format(self) -> Option<Format> {
        self.report.format().ok()
    }

    /// Whether the format can be served, and has PI.
    pub fn has_pi(self) -> bool {
        self.format().is_some_and(|format| format.has_pi())
    }

    /// The record as a number of at most 63 bits.
    pub fn to_bits(self) -> u64 {
        let fields = [
            (self.knowledge as u8, 2),
            (self.change as u8, 2),
            (self.standing as u8, 2),
            (self.target as u8, 2),
            (self.reach.map_or(0, |reach| reach as u8), 2),
            (self.rejects_pract.into(), 1),
            (self.rejects_append_tuples.into(), 1),
            (self.is_announced.into(), 1),
            (self.has_better_path.into(), 1),
            (self.tuple_units, 2),
            (self.rescans, 3),
        ];
        let push = |bits: u64, (field, width)| bits.wrapping_shl(width) | u64::from(field);
        self.report.to_bits() | (fields.into_iter().rev().fold(0, push) << Report::BITS)
    }

    /// The reverse of [`Record::to_bits`].
    #[inline]
    pub fn from_bits(bits: u64) -> Self {
        let mut rest = Bits(bits >> Report::BITS);
        Self {
            report: Report::from_bits(bits),
            knowledge: match rest.take(2) {
                0 => Knowledge::Known,
                1 => Knowledge::AwaitsGuard,
                _ => Knowledge::InDoubt,
            },
            change: match rest.take(2) {
                0 => Change::None,
                1 => Change::Lost,
                _ => Change::Gained,
            },
            standing: match rest.take(2) {
                0 => Standing::Serves,
                1 => Standing::Suspended,
                _ => Standing::Replaced,
            },
            target: match rest.take(2) {
                0 => Target::Unknown,
                1 => Target::MayMistakeMark,
                2 => Target::OursAsStock,
                _ => Target::OursBeyondStock,
            },
            reach: Reach::from_bits(rest.take(2)),
            rejects_pract: rest.take(1) != 0,
            rejects_append_tuples: rest.take(1) != 0,
            is_announced: rest.take(1) != 0,
            has_better_path: rest.take(1) != 0,
            tuple_units: rest.take(2),
            rescans: rest.take(3),
        }
    }
}
