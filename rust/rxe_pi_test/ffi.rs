// SPDX-License-Identifier: GPL-2.0

//! A consumer's side of the verbs, as far as the tests need it.
//!
//! The device is only ever told of memory inside a [`Rig`]'s arena, which outlives the QPs.

mod endpoint;
mod rig;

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
    Place,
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

/// A C structure with every field zero.
macro_rules! zeroed {
    ($type:ty) => {
        // SAFETY: The verbs' structures hold integers, pointers and unions of them.
        unsafe { core::mem::zeroed::<$type>() }
    };
}
use zeroed;
