// SPDX-License-Identifier: GPL-2.0

//! What one path knows of one namespace. It fits a number, so that a request reads it with no lock.

use t10pi::Report;

#[derive(Clone, Copy)]
pub(crate) enum Flag {
    /// The format may have changed, and I/O waits for the next Identify.
    InDoubt = 1 << 0,
    /// The width of the guard is a guess, and I/O waits for the reply that gives it.
    AwaitsGuard = 1 << 1,
    /// The namespace has had PI on this path, and has none now.
    LostPi = 1 << 2,
    /// Its format before this one had no PI.
    GainedPi = 1 << 3,
    /// This path cannot serve it, and another that can is to be used.
    HasStandIn = 1 << 4,
    RejectsPract = 1 << 5,
    /// The log has been told of the present state.
    Announced = 1 << 6,
    /// Another path of ours protects it.
    HasPeer = 1 << 7,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Record {
    pub(crate) report: Report,
    flags: u8,
    /// The scans in a row that the path has asked for, to bring the disk into line.
    pub(crate) rescans: u8,
}

impl Record {
    /// The first record of a namespace, on a controller that has extended LBA formats or not.
    pub(crate) fn new(report: Report, has_elbas: bool) -> Self {
        Self::from_bits(report.to_bits()).with(Flag::AwaitsGuard, has_elbas && report.needs_guard())
    }

    /// What becomes of it when the path identifies the namespace again, and finds `new`.
    pub(crate) fn followed_by(self, new: Self) -> Self {
        if self.report.begins_as(new.report) {
            return self.with(Flag::InDoubt, false);
        }
        let had_pi = self.is(Flag::LostPi) || self.has_pi();
        new.with(Flag::LostPi, had_pi && !new.has_pi())
            .with(Flag::GainedPi, !self.has_pi() && new.has_pi())
    }

    pub(crate) fn has_pi(self) -> bool {
        self.report.format().is_ok_and(|format| format.has_pi())
    }

    pub(crate) fn is(self, flag: Flag) -> bool {
        self.flags & flag as u8 != 0
    }

    pub(crate) fn with(mut self, flag: Flag, is_set: bool) -> Self {
        self.flags = self.flags & !(flag as u8) | if is_set { flag as u8 } else { 0 };
        self
    }

    pub(crate) fn to_bits(self) -> u64 {
        self.report.to_bits() | (u64::from(self.flags) << 48) | (u64::from(self.rescans) << 56)
    }

    pub(crate) fn from_bits(bits: u64) -> Self {
        Self {
            report: Report::from_bits(bits),
            flags: (bits >> 48) as u8,
            rescans: (bits >> 56) as u8,
        }
    }
}
