// SPDX-License-Identifier: GPL-2.0

//! The identifiers of what `doctor` finds.

use clap::ValueEnum;
use serde::Serialize;
use std::fmt;

/// Scripts name these, so none may be renamed. The man page describes each.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Id {
    DriverNotInstalled,
    DriverNotLoaded,
    NextKernel,
    VendorStack,
    ModuleUnsigned,
    KeyNotEnrolled,
    InitramfsDriver,
    InitramfsOptions,

    FileIgnored,
    LineIgnored,
    WrongModule,
    ModuleBlocked,
    InstallCommand,
    OptionIgnored,
    OptionInvalid,
    OptionMisread,
    OptionOverridden,
    OptionNoEffect,
    OptionNotInForce,
    OptionNotSaved,

    RuleNeverMatches,
    RuleNearMiss,
    RuleShadowed,
    RuleAlwaysRefuses,
    RuleNotApplied,
    RuleWouldBlock,
    ConnectRefused,

    Unprotected,
    ProtectionLost,
    ChecksOff,
    NamespaceBlocked,
    PractRejected,
    PathsDisagree,
    SizeZero,
    GuardUnsupported,
    PoolsStarved,
    PiErrors,
    StockTags,

    TargetSummary,
    TargetSwitchesDisagree,
    TargetUnprotected,
    TargetAddressMissing,
    TargetPiErrors,

    DriverUnchecked,
    KeyUnchecked,
    OptionsUnchecked,
    InitramfsUnchecked,
    LogUnchecked,
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.to_possible_value().ok_or(fmt::Error)?.get_name())
    }
}
