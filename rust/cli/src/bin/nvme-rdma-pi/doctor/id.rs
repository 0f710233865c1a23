// SPDX-License-Identifier: GPL-2.0

//! The identifiers of what `doctor` finds.

use clap::ValueEnum;
use serde::Serialize;

/// The kind of a finding. Scripts name these identifiers, as in `--ignore`, so none may be renamed.
/// The man page describes each.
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
    ArrayWouldBreak,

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
    TargetMetadataHidden,
    TargetAddressMissing,
    TargetPortDead,
    TargetHostUnprotected,
    HostWouldLosePi,
    TargetPiErrors,

    DriverUnchecked,
    KeyUnchecked,
    OptionsUnchecked,
    InitramfsUnchecked,
    LogUnchecked,
    ArraysUnchecked,
    PortsUnchecked,
    HostsUnchecked,
}
