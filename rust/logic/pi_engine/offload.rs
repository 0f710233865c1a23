// SPDX-License-Identifier: GPL-2.0

//! What an integrity MR reports, in the engine's terms.

use crate::check::Damage;
use t10pi::{
    Field,
    Format,
    Mismatch, //
};
use verbs::signature::{
    self,
    SigError, //
};

impl Damage {
    /// Converts the `error` that `ib_check_mr_status()` gave for blocks in `format`.
    pub fn of_offload(error: SigError, format: Format) -> Option<Self> {
        let field = match error.err_type {
            signature::IB_SIG_BAD_GUARD => Field::Guard,
            signature::IB_SIG_BAD_REFTAG => Field::RefTag,
            _ => Field::AppTag,
        };
        let (expected, actual) = (error.expected.into(), error.actual.into());
        Some(Self {
            block: (error.sig_err_offset as usize).checked_div(format.stride())?,
            mismatch: Mismatch {
                field,
                expected,
                actual,
            },
        })
    }
}
