// SPDX-License-Identifier: GPL-2.0

//! A consumer's side of the verbs, as far as the tests need it.
//!
//! The device is only ever told of memory inside a [`Rig`]'s arena, which outlives the QPs. The
//! suite in `stale_key` is the exception. It needs `unsafe`, and so is part of this module.

mod endpoint;
mod rig;
#[cfg(SCRIPTED_TESTS)]
mod stale_key;
mod zero_init;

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
    IntegrityMr,
    Rig,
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
mod raw;
