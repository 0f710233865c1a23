// SPDX-License-Identifier: GPL-2.0

//! Each parameter, and the words that it takes.

use core::ops::RangeInclusive;

/// A module parameter.
pub struct Setting<T> {
    /// Its name in `modprobe.d` and in sysfs.
    pub name: &'static str,
    /// Its value until it is set.
    pub default: T,
}

/// The host's switch for all protection.
pub const PI_ENABLE: Setting<bool> = Setting {
    name: "pi_enable",
    default: true,
};

/// The host's rules for each subsystem, in the syntax of the `pi_rules` crate.
pub const PI_RULES: Setting<&str> = Setting {
    name: "pi_rules",
    default: "",
};

/// What handles protection information.
pub const PI_ENGINE: Setting<EngineChoice> = Setting {
    name: "pi_engine",
    default: EngineChoice::Auto,
};

/// How the target offers a drive that has protection information.
pub const WIRE_FORMAT: Setting<WireFormat> = Setting {
    name: "wire_format",
    default: WireFormat::Common,
};

/// Whether the target offers protection information for backing that has none.
pub const PROTECT_PLAIN: Setting<bool> = Setting {
    name: "protect_plain",
    default: false,
};

/// When memory regions (MRs) are made.
pub const MR_POOLS: Setting<Pools> = Setting {
    name: "mr_pools",
    default: Pools::OnDemand,
};

/// The MRs that a pool in use holds at all times.
pub const MR_RESERVE: Setting<u32> = Setting {
    name: "mr_reserve",
    default: 1,
};

/// The values of [`MR_RESERVE`]. Only a reserve lets writeback go on when memory is short.
pub const MR_RESERVE_RANGE: RangeInclusive<u32> = 1..=u32::MAX;

/// The MRs that an admin queue holds at all times, unless [`MR_POOLS`] has it filled.
pub const ADMIN_RESERVE: u32 = 2;

/// How long MRs above the reserve go unused before they are given back, or 0 for ever.
pub const MR_IDLE_MS: Setting<u32> = Setting {
    name: "mr_idle_ms",
    default: 0,
};

/// A value that is one of a few words.
pub trait Word: Copy + PartialEq + 'static {
    /// Each value with its word.
    const WORDS: &'static [(Self, &'static str)];

    /// The words as a phrase, for a message.
    const CHOICES: &'static str;

    /// The value as sysfs shows it.
    fn name(self) -> &'static str {
        let entry = Self::WORDS.iter().find(|(value, _)| *value == self);
        entry.map_or("", |(_, word)| word)
    }

    /// Reads a word in any case, with any white space around it.
    fn parse(text: &[u8]) -> Option<Self> {
        let is_it = |word: &str| text.trim_ascii().eq_ignore_ascii_case(word.as_bytes());
        let entry = Self::WORDS.iter().find(|(_, word)| is_it(word));
        entry.map(|(value, _)| *value)
    }
}

/// The values of [`MR_POOLS`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pools {
    /// A pool starts with its reserve, and grows with the load.
    OnDemand,
    /// Every pool is filled at connect, as in the stock drivers.
    Eager,
}

impl Word for Pools {
    const WORDS: &'static [(Self, &'static str)] =
        &[(Self::OnDemand, "on_demand"), (Self::Eager, "eager")];
    const CHOICES: &'static str = "on_demand or eager";
}

/// The values of [`WIRE_FORMAT`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WireFormat {
    /// Each block has one 8-byte tuple, which every host can use and mlx5 can offload.
    Common,
    /// Each block has the drive's own metadata.
    Native,
}

impl Word for WireFormat {
    const WORDS: &'static [(Self, &'static str)] =
        &[(Self::Common, "common"), (Self::Native, "native")];
    const CHOICES: &'static str = "common or native";
}

/// The values of [`PI_ENGINE`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EngineChoice {
    /// As [`EngineChoice::Any`], but the host's disks get no integrity profile.
    Auto,
    /// The device's offload, or no protection on a device that has none.
    Offload,
    /// The device's offload, or software on a device that has none.
    Any,
    /// Software on every device.
    Software,
}

impl Word for EngineChoice {
    const WORDS: &'static [(Self, &'static str)] = &[
        (Self::Auto, "auto"),
        (Self::Offload, "offload"),
        (Self::Any, "any"),
        (Self::Software, "software"),
    ];
    const CHOICES: &'static str = "auto, offload, any or software";
}

impl EngineChoice {
    /// The engine for a device that has, or lacks, integrity handover.
    pub fn engine(self, has_handover: bool) -> Engine {
        match (self, has_handover) {
            (Self::Auto | Self::Offload | Self::Any, true) => Engine::Offload,
            (Self::Offload, false) => Engine::None,
            (Self::Auto | Self::Any, false) | (Self::Software, _) => Engine::Software,
        }
    }
}

/// What protects the I/O of a connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Engine {
    /// The device does, and software takes any request that the device cannot.
    Offload,
    /// Software does.
    Software,
    /// Nothing does.
    None,
}

impl Word for Engine {
    const WORDS: &'static [(Self, &'static str)] = &[
        (Self::Offload, "offload"),
        (Self::Software, "software"),
        (Self::None, "none"),
    ];
    const CHOICES: &'static str = "offload, software or none";
}
