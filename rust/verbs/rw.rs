// SPDX-License-Identifier: GPL-2.0

//! Lending MRs to the RDMA core's READ/WRITE API, which targets use.
//!
//! That API takes an MR from a list in the queue pair (QP) when it prepares a transfer, and puts
//! it back afterwards. Normally the core fills the lists when the QP is created. Here they start
//! empty, and an MR is put there for each transfer.
//!
//! # Examples
//!
//! ```
//! qp.lend(mr)?;
//! // C calls rdma_rw_ctx_init(), posts the transfer, and calls rdma_rw_ctx_destroy().
//! let mr = qp.take_back(MrKind::Plain);
//! ```

use crate::{
    bindings,
    mr::{
        Mr,
        MrKind, //
    },
    pd::Pd, //
};
use core::{
    mem::ManuallyDrop,
    ptr::NonNull, //
};
use kernel::prelude::*;

/// The most pages that the core maps with one MR, whatever the device allows.
const MAX_PAGES: u32 = 256;

/// Which transfers without protection information go through a plain MR.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PlainUse {
    /// None does.
    Never,
    /// An RDMA READ into more than this many segments does, if there is an MR. Such is mlx5.
    LongReads(u32),
    /// Every RDMA READ needs one. Such is iWARP.
    Reads,
    /// Every transfer needs one, because `ib_core.force_mr` is set.
    Always,
}

/// A QP whose MRs are lent to it.
///
/// # Invariants
///
/// `raw` is a live QP of `pd`. Its lists hold only MRs from [`Qp::lend`], and for each MR that is
/// lent one handle on `pd` has been forgotten.
pub struct Qp {
    raw: NonNull<bindings::ib_qp>,
    pd: Pd,
}

// SAFETY: The QP's lists have their own lock, and its other fields used here never change.
unsafe impl Send for Qp {}
// SAFETY: Threads that share a `Qp` change only its lists, which the helpers do under `mr_lock`.
unsafe impl Sync for Qp {}

impl Qp {
    /// Takes charge of a QP's lists.
    ///
    /// # Safety
    ///
    /// `raw` is a QP of `pd` that was created with `max_rdma_ctxs` 0, and it outlives the result.
    /// Nothing else adds MRs to it.
    pub unsafe fn from_raw(raw: NonNull<bindings::ib_qp>, pd: Pd) -> Self {
        // INVARIANT: By the safety requirements the QP is live, and its lists start empty.
        Self { raw, pd }
    }

    /// The PD that it belongs to.
    pub fn pd(&self) -> &Pd {
        &self.pd
    }

    /// Whether it can use integrity MRs.
    pub fn has_integrity(&self) -> bool {
        // SAFETY: By the type invariants `raw` is a live QP, whose `integrity_en` never changes.
        unsafe { bindings::rust_verbs_qp_has_integrity(self.raw.as_ptr()) }
    }

    /// Whether it speaks iWARP, and not InfiniBand or RoCE.
    pub fn is_iwarp(&self) -> bool {
        // SAFETY: By the type invariants `raw` is a live QP, so its device and its port are valid.
        unsafe { bindings::rust_verbs_qp_is_iwarp(self.raw.as_ptr()) }
    }

    /// The segments that one RDMA READ can scatter to, or that one RDMA WRITE can gather from.
    pub fn segments_per_request(&self, is_read: bool) -> u32 {
        // SAFETY: By the type invariants `raw` is a live QP, whose limits never change.
        unsafe { bindings::rust_verbs_qp_max_sge(self.raw.as_ptr(), is_read) }
    }

    /// The pages that the core expects each of its MRs to hold.
    pub fn pages_per_mr(&self) -> u32 {
        let attr = self.pd.device().attr();
        MAX_PAGES.min(match self.has_integrity() {
            true => attr.max_pi_fast_reg_page_list_len,
            false => attr.max_fast_reg_page_list_len,
        })
    }

    /// Finds out when the core wants a plain MR. It is right only while none is lent.
    pub fn plain_use(&self) -> Result<PlainUse> {
        // The core does not export `force_mr`, but only with that does a WRITE miss an MR.
        // SAFETY: By the type invariants `raw` is a live QP. The helper posts nothing, and destroys
        // the context that it makes, which puts back any MR that it took.
        match unsafe { bindings::rust_verbs_qp_try_rw_write(self.raw.as_ptr()) } {
            0.. => {}
            status if status == EAGAIN.to_errno() => return Ok(PlainUse::Always),
            status => return Err(Error::from_errno(status)),
        }
        Ok(match self.pd.device().attr().max_sgl_rd {
            _ if self.is_iwarp() => PlainUse::Reads,
            0 => PlainUse::Never,
            segments => PlainUse::LongReads(segments),
        })
    }

    /// Puts an MR on the list for its kind, unless it belongs to another PD. Any context.
    pub fn lend(&self, mr: Mr) -> Result<(), Mr> {
        if mr.pd != self.pd {
            return Err(mr);
        }
        // INVARIANT: The MR's handle on the PD is forgotten with it.
        let mr = ManuallyDrop::new(mr);
        // SAFETY: The QP is live by the type invariants. By those of `Mr` the MR is live and on no
        // list, and forgetting `mr` leaves it to this one.
        unsafe { bindings::rust_verbs_qp_add_mr(self.raw.as_ptr(), mr.as_raw()) };
        Ok(())
    }

    /// Takes any MR of that kind that no transfer is using. Any context.
    pub fn take_back(&self, kind: MrKind) -> Option<Mr> {
        let integrity = kind == MrKind::Integrity;
        // SAFETY: By the type invariants `raw` is a live QP, whose lists hold only live MRs. The
        // helper unlinks one under the lists' lock.
        let raw = unsafe { bindings::rust_verbs_qp_remove_mr(self.raw.as_ptr(), integrity) };
        // INVARIANT: The MR came from `lend`, and is now on no list.
        Some(Mr {
            ptr: Some(NonNull::new(raw)?),
            // SAFETY: `lend` forgot this MR's handle.
            pd: unsafe { self.pd.revive() },
        })
    }
}

impl Drop for Qp {
    fn drop(&mut self) {
        for kind in [MrKind::Integrity, MrKind::Plain] {
            core::iter::from_fn(|| self.take_back(kind)).for_each(drop);
        }
    }
}
