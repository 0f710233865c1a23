// SPDX-License-Identifier: GPL-2.0

//! The module's parameters.

use crate::{
    adapter::Adapter,
    dma, //
};
use kernel_ext::{
    module_param,
    param::{
        Bool,
        Uint, //
    }, //
};
use pi_settings::params::Choice;

/// The most commands that a modelled device can run at once.
pub(crate) const MAX_SLOTS: usize = 64;

pub(crate) static ADAPTER: Choice<Adapter> = Choice::new(Adapter::Rxe);
module_param!(
    ADAPTER,
    "adapter",
    "string",
    0o644,
    "A link added from now on has the limits of rxe, mlx5, bnxt_re, qedr, irdma or cxgb4 \
     (default: rxe)"
);

pub(crate) static DMA: Choice<dma::Mode> = Choice::new(dma::Mode::Virtual);
module_param!(
    DMA,
    "dma",
    "string",
    0o644,
    "A link added from now on has virtual DMA, or real through the DMA API (default: virtual)"
);

pub(crate) static HANDOVER: Bool = Bool::new(true);
module_param!(
    HANDOVER,
    "handover",
    "bool",
    0o644,
    "A link added from now on offers integrity handover, if its adapter has it (default: Y)"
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
    "MR allocation fails while a device holds this many (default: 0, no limit)"
);

pub(crate) static CHECK_LOCAL: Bool = Bool::new(true);
module_param!(
    CHECK_LOCAL,
    "check_local",
    "bool",
    0o644,
    "Integrity MRs without remote access, as a target's are, check tuples (default: Y)"
);

pub(crate) static DAMAGE_DMA: Bool = Bool::new(false);
module_param!(
    DAMAGE_DMA,
    "damage_dma",
    "bool",
    0o644,
    "Integrity MRs with remote access, as a host's are, flip a bit on the way to or from memory \
     (default: N)"
);

pub(crate) static REFUSE_INTEGRITY: Bool = Bool::new(false);
module_param!(
    REFUSE_INTEGRITY,
    "refuse_integrity",
    "bool",
    0o644,
    "Integrity MR allocation fails with EINVAL (default: N)"
);
