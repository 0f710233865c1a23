// SPDX-License-Identifier: GPL-2.0

//! Whether a controller offloads PI, and whether it may connect.

use kernel::prelude::*;
use pi_rules::Mode;

/// Why a controller does or does not offload.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Reason {
    Default,
    Rule,
    PiEnable,
    NoDeviceSupport,
}

impl Reason {
    /// The word in sysfs.
    pub(crate) fn name(self) -> &'static CStr {
        match self {
            Self::Default => c"default",
            Self::Rule => c"rule",
            Self::PiEnable => c"pi_enable",
            Self::NoDeviceSupport => c"no_device_support",
        }
    }

    /// Why there is no offload, for the log.
    pub(crate) fn explain(self) -> &'static str {
        match self {
            Self::Default | Self::Rule => "pi_rules turns it off",
            Self::PiEnable => "pi_enable is N",
            Self::NoDeviceSupport => "the RDMA device has no integrity handover",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Decision {
    pub(crate) offload: bool,
    pub(crate) reason: Reason,
}

/// Why a connect is refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Refusal {
    /// The controller was set up with offload, and the device now in its path has none.
    OffloadLost,
    /// A rule requires offload, which is off for this reason.
    Required(Reason),
    /// A rule requires offload, and the device fails to make an integrity MR.
    NoIntegrityMr(Error),
}

/// One controller's decision.
///
/// It is made at the first connect and then kept: the size of the controller's requests and
/// the integrity profile of its disks depend on it, and neither changes at a reconnect.
#[derive(Clone, Copy)]
pub(crate) struct Policy {
    pi_enable: bool,
    rule: Option<Mode>,
    /// Whether the first device, and the latest, had integrity handover.
    capable: Option<(bool, bool)>,
}

impl Policy {
    pub(crate) fn new(pi_enable: bool, rule: Option<Mode>) -> Self {
        Self {
            pi_enable,
            rule,
            capable: None,
        }
    }

    /// Until the first connect has found a device, this claims no offload.
    pub(crate) fn decision(&self) -> Decision {
        let capable = self.capable.is_some_and(|(first, _)| first);
        let (offload, reason) = match self.rule {
            _ if !self.pi_enable => (false, Reason::PiEnable),
            Some(Mode::Off) => (false, Reason::Rule),
            _ if !capable => (false, Reason::NoDeviceSupport),
            Some(_) => (true, Reason::Rule),
            None => (true, Reason::Default),
        };
        Decision { offload, reason }
    }

    /// Whether a connect through a device that is, or is not, `capable` uses offload.
    pub(crate) fn connect(&mut self, capable: bool) -> bool {
        let first = self.capable.map_or(capable, |(first, _)| first);
        self.capable = Some((first, capable));
        self.decision().offload && capable
    }

    /// Whether that connect may go on to carry I/O. `probe` tries to make an integrity MR.
    pub(crate) fn admit(&self, probe: impl FnOnce() -> Result) -> Result<(), Refusal> {
        let Decision { offload, reason } = self.decision();
        match (offload, self.rule) {
            (true, _) if self.capable == Some((true, false)) => Err(Refusal::OffloadLost),
            (true, Some(Mode::Require)) => probe().map_err(Refusal::NoIntegrityMr),
            (false, Some(Mode::Require)) => Err(Refusal::Required(reason)),
            _ => Ok(()),
        }
    }
}
