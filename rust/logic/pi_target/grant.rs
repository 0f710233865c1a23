// SPDX-License-Identifier: GPL-2.0

//! Decides how much PI a controller gets, from whether its host runs our driver.
//!
//! Other hosts mishandle a namespace format that changes while they are connected. So by default
//! they are shown what the stock target would show, and the target's driver can be replaced while
//! they wait to reconnect.

use pi_engine::{
    status,
    vendor::Greeting, //
};
use pi_settings::WireFormat;

/// The NVMe status Command Sequence Error, for a command that is valid only at another time.
const OUT_OF_SEQUENCE: u16 = 0x00c;

/// The module parameters that decide what a host sees of a namespace. Each subsystem keeps the
/// values that they had when its first host connected.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SubsystemSettings {
    /// The value of `wire_format`.
    pub wire_format: WireFormat,
    /// The value of `protect_plain`.
    pub protects_plain: bool,
    /// Whether `pi_engine` is anything but `auto`.
    pub has_explicit_engine: bool,
}

impl SubsystemSettings {
    /// Whether the operator has set any of these parameters to other than its default. Every host
    /// then gets [`Grant::Full`] where our host would, without a greeting.
    pub fn serve_all(self) -> bool {
        self.has_explicit_engine || self.protects_plain || self.wire_format == WireFormat::Native
    }
}

/// How much PI a controller has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Grant {
    /// The controller has no PI.
    None,
    /// The controller has PI for a drive whose metadata is one 8-byte tuple, with the stock
    /// target's limits.
    Stock,
    /// The controller has PI for any drive.
    Full,
}

impl Grant {
    /// The value of `pi=` in the debugfs file `hosts`.
    pub fn name(self) -> &'static str {
        match self {
            Self::None => "none",
            Self::Stock => "stock",
            Self::Full => "full",
        }
    }
}

/// The facts that decide the [`Grant`] of a controller whose port and subsystem both have PI on
/// (`param_pi_enable` and `attr_pi_enable` in configfs).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ControllerConfig {
    /// The settings of the controller's subsystem.
    pub settings: SubsystemSettings,
    /// Whether `pi_engine` gives the controller's adapter an engine, either offload or software.
    pub has_engine: bool,
    /// Whether the adapter has integrity handover, without which the stock target offers no PI.
    pub has_handover: bool,
    /// Whether the subsystem passes commands through to a drive's controller.
    pub is_passthru: bool,
    /// The greeting that the host has sent. Only our host sends one.
    pub greeting: Option<Greeting>,
}

impl ControllerConfig {
    /// Whether the controller invites a greeting. A passthru controller does not, because the
    /// greeting would be passed through to the drive.
    #[inline]
    pub fn takes_greeting(&self) -> bool {
        self.has_engine && !self.is_passthru
    }

    /// How much PI the controller has. The answer can rise to [`Grant::Full`] when the host greets.
    #[inline]
    pub fn grant(&self) -> Grant {
        if self.takes_greeting() && (self.greeting.is_some() || self.settings.serve_all()) {
            Grant::Full
        } else if self.has_engine && self.has_handover {
            Grant::Stock
        } else {
            Grant::None
        }
    }

    /// Whether the controller claims extended LBA formats (ELBAS in Identify Controller), and so
    /// must let the host enable them with the feature Host Behavior Support.
    pub fn has_elbas(&self) -> bool {
        self.grant() == Grant::Full && self.settings.wire_format == WireFormat::Native
    }

    /// Validates a greeting, from dwords 10 to 15 of its command and the length of its data.
    /// Returns the greeting, or the NVMe status with which to refuse the command.
    ///
    /// A greeting can change the format of a namespace. So it is refused once the controller
    /// `has_io_queues`, since a command that was built for the old format may be in flight.
    pub fn check_greeting(
        &self,
        dwords: [u32; 6],
        data_len: usize,
        has_io_queues: bool,
    ) -> Result<Greeting, u16> {
        let refusal = match Greeting::parse(dwords).filter(|_| self.takes_greeting()) {
            None => status::INVALID_FIELD,
            Some(_) if data_len != 0 => status::BAD_LENGTH,
            Some(_) if has_io_queues || self.greeting.is_some() => OUT_OF_SEQUENCE,
            Some(greeting) => return Ok(greeting),
        };
        Err(refusal | status::DO_NOT_RETRY)
    }
}
