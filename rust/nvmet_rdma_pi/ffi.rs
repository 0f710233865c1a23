// SPDX-License-Identifier: GPL-2.0

//! The border with C, and the only place in the module that has `unsafe`.
//!
//! Calls come in through [`hooks`] and [`command`], which are the top of the module. They go out
//! through [`nvmet`], [`wire`] and [`bios`], which are its bottom and use nothing else in it.

mod bios;
pub(crate) mod command;
mod hooks;
pub(crate) mod nvmet;
pub(crate) mod wire;

#[allow(
    clippy::undocumented_unsafe_blocks,
    dead_code,
    improper_ctypes,
    non_camel_case_types,
    non_upper_case_globals,
    unreachable_pub
)]
mod header {
    use kernel::bindings::{
        bio,
        work_struct, //
    };
    use verbs::bindings::*;

    include!(env!("RUST_BINDINGS"));
}
