// SPDX-License-Identifier: GPL-2.0

//! Which engine protects a controller's I/O, and whether the controller may connect.

use kernel::prelude::*;
use pi_rules::Mode;
use pi_settings::{
    Engine,
    EngineChoice, //
};

/// Why a controller has an engine, or has none.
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

    /// Why there is no engine, and the setting that would give one, for the log.
    pub(crate) fn explain(self) -> (&'static str, &'static str) {
        match self {
            Self::Default | Self::Rule => ("pi_rules turns it off", "an auto rule"),
            Self::PiEnable => ("pi_enable is N", "pi_enable=1"),
            Self::NoDeviceSupport => (
                "the RDMA device has no integrity handover",
                "pi_engine=auto",
            ),
        }
    }
}

/// One controller's decision.
///
/// Whether it has an engine and can give its disks integrity profiles is settled at the first
/// connect, which sizes its requests. So is whether it may offload, which limits its queues' depth.
#[derive(Clone, Copy)]
pub(crate) struct Policy {
    pi_enable: bool,
    rule: Option<Mode>,
    choice: EngineChoice,
    /// Whether the first device, and the latest, had integrity handover.
    handover: Option<(bool, bool)>,
    gives_profiles: bool,
}

impl Policy {
    pub(crate) fn new(pi_enable: bool, rule: Option<Mode>, choice: EngineChoice) -> Self {
        Self {
            pi_enable,
            rule,
            choice,
            handover: None,
            gives_profiles: false,
        }
    }

    pub(crate) fn mode(&self) -> Mode {
        self.rule.unwrap_or(Mode::Auto)
    }

    /// Until the first connect has found a device, this assumes one without handover.
    pub(crate) fn decision(&self) -> (Engine, Reason) {
        let (first, latest) = self.handover.unwrap_or_default();
        let engine = match self.choice.engine(first) {
            Engine::Offload if !latest => Engine::Software,
            engine => engine,
        };
        match self.rule {
            _ if !self.pi_enable => (Engine::None, Reason::PiEnable),
            Some(Mode::Off) => (Engine::None, Reason::Rule),
            _ if engine == Engine::None => (engine, Reason::NoDeviceSupport),
            Some(_) => (engine, Reason::Rule),
            None => (engine, Reason::Default),
        }
    }

    /// Takes note of a connect through a device that has, or lacks, integrity handover.
    ///
    /// If another path of the subsystem gives profiles, this one must be able to keep them.
    pub(crate) fn connect(&mut self, has_handover: bool, others_give_profiles: bool) {
        let first = self.handover.map(|(first, _)| first);
        self.handover = Some((first.unwrap_or(has_handover), has_handover));
        if first.is_none() {
            self.gives_profiles = self.wants_profile() || others_give_profiles;
        }
    }

    /// Whether it protects only because of `pi_engine=auto`, so that nothing above may notice.
    fn is_unasked(&self) -> bool {
        self.choice == EngineChoice::Auto && !self.handover.unwrap_or_default().0
    }

    pub(crate) fn wants_profile(&self) -> bool {
        self.decision().0 != Engine::None && !self.is_unasked()
    }

    pub(crate) fn gives_profiles(&self) -> bool {
        self.gives_profiles
    }

    /// Whether its disks may hold what the stock driver wrote through such a device, unchecked.
    pub(crate) fn accepts_stock_tags(&self) -> bool {
        self.decision().0 != Engine::None && self.is_unasked() && self.mode() == Mode::Auto
    }

    /// Why the controller may not carry I/O, if it may not.
    pub(crate) fn refusal(&self) -> Option<Reason> {
        let (engine, reason) = self.decision();
        (engine == Engine::None && self.mode().needs_engine()).then_some(reason)
    }
}
