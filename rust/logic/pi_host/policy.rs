// SPDX-License-Identifier: GPL-2.0

//! Which engine protects a controller's I/O, and whether the controller may connect.

use core::ffi::CStr;
use pi_rules::Mode;
use pi_settings::{
    Engine,
    EngineChoice, //
};

/// Why a controller has an engine, or has none.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    /// No rule matches.
    Default,
    /// A rule of `pi_rules` matches.
    Rule,
    /// `pi_enable` is N.
    PiEnable,
    /// `pi_engine` gives the device no engine.
    NoDeviceSupport,
}

impl Reason {
    /// The word that the sysfs file `reason` shows.
    pub fn name(self) -> &'static CStr {
        match self {
            Self::Default => c"default",
            Self::Rule => c"rule",
            Self::PiEnable => c"pi_enable",
            Self::NoDeviceSupport => c"no_device_support",
        }
    }

    /// Why there is no engine, and the setting that would give one, for the log.
    pub fn explain(self) -> (&'static str, &'static str) {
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

/// The settings that apply to one controller, and the engine that follows from them.
///
/// The first connect settles whether the controller has an engine and can give its disks integrity
/// profiles, because that connect sizes its requests. It also settles whether the controller may
/// offload, which limits the depth of its queues.
#[derive(Clone, Copy)]
pub struct Policy {
    pi_enable: bool,
    /// The mode of the first rule of `pi_rules` that matches the subsystem.
    rule: Option<Mode>,
    /// The parameter `pi_engine`.
    choice: EngineChoice,
    /// Whether the RDMA device of the first connect, and that of the latest, had integrity
    /// handover. This is `None` before the first connect.
    handover: Option<(bool, bool)>,
    gives_profiles: bool,
}

impl Policy {
    /// The policy for these values of the parameters, and the first rule that matches.
    pub fn new(pi_enable: bool, rule: Option<Mode>, choice: EngineChoice) -> Self {
        Self {
            pi_enable,
            rule,
            choice,
            handover: None,
            gives_profiles: false,
        }
    }

    /// The mode that the controller's rule asks for, or `auto` without a rule.
    pub fn mode(&self) -> Mode {
        self.rule.unwrap_or(Mode::Auto)
    }

    /// The controller's engine, and the reason for it. Until the first connect has found a device,
    /// this assumes a device without handover.
    pub fn decision(&self) -> (Engine, Reason) {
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
    /// If another path of the subsystem gives profiles, this path must be able to keep those
    /// profiles, whatever its own engine wants.
    pub fn connect(&mut self, has_handover: bool, others_give_profiles: bool) {
        let first = self.handover.map(|(first, _)| first);
        self.handover = Some((first.unwrap_or(has_handover), has_handover));
        if first.is_none() {
            self.gives_profiles = self.wants_profile() || others_give_profiles;
        }
    }

    /// Whether `pi_engine` asks for integrity profiles.
    pub fn wants_profile(&self) -> bool {
        self.decision().0 != Engine::None && self.choice != EngineChoice::Auto
    }

    /// Whether the NVMe core makes a profile from a format with PI that this path shows it.
    pub fn gives_profiles(&self) -> bool {
        self.gives_profiles
    }

    /// Whether reads may have the wrong reference tags that the stock drivers store. That is so if
    /// the stock driver would have read the disks through this device without checking those tags,
    /// and neither `pi_engine` nor a rule asks for more.
    pub fn accepts_stock_tags(&self) -> bool {
        let is_unasked = self.choice == EngineChoice::Auto && self.mode() == Mode::Auto;
        self.decision().0 != Engine::None && is_unasked && !self.handover.unwrap_or_default().0
    }

    /// Why the controller may not carry I/O, if it may not.
    pub fn refusal(&self) -> Option<Reason> {
        let (engine, reason) = self.decision();
        (engine == Engine::None && self.mode().needs_engine()).then_some(reason)
    }
}
