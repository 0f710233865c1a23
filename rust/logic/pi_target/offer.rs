// SPDX-License-Identifier: GPL-2.0

//! The format in which a namespace is offered to a controller.

use crate::grant::{
    ControllerConfig,
    Grant, //
};
use pi_engine::vendor::Reach;
use pi_settings::WireFormat;
use t10pi::{
    Format,
    Pi,
    PiType,
    Width, //
};

/// The kind of device that takes the bios of a namespace.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Device {
    /// The target submits no bios, because the namespace is a file or has `buffered_io` set.
    File,
    /// A drive, or a partition of one.
    Drive,
    /// A stacked device that maps each bio as it comes: md, or dm-multipath.
    Array,
    /// A bio-based dm device, such as an LVM volume. dm holds bios while the device is suspended,
    /// and then maps them by a new table, which may have no integrity profile.
    Volume,
}

impl Device {
    /// Classifies a block device. `has_members` says that other block devices lie under the disk.
    ///
    /// Among dm's devices only dm-multipath takes whole requests, as `is_mq` says. dm-multipath
    /// holds no bios while it is suspended, so it does not count as a [`Device::Volume`].
    #[inline]
    pub fn of_disk(is_dm: bool, is_mq: bool, has_members: bool) -> Self {
        match (is_dm && !is_mq, has_members) {
            (true, _) => Self::Volume,
            (false, true) => Self::Array,
            (false, false) => Self::Drive,
        }
    }

    /// Whether other block devices lie under the device.
    #[inline]
    pub fn is_stacked(self) -> bool {
        matches!(self, Self::Array | Self::Volume)
    }
}

/// A disk's integrity profile (`struct blk_integrity`), if the profile has a guard.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Profile {
    /// Type 1 if the profile has `BLK_INTEGRITY_REF_TAG`, and otherwise Type 3.
    pub pi_type: PiType,
    /// The width of each block's CRC. This is `None` if the guard is an IP checksum, or if there is
    /// a tuple for each part of a block.
    pub width: Option<Width>,
    /// The bytes of metadata for each block.
    pub metadata_size: usize,
    /// The offset of the tuple in a block's metadata.
    pub offset: usize,
    /// Whether the disk's `integrity/read_verify` is 0, so that the block layer checks no read.
    pub skips_verify: bool,
    /// Whether the drive stores the tuples. With DIX alone they end at the SCSI host adapter.
    pub is_stored: bool,
}

/// The block device or file behind a namespace.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Backing {
    /// The bytes of a block.
    pub block_size: usize,
    /// The capacity in blocks.
    pub blocks: u64,
    /// The kind of device.
    pub device: Device,
    /// Whether the namespace is zoned.
    pub is_zoned: bool,
    /// The type of PI that the backing had when the namespace was enabled, or when a host first saw
    /// PI. It is the core's `ns->pi_type`, and outlasts a volume's loss of its profile.
    pub first_pi_type: Option<PiType>,
    /// Whether the target's core found one 8-byte tuple when the namespace was enabled.
    pub core_has_pi: bool,
    /// The backing's current integrity profile.
    pub profile: Option<Profile>,
}

impl Backing {
    /// The format of the backing's drives, if bios can carry their tuples and those are of
    /// `pi_type`.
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

/// How a namespace that has PI on the wire is shown to one controller.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Offer {
    /// The namespace's format on the wire.
    pub format: Format,
    /// The format of the backing's drives, if bios can carry their tuples.
    pub drive: Option<Format>,
    /// How far beyond the target the blocks are protected.
    pub reach: Reach,
    /// Whether the stock target would offer PI too. If not, the block layer under the stock target
    /// would check each tuple.
    pub stock_has_pi: bool,
}

impl Offer {
    /// What a controller with `config` is offered of `backing`. Returns `None` if the controller is
    /// to see the namespace without PI.
    #[inline]
    pub fn new(backing: &Backing, config: &ControllerConfig) -> Option<Self> {
        let pi_type = match (config.grant(), backing.profile) {
            (Grant::None, _) => return None,
            (Grant::Stock, _) => backing.first_pi_type.filter(|_| backing.core_has_pi)?,
            (Grant::Full, Some(profile)) => profile.pi_type,
            // A volume can lose its profile while it is exported, and its hosts must not notice.
            (Grant::Full, None) => backing
                .first_pi_type
                .or(config.settings.protects_plain.then_some(PiType::Type1))?,
        };
        let common = Format::with_tuple(backing.block_size, pi_type, Width::Guard16);
        // If the block layer does not check a drive's tuples, they may never have been made. So
        // with `skips_verify`, bios carry tuples only if the drive has the `common` format.
        let skips_verify = backing.profile.is_some_and(|profile| profile.skips_verify);
        let drive = backing
            .drive_format(pi_type)
            .filter(|&drive| drive == common || !skips_verify);
        let native = drive.filter(|_| config.settings.wire_format == WireFormat::Native);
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
            stock_has_pi: config.has_handover && backing.core_has_pi,
        };
        // The core has no place for the tuples of a Zone Append, so a zoned backing that would need
        // conversion is shown without PI.
        (this.is_common() || !backing.is_zoned || config.grant() == Grant::Stock).then_some(this)
    }

    /// Whether the wire and the drives both have one 8-byte tuple, so that no conversion is needed.
    #[inline]
    pub fn is_common(&self) -> bool {
        self.drive == Some(self.format) && self.format.metadata_size == Width::Guard16.size()
    }
}
