// SPDX-License-Identifier: GPL-2.0

//! The border with C, and the only place in the module that has `unsafe`.
//!
//! Calls come in through [`hooks`], which is the top of the module. They go out through [`nvmet`],
//! which is its bottom and uses nothing else in it.

mod hooks;
pub(crate) mod nvmet;

#[allow(
    clippy::undocumented_unsafe_blocks,
    dead_code,
    non_camel_case_types,
    non_upper_case_globals,
    unreachable_pub
)]
mod header {
    use verbs::bindings::*;

    include!(env!("RUST_BINDINGS"));
}
