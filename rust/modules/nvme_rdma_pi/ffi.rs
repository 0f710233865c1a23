// SPDX-License-Identifier: GPL-2.0

//! The border with C, and the only place in the module that has `unsafe`.
//!
//! Calls come in through [`hooks`] and [`io`], which are the top of the module. They go out through
//! [`nvme`] and [`trace`], which are its bottom and use nothing outside `ffi`.

mod hooks;
mod io;
pub(crate) mod nvme;
pub(crate) mod trace;

#[allow(
    clippy::undocumented_unsafe_blocks,
    dead_code,
    improper_ctypes,
    non_camel_case_types,
    non_upper_case_globals,
    unreachable_pub
)]
/// What bindgen makes of `bindings.h`.
mod header {
    use kernel::bindings::{
        attribute_group,
        bio,
        mutex,
        request,
        work_struct, //
    };
    use verbs::bindings::*;

    include!(env!("RUST_BINDINGS"));
}
