// SPDX-License-Identifier: GPL-2.0

//! The border with C, and the only place in the module that has `unsafe`.
//!
//! Calls from C come in through these files:
//!
//! - [`hooks`] has the hooks for devices and queues.
//! - [`io`] has the hooks for one command.
//!
//! Calls go out to C through these:
//!
//! - [`command`] hands a command to the driver, and keeps its `Transfer` in the driver's memory.
//! - [`nvmet`] reads and changes the core's commands, controllers and namespaces.
//! - [`wire`] builds the scatterlist that the adapter transfers when software protects a command.
//! - [`bios`] submits bios to the backing.
//!
//! The last three use nothing of the module outside `ffi`.

mod bios;
pub(crate) mod command;
mod hooks;
mod io;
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
