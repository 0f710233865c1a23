// SPDX-License-Identifier: GPL-2.0

//! The module's parameters.

use kernel_ext::{
    module_param,
    param::{
        Bool,
        Uint, //
    }, //
};

/// The most commands that a modelled device can run at once.
pub(crate) const MAX_SLOTS: usize = 64;

pub(crate) static HANDOVER: Bool = Bool::new(true);
module_param!(
    HANDOVER,
    "handover",
    "bool",
    0o644,
    "A link added from now on offers integrity handover (default: Y)"
);

pub(crate) static CMD_DELAY_US: Uint = Uint::new(0, 0..=10_000_000);
module_param!(
    CMD_DELAY_US,
    "cmd_delay_us",
    "uint",
    0o644,
    "Modelled time of one firmware command, in microseconds (default: 0)"
);

pub(crate) static CMD_SLOTS: Uint = Uint::new(1, 1..=MAX_SLOTS as u32);
module_param!(
    CMD_SLOTS,
    "cmd_slots",
    "uint",
    0o644,
    "Modelled firmware commands that a device runs at once (default: 1)"
);

pub(crate) static CHARGE_MRS: Bool = Bool::new(true);
module_param!(
    CHARGE_MRS,
    "charge_mrs",
    "bool",
    0o644,
    "MR commands take the modelled time; with N only those of QPs do (default: Y)"
);

pub(crate) static MR_LIMIT: Uint = Uint::new(0, 0..=u32::MAX);
module_param!(
    MR_LIMIT,
    "mr_limit",
    "uint",
    0o644,
    "MR allocation fails with ENOMEM while a device holds this many (default: 0, no limit)"
);

pub(crate) static CHECK_LOCAL: Bool = Bool::new(true);
module_param!(
    CHECK_LOCAL,
    "check_local",
    "bool",
    0o644,
    "Integrity MRs without remote access, as a target's are, check tuples (default: Y)"
);

pub(crate) static REFUSE_INTEGRITY: Bool = Bool::new(false);
module_param!(
    REFUSE_INTEGRITY,
    "refuse_integrity",
    "bool",
    0o644,
    "Integrity MR allocation fails with EINVAL (default: N)"
);
