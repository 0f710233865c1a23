// SPDX-License-Identifier: GPL-2.0

//! Each parameter, and the words that it takes.

use core::ops::RangeInclusive;

/// A module parameter.
pub struct Setting<T> {
    /// The parameter's name in `modprobe.d` and in sysfs.
    pub name: &'static str,
    /// The parameter's value until it is set.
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

/// Which engine handles protection information: the adapter's offload, or software.
pub const PI_ENGINE: Setting<EngineChoice> = Setting {
    name: "pi_engine",
    default: EngineChoice::Auto,
};

/// The format in which the target offers a drive that has protection information.
pub const WIRE_FORMAT: Setting<WireFormat> = Setting {
    name: "wire_format",
    default: WireFormat::Common,
};

/// Whether the target offers protection information for a namespace whose backing store has none.
pub const PROTECT_PLAIN: Setting<bool> = Setting {
    name: "protect_plain",
    default: false,
};

/// When memory regions (MRs) are made.
pub const MR_POOLS: Setting<Pools> = Setting {
    name: "mr_pools",
    default: Pools::OnDemand,
};

/// The number of MRs that a pool in use holds at all times.
pub const MR_RESERVE: Setting<u32> = Setting {
    name: "mr_reserve",
    default: 1,
};

/// The values that [`MR_RESERVE`] accepts. 0 is excluded, because only a reserve lets writeback go
/// on when memory is short.
pub const MR_RESERVE_RANGE: RangeInclusive<u32> = 1..=u32::MAX;

/// The number of MRs that an admin queue holds at all times, unless [`MR_POOLS`] is
/// [`Pools::Eager`] and so fills the pool.
pub const ADMIN_RESERVE: u32 = 2;

/// How many milliseconds MRs above the reserve go unused before they are given back. With 0 they
/// are kept for ever.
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
        let matches_text = |word: &str| text.trim_ascii().eq_ignore_ascii_case(word.as_bytes());
        let entry = Self::WORDS.iter().find(|(_, word)| matches_text(word));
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
    /// The engine is chosen as for [`EngineChoice::Any`], but the host's disks get no integrity
    /// profile.
    Auto,
    /// The device's offload is used, and a device that has none gives no protection.
    Offload,
    /// The device's offload is used, or software on a device that has none.
    Any,
    /// Software is used on every device.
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
    /// Returns the engine for a device. `has_handover` says whether the device can offload PI,
    /// which the RDMA core calls `IBK_INTEGRITY_HANDOVER`.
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
    /// The device handles the tuples, and software takes any request that the device cannot.
    Offload,
    /// Software handles the tuples of every request.
    Software,
    /// The connection has no protection.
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
