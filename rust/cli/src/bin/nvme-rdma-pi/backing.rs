// SPDX-License-Identifier: GPL-2.0

//! The block device or file behind a namespace of the target, as sysfs describes it.

use nix::sys::stat::{major, minor};
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};
use tools::system::{self, read};

/// What a namespace's backing device can do with PI. A regular file gets the default: no profile
/// and no metadata.
#[derive(Default)]
pub struct Backing {
    /// The name in `integrity/format`, such as `T10-DIF-TYPE1-CRC`, unless that is `none`.
    pub profile: Option<String>,
    /// The bytes of metadata in a block. They are known only for an NVMe drive, and for a device
    /// that is stacked on one.
    metadata_bytes: Option<u32>,
    /// Whether the device's own `metadata_bytes` is not 0, as opposed to that of a drive below it.
    has_own_metadata: bool,
    /// Whether `integrity/read_verify` is 0.
    skips_verify: bool,
    pub is_zoned: bool,
    /// Whether other block devices lie under this one, as with dm and md.
    pub is_stacked: bool,
    /// Whether the drives store tuples (`device_is_integrity_capable`). With SCSI's DIX and no DIF,
    /// the tuples end at the host adapter.
    pub is_capable: bool,
}

/// The folder in sysfs of a device's node.
pub fn folder(node: impl AsRef<Path>) -> Option<PathBuf> {
    let file = node.as_ref().metadata().ok()?;
    let kind = match file.file_type() {
        kind if kind.is_block_device() => "block",
        kind if kind.is_char_device() => "char",
        _ => return None,
    };
    let (major, minor) = (major(file.rdev()), minor(file.rdev()));
    Some(format!("/sys/dev/{kind}/{major}:{minor}").into())
}

/// The folder of the disk that `dir` is or belongs to. A partition has the properties of its disk,
/// whose folder is the one above.
fn disk(dir: &Path) -> PathBuf {
    let is_partition = dir.join("partition").exists();
    dir.join(if is_partition { ".." } else { "." })
}

/// Reads `metadata_bytes` of the device in `dir`, or else of the first device below it.
fn metadata_bytes(dir: &Path) -> Option<u32> {
    let (own, below) = (disk(dir).join("metadata_bytes"), disk(dir).join("slaves"));
    read(own).or_else(|| metadata_bytes(&below.join(system::list(&below).first()?)))
}

impl Backing {
    /// Reads the block device whose folder in sysfs is `dir`.
    pub fn read(dir: &Path) -> Self {
        let file = |name| disk(dir).join(name);
        Self {
            profile: read(file("integrity/format")).filter(|format| format != "none"),
            metadata_bytes: metadata_bytes(dir),
            has_own_metadata: read::<u32>(file("metadata_bytes")).is_some_and(|bytes| bytes != 0),
            skips_verify: read(file("integrity/read_verify")) == Some(0),
            is_zoned: read::<String>(file("queue/zoned")).is_some_and(|model| model != "none"),
            is_stacked: !system::list(file("slaves")).is_empty(),
            is_capable: read(file("integrity/device_is_integrity_capable")) == Some(1),
        }
    }

    fn profile(&self) -> &str {
        self.profile.as_deref().unwrap_or_default()
    }

    /// Whether the block layer can pass tuples to the device.
    pub fn has_tuples(&self) -> bool {
        self.profile().contains("-DIF-")
    }

    /// Whether the device has PI that the block layer cannot reach, because its driver has the
    /// drive add and remove the tuples (PRACT). Metadata without a profile shows this: Linux gives
    /// a drive with any other metadata either a profile or no size.
    pub fn has_hidden_pi(&self) -> bool {
        self.profile.is_none() && self.has_own_metadata
    }

    /// Whether the device's blocks have metadata that is not PI.
    pub fn has_other_metadata(&self) -> bool {
        self.profile() == "nop"
    }

    /// Whether the device's metadata is one 8-byte tuple with a 16-bit CRC, which is the only
    /// format that `nvmet.ko` itself exports.
    pub fn is_common(&self) -> bool {
        let is_narrow = self.metadata_bytes.is_none_or(|bytes| bytes == 8);
        self.has_tuples() && self.profile().ends_with("-CRC") && is_narrow
    }

    /// Whether our target passes a host's tuples on to the device, so that they reach the medium.
    pub fn stores_tuples(&self) -> bool {
        let is_convertible = self.profile().contains("-CRC") && !self.skips_verify;
        self.is_capable && !self.is_stacked && (self.is_common() || is_convertible)
    }
}
