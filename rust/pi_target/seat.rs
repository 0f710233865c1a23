// SPDX-License-Identifier: GPL-2.0

//! Decides how much PI a controller gets, from who its host is.
//!
//! Other hosts mishandle a format that changes under them. So by default they are shown what the
//! stock target would show, and the target's driver can be replaced while they wait.

use pi_engine::{
    status,
    vendor::Greeting, //
};
use pi_settings::WireFormat;

/// The status of a command that is valid only at another time.
const OUT_OF_SEQUENCE: u16 = 0x00c;

/// The parameters that decide what a host sees of a namespace.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Terms {
    /// The value of `wire_format`.
    pub wire_format: WireFormat,
    /// The value of `protect_plain`.
    pub protects_plain: bool,
    /// Whether `pi_engine` is anything but `auto`.
    pub has_explicit_engine: bool,
}

impl Terms {
    /// Whether the operator has asked for more than the default, which then applies to every host.
    pub fn serve_all(self) -> bool {
        self.has_explicit_engine || self.protects_plain || self.wire_format == WireFormat::Native
    }
}

/// How much PI a controller has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Grant {
    /// It has none.
    None,
    /// It has PI for a drive whose metadata is one 8-byte tuple, with the stock target's limits.
    Stock,
    /// It has PI for any drive.
    Full,
}

impl Grant {
    /// The word for it in debugfs.
    pub fn name(self) -> &'static str {
        match self {
            Self::None => "none",
            Self::Stock => "stock",
            Self::Full => "full",
        }
    }
}

/// A controller whose port and subsystem both have PI on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Seat {
    /// The terms of its subsystem.
    pub terms: Terms,
    /// Whether `pi_engine` gives its adapter an engine.
    pub has_engine: bool,
    /// Whether its adapter has integrity handover, without which the stock target offers no PI.
    pub has_handover: bool,
    /// Whether its subsystem passes commands through to a drive's controller.
    pub is_passthru: bool,
    /// What its host has said, if that is ours.
    pub greeting: Option<Greeting>,
}

impl Seat {
    /// Whether the controller invites a greeting. A passthru controller's would go to the drive.
    #[inline]
    pub fn takes_greeting(&self) -> bool {
        self.has_engine && !self.is_passthru
    }

    /// How much PI it has.
    #[inline]
    pub fn grant(&self) -> Grant {
        if self.takes_greeting() && (self.greeting.is_some() || self.terms.serve_all()) {
            Grant::Full
        } else if self.has_engine && self.has_handover {
            Grant::Stock
        } else {
            Grant::None
        }
    }

    /// Whether the controller claims extended LBA formats, and so must let the host enable them.
    pub fn has_elbas(&self) -> bool {
        self.grant() == Grant::Full && self.terms.wire_format == WireFormat::Native
    }

    /// Judges a greeting, from dwords 10 to 15 of its command and the length of its data. Returns
    /// the NVMe status if it is refused.
    ///
    /// Once there are I/O queues, a command may be in flight that was built for the old format.
    pub fn hear(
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
