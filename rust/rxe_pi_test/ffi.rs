// SPDX-License-Identifier: GPL-2.0

//! A consumer's side of the verbs, as far as the tests need it.
//!
//! The device is only ever told of memory inside a [`Rig`]'s arena, which outlives the QPs.
//! [`stale_key`] is the exception, and so is in here.

mod endpoint;
mod rig;
#[cfg(SCRIPTED_TESTS)]
mod stale_key;

pub(crate) use endpoint::{
    Endpoint,
    Op, //
};
pub(crate) use raw::{
    IB_WC_LOC_PROT_ERR,
    IB_WC_LOC_QP_OP_ERR,
    IB_WC_REM_ACCESS_ERR,
    IB_WC_SUCCESS, //
};
pub(crate) use rig::{
    Rig,
    SigMr,
    Span, //
};

#[allow(
    clippy::all,
    clippy::undocumented_unsafe_blocks,
    dead_code,
    non_camel_case_types,
    non_upper_case_globals,
    unreachable_pub,
    unsafe_op_in_unsafe_fn
)]
mod raw {
    pub use verbs::bindings::*;

    include!(env!("RUST_BINDINGS"));
}

/// A structure of the verbs, which a consumer starts with every field zero.
///
/// # Safety
///
/// It holds only integers, raw pointers and unions of them.
unsafe trait Plain: Sized {
    fn zeroed() -> Self {
        // SAFETY: By the safety requirements of the trait, zero is a value of every field.
        unsafe { core::mem::zeroed() }
    }
}

macro_rules! plain {
    ($($name:ident),*) => {
        $(
            // SAFETY: bindgen gives their enums as integers and their callbacks as options, and
            // none of them holds a reference.
            unsafe impl Plain for raw::$name {}
        )*
    };
}
plain!(
    ib_atomic_wr,
    ib_gid,
    ib_mr_status,
    ib_qp_attr,
    ib_qp_init_attr
);
plain!(ib_recv_wr, ib_send_wr, ib_sge, ib_wc);
