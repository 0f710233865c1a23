// SPDX-License-Identifier: GPL-2.0

//! Lending MRs to the RDMA core's READ/WRITE API, which targets use.
//!
//! `rdma_rw_ctx_init()` takes an MR from a list in the queue pair (QP) when it prepares a transfer,
//! and `rdma_rw_ctx_destroy()` puts the MR back. A QP has two such lists, `rdma_mrs` and `sig_mrs`.
//! Normally the core fills them when the QP is created. Here they start empty, and [`Qp::lend`]
//! puts an MR there for each transfer.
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
    device::Device,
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
    /// No transfer goes through an MR.
    Never,
    /// An RDMA READ into more than this many segments (`max_sgl_rd`) goes through an MR if there is
    /// one, as on mlx5.
    LongReads(u32),
    /// Every RDMA READ needs an MR, as on iWARP.
    Reads,
    /// Every transfer needs an MR, because `ib_core.force_mr` is set.
    Always,
}

/// Changes the limits `cap` of a QP that is yet to be created with `create_flags`, so that the RDMA
/// core makes no MRs for it. Returns how many of each kind the core would have made.
///
/// The core sizes the send queue and makes the MRs from the same field, `max_rdma_ctxs`. So that
/// field is cleared, and the work requests that the core would have added are added here.
///
/// # Safety
///
/// `device` has the port `port`.
pub unsafe fn keep_core_from_making_mrs(
    device: &Device,
    port: u32,
    cap: &mut bindings::ib_qp_cap,
    create_flags: u32,
) -> u32 {
    // SAFETY: `rdma_rw_max_send_wr()` only reads the limits of `device` and of `port`, which exists
    // by the safety requirements.
    let needed = |contexts, flags| unsafe {
        bindings::rdma_rw_max_send_wr(device.as_raw(), port, contexts, flags)
    };
    let contexts = core::mem::take(&mut cap.max_rdma_ctxs);
    // A command that has an integrity MR needs only one context, however long it is.
    let commands = contexts.min(cap.max_send_wr);
    let added = needed(contexts, 0).max(needed(commands, create_flags));
    // `max_qp_wr` is signed in some kernels.
    let most = u32::try_from(i64::from(device.attr().max_qp_wr)).unwrap_or(0);
    cap.max_send_wr = cap.max_send_wr.saturating_add(added).min(most);
    contexts
}

/// A QP that has no MRs of its own, and is lent one for each transfer. Dropping this handle
/// destroys any MRs that are still on the QP's lists, but not the QP.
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

    /// The PD that the QP belongs to.
    pub fn pd(&self) -> &Pd {
        &self.pd
    }

    /// Whether the QP can use integrity MRs.
    pub fn has_integrity(&self) -> bool {
        // SAFETY: By the type invariants `raw` is a live QP, whose `integrity_en` never changes.
        unsafe { bindings::rust_verbs_qp_has_integrity(self.raw.as_ptr()) }
    }

    /// Whether the QP speaks iWARP, and not InfiniBand or RoCE.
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

    /// Finds out which transfers the core sends through a plain MR. The answer is right only while
    /// no plain MR is lent to the QP.
    pub fn plain_use(&self) -> Result<PlainUse> {
        // The core does not export `force_mr`. But an RDMA WRITE needs an MR only if `force_mr` is
        // set, and preparing one then fails with `EAGAIN`, since the list is empty.
        // SAFETY: By the type invariants `raw` is a live QP. The helper posts nothing, and its
        // `rdma_rw_ctx_destroy()` puts back any MR that `rdma_rw_ctx_init()` took.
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

    /// Puts `mr` on the QP's list for its kind, or hands `mr` back if it belongs to another PD.
    /// This method may be called in any context.
    pub fn lend(&self, mr: Mr) -> Result<(), Mr> {
        if mr.pd != self.pd {
            return Err(mr);
        }
        // INVARIANT: Forgetting `mr` also forgets its handle on the PD.
        let mr = ManuallyDrop::new(mr);
        // SAFETY: The QP is live by the type invariants. By the invariants of `Mr` the MR is live
        // and on no list, and since `mr` is forgotten, the QP's list becomes its only owner.
        unsafe { bindings::rust_verbs_qp_add_mr(self.raw.as_ptr(), mr.as_raw()) };
        Ok(())
    }

    /// Takes an MR of that kind off the QP's list, which holds those that no transfer is using.
    /// This method may be called in any context.
    pub fn take_back(&self, kind: MrKind) -> Option<Mr> {
        let integrity = kind == MrKind::Integrity;
        // SAFETY: By the type invariants `raw` is a live QP, whose lists hold only live MRs. The
        // helper unlinks one under the lists' lock.
        let raw = unsafe { bindings::rust_verbs_qp_remove_mr(self.raw.as_ptr(), integrity) };
        // INVARIANT: The MR came from `lend`, and the helper has taken it off the list.
        Some(Mr {
            ptr: Some(NonNull::new(raw)?),
            // SAFETY: `lend` forgot this MR's handle on the PD, and the MR leaves the list only
            // once.
            pd: unsafe { self.pd.restore_forgotten() },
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
