// SPDX-License-Identifier: GPL-2.0

//! Decides which format the NVMe core is shown for a namespace.
//!
//! The core keeps one format for all paths, and each scan overwrites it. No command depends on
//! that, but the disk's integrity profile does, and a bio that has tuples crashes the kernel on a
//! disk without one. So the paths show their format only if they all have the same, and otherwise
//! blocks without metadata, for which the driver makes the tuples.

use crate::ffi::nvme::Namespace;
use t10pi::{
    Format,
    PiType,
    Report,
    Width, //
};

/// What one path can do for a namespace.
#[derive(Clone, Copy)]
pub(crate) struct Offer {
    pub(crate) report: Report,
    pub(crate) has_engine: bool,
    pub(crate) is_strict: bool,
    /// Whether its engine would have the block layer make the tuples.
    pub(crate) wants_profile: bool,
    /// Whether the core makes a profile from a format with PI that this path shows it.
    pub(crate) gives_profiles: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct View {
    /// With none, the disk gets size 0.
    pub(crate) format: Option<Format>,
    /// The size of a tuple in the profile that results, or 0.
    pub(crate) tuple_size: usize,
    pub(crate) has_stand_in: bool,
}

impl Offer {
    pub(crate) fn serves(&self, needs_pi: bool) -> bool {
        let format = self.report.format();
        format.is_ok_and(|it| !(needs_pi || self.is_strict) || it.has_pi() && self.has_engine)
    }

    fn is_like(&self, other: &Self) -> bool {
        let traits = |it: &Self| {
            let metadata = it.report.format().map(|it| (it.metadata_size, it.pi));
            (metadata, it.wants_profile, it.gives_profiles)
        };
        traits(self) == traits(other)
    }

    /// The format that keeps the profile of a disk that is in use, if this path can serve that.
    ///
    /// A device stacked on the disk has a copy of the profile, and would go on sending tuples.
    fn keep(&self, own: Format, ns: &Namespace) -> Option<Format> {
        let pi_type = if ns.disk_has_ref_tag {
            PiType::Type1
        } else {
            PiType::Type3
        };
        let kept = match own.metadata_size {
            0 => Format::with_tuple(own.block_size, pi_type, Width::Guard16),
            _ => own,
        };
        let fits = (kept.block_size, kept.metadata_size)
            == (ns.disk_block_size as usize, ns.disk_tuple_size.into());
        (self.gives_profiles && ns.is_claimed && fits && !kept.is_wide()).then_some(kept)
    }

    /// What this path shows, given what the subsystem's other paths of ours offer for that NSID.
    pub(crate) fn view(&self, others: impl Iterator<Item = Self>, ns: &Namespace) -> View {
        let (mut are_alike, mut is_served) = (self.wants_profile == self.gives_profiles, false);
        for other in others.filter(|_| ns.is_shared) {
            are_alike &= self.is_like(&other);
            is_served |= other.serves(self.is_strict);
        }
        let has_stand_in = ns.is_multipath && is_served && !self.serves(false);
        let plain = Format::plain(self.report.sizes().0);
        let own = self.report.format().ok().or(has_stand_in.then_some(plain));
        let format = own.map(|own| match self.keep(own, ns) {
            _ if ns.has_foreign_path => plain,
            Some(kept) => kept,
            None if are_alike && !own.is_wide() => own,
            None => plain,
        });
        View {
            format,
            tuple_size: format
                .filter(|_| self.gives_profiles)
                .map_or(0, |it| it.metadata_size),
            has_stand_in,
        }
    }
}

impl View {
    /// Whether the core has the namespace as a scan that showed it this would leave it.
    pub(crate) fn is_in_force(&self, ns: &Namespace) -> bool {
        self.format.map_or(!ns.has_capacity, |format| {
            format.block_size == ns.block_size as usize
                && [ns.path_tuple_size, ns.disk_tuple_size].map(usize::from) == [self.tuple_size; 2]
                && (ns.is_ready || self.has_stand_in)
        })
    }
}
