// SPDX-License-Identifier: GPL-2.0

//! Decides which format the NVMe core is shown for a namespace.
//!
//! The core keeps one format for all paths, and each scan overwrites it. No command depends on the
//! core's format, but the disk's integrity profile does, and a bio that has tuples crashes the
//! kernel on a disk without one. So the paths show their format only if they all have the same, and
//! otherwise blocks without metadata, for which the driver makes the tuples.

use crate::path::NamespaceSnapshot;
use t10pi::{
    Format,
    PiType,
    Report,
    Width, //
};

/// What one path can do for a namespace: the format that it has, and how it can protect that
/// format.
#[derive(Clone, Copy)]
pub struct PathCapabilities {
    /// The format that the path has on record.
    pub report: Report,
    /// Whether the path makes and checks tuples.
    pub has_engine: bool,
    /// Whether a `strict` rule applies.
    pub is_strict: bool,
    /// Whether the controller claims extended LBA formats (ELBAS), without which the core would not
    /// learn of a 64-bit guard on this path.
    pub has_elbas: bool,
    /// Whether `pi_engine` asks for a profile, so that the block layer makes the tuples.
    pub wants_profile: bool,
    /// Whether the core makes a profile from a format with PI that this path shows it.
    pub gives_profiles: bool,
}

/// How our other paths to a namespace compare with one path, in their [`PathCapabilities`].
#[derive(Clone, Copy, Default)]
pub struct OtherPaths {
    /// Whether any of the other paths would show the core different metadata or another profile.
    differ: bool,
    /// Whether any of the other paths can carry the I/O, with PI if this path's rule is `strict`.
    serve: bool,
}

impl OtherPaths {
    /// Compares one more path with `own`. `other` is `None` if that path lacks the namespace.
    pub fn extend(&mut self, own: &PathCapabilities, other: Option<PathCapabilities>) {
        self.differ |= other.is_some_and(|other| !own.is_like(&other));
        self.serve |= other.is_some_and(|other| other.serves(own.is_strict));
    }
}

/// What a path shows the core.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct View {
    /// The format for the rewritten reply to Identify. With `None`, the disk gets size 0.
    pub format: Option<Format>,
    /// The size of a tuple in the profile that results, or 0.
    pub tuple_size: usize,
    /// Whether this path cannot serve the namespace, and multipath is to use another that can.
    pub has_stand_in: bool,
}

impl PathCapabilities {
    /// Whether the path can carry the namespace's I/O, and protect it too if it `needs_pi`.
    pub fn serves(&self, needs_pi: bool) -> bool {
        let protects = |format: Format| format.has_pi() && self.has_engine;
        self.report
            .format()
            .is_ok_and(|format| !(needs_pi || self.is_strict) || protects(format))
    }

    /// Whether the core would understand `format` correctly, if this path showed it.
    fn can_show(&self, format: Format) -> bool {
        !format.is_wide()
            && (self.has_elbas || format.pi.is_none_or(|pi| pi.width == Width::Guard16))
    }

    /// Whether the two paths agree in everything that decides the disk's integrity profile.
    fn is_like(&self, other: &Self) -> bool {
        let traits = |path: &Self| {
            let metadata = path
                .report
                .format()
                .map(|format| (format.metadata_size, format.pi));
            let can_show = path
                .report
                .format()
                .is_ok_and(|format| path.can_show(format));
            (metadata, can_show, path.wants_profile, path.gives_profiles)
        };
        traits(self) == traits(other)
    }

    /// The format that keeps the profile of a disk that is in use, if this path, whose real format
    /// is `own`, can serve requests that have that profile's tuples.
    ///
    /// A device stacked on the disk has a copy of the profile, and would go on sending tuples.
    fn keep(&self, own: Format, ns: &NamespaceSnapshot) -> Option<Format> {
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
        (self.gives_profiles && ns.is_claimed && fits && self.can_show(kept)).then_some(kept)
    }

    /// The format that this path shows the core for `ns`, given how the other paths compare.
    pub fn view(&self, others: OtherPaths, ns: &NamespaceSnapshot) -> View {
        let are_alike = self.wants_profile == self.gives_profiles && !others.differ;
        let has_stand_in = ns.is_multipath && others.serve && !self.serves(false);
        let plain = Format::plain(self.report.sizes().0);
        let own = self.report.format().ok().or(has_stand_in.then_some(plain));
        let format = own.map(|own| match self.keep(own, ns) {
            _ if ns.has_foreign_path || ns.forbids_profile && self.gives_profiles => plain,
            Some(kept) => kept,
            None if are_alike && self.can_show(own) => own,
            None => plain,
        });
        View {
            format,
            tuple_size: format
                .filter(|_| self.gives_profiles)
                .map_or(0, |format| format.metadata_size),
            has_stand_in,
        }
    }
}

impl View {
    /// Whether `ns` already is as a scan would leave it after being shown this view.
    pub fn is_in_force(&self, ns: &NamespaceSnapshot) -> bool {
        self.format.map_or(!ns.has_capacity, |format| {
            format.block_size == ns.block_size as usize
                && [ns.path_tuple_size, ns.disk_tuple_size].map(usize::from) == [self.tuple_size; 2]
        })
    }
}
