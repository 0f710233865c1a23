// SPDX-License-Identifier: GPL-2.0

//! Signature attributes: what a consumer asks of an integrity MR, and what it hears back.
//!
//! C header: `include/rdma/signature.h`.
//!
//! # Examples
//!
//! ```
//! let attrs = SigAttrs::new(raw)?;
//! let inserts_tuples = attrs.memory.is_none() && attrs.wire.is_some();
//! ```

use crate::bindings;
use kernel::prelude::*;

pub use bindings::{
    ib_sig_err as SigError,
    ib_t10_dif_domain as DifDomain,
    IB_SIG_BAD_APPTAG,
    IB_SIG_BAD_GUARD,
    IB_SIG_BAD_REFTAG,
    IB_T10DIF_CRC,
    IB_T10DIF_CSUM, //
};

/// A copy of `struct ib_sig_attrs`. A provider needs a copy, because the consumer may change the
/// original at any time after posting the registration.
#[derive(Clone, Copy)]
pub struct SigAttrs {
    /// The PI in memory, if there is any.
    pub memory: Option<DifDomain>,
    /// The PI on the wire, if there is any.
    pub wire: Option<DifDomain>,
    /// One bit for each byte of a tuple that is to be checked.
    pub check_mask: u8,
}

impl SigAttrs {
    /// Copies the attributes. Fails with `EINVAL` on a kind of signature other than T10-DIF.
    pub fn new(raw: &bindings::ib_sig_attrs) -> Result<Self> {
        let domain = |raw: &bindings::ib_sig_domain| match raw.sig_type {
            bindings::IB_SIG_TYPE_NONE => Ok(None),
            // SAFETY: `dif` is the union's only member.
            bindings::IB_SIG_TYPE_T10_DIF => Ok(Some(unsafe { raw.sig.dif })),
            _ => Err(EINVAL),
        };
        Ok(Self {
            memory: domain(&raw.mem)?,
            wire: domain(&raw.wire)?,
            check_mask: raw.check_mask,
        })
    }
}
