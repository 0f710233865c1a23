// SPDX-License-Identifier: GPL-2.0

//! The format in which a namespace is offered to a controller.

use crate::seat::{
    Grant,
    Seat, //
};
use pi_engine::vendor::Reach;
use pi_settings::WireFormat;
use t10pi::{
    Format,
    Pi,
    PiType,
    Width, //
};

/// What takes the bios of a namespace.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Device {
    /// Nothing does, because the namespace is a file, or goes through the page cache.
    File,
    /// A drive does, or a partition of one.
    Drive,
    /// A stacked device does that maps each bio as it comes: md, or dm's multipath.
    Array,
    /// A dm device does. It holds bios while it is suspended, and then maps them by a new table,
    /// which may have no integrity profile.
    Volume,
}

impl Device {
    /// Whether other block devices lie under it.
    #[inline]
    pub fn is_stacked(self) -> bool {
        matches!(self, Self::Array | Self::Volume)
    }
}

/// An integrity profile that has a guard.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Profile {
    /// Whether it has reference tags.
    pub pi_type: PiType,
    /// The CRC of each block. It is absent for an IP checksum, or a tuple for each part of a block.
    pub width: Option<Width>,
    /// The bytes of metadata for each block.
    pub metadata_size: usize,
    /// Where the tuple is in those.
    pub offset: usize,
    /// Whether `read_verify` is 0.
    pub skips_verify: bool,
    /// Whether the drive stores the tuples. With DIX alone they end at its host adapter.
    pub is_stored: bool,
}

/// What is behind a namespace.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Backing {
    /// The bytes of a block.
    pub block_size: usize,
    /// How many blocks it has.
    pub blocks: u64,
    /// What kind of device it is.
    pub device: Device,
    /// Whether it has zones.
    pub is_zoned: bool,
    /// The type of PI that it had when the namespace was enabled, or when a host first saw PI.
    pub first_pi_type: Option<PiType>,
    /// Whether the target's core found one 8-byte tuple when the namespace was enabled.
    pub core_has_pi: bool,
    /// The profile that it has now.
    pub profile: Option<Profile>,
}

impl Backing {
    /// The format of its drives, if bios can carry their tuples.
    fn drive_format(&self, pi_type: PiType) -> Option<Format> {
        let profile = self.profile.filter(|profile| profile.pi_type == pi_type)?;
        Some(Format {
            block_size: self.block_size,
            metadata_size: profile.metadata_size,
            pi: Some(Pi {
                pi_type,
                width: profile.width?,
                offset: profile.offset,
            }),
        })
    }
}

/// A namespace that has PI on the wire.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Offer {
    /// Its format there.
    pub format: Format,
    /// The format of its drives, if bios can carry their tuples.
    pub drive: Option<Format>,
    /// How far its blocks are protected.
    pub reach: Reach,
    /// Whether the stock target would offer PI too. If not, its block layer would check each tuple.
    pub stock_has_pi: bool,
}

impl Offer {
    /// What the controller offers of a namespace. It is nothing for one that it shows without PI.
    #[inline]
    pub fn new(backing: &Backing, seat: &Seat) -> Option<Self> {
        let pi_type = match (seat.grant(), backing.profile) {
            (Grant::None, _) => return None,
            (Grant::Stock, _) => backing.first_pi_type.filter(|_| backing.core_has_pi)?,
            (Grant::Full, Some(profile)) => profile.pi_type,
            // A volume can lose its profile while it is exported, and its hosts must not notice.
            (Grant::Full, None) => backing
                .first_pi_type
                .or(seat.terms.protects_plain.then_some(PiType::Type1))?,
        };
        let common = Format::with_tuple(backing.block_size, pi_type, Width::Guard16);
        // The tuples of a wide drive that the block layer does not check may never have been made.
        let skips_verify = backing.profile.is_some_and(|profile| profile.skips_verify);
        let drive = backing
            .drive_format(pi_type)
            .filter(|&drive| drive == common || !skips_verify);
        let native = drive.filter(|_| seat.terms.wire_format == WireFormat::Native);
        let reach = match backing.profile {
            Some(profile) if !profile.is_stored => Reach::Target,
            Some(_) if drive.is_some() && !backing.device.is_stacked() => Reach::Medium,
            Some(_) => Reach::Relayed,
            None if backing.first_pi_type.is_some() && backing.device.is_stacked() => {
                Reach::Relayed
            }
            None => Reach::Target,
        };
        let this = Self {
            format: native.unwrap_or(common),
            drive,
            reach,
            stock_has_pi: seat.has_handover && backing.core_has_pi,
        };
        // The core has no place for the tuples of a Zone Append.
        (this.is_common() || !backing.is_zoned || seat.grant() == Grant::Stock).then_some(this)
    }

    /// Whether the wire and the drives both have one 8-byte tuple, so that no conversion is needed.
    #[inline]
    pub fn is_common(&self) -> bool {
        self.drive == Some(self.format) && self.format.metadata_size == Width::Guard16.size()
    }
}
