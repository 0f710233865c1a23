// SPDX-License-Identifier: GPL-2.0

//! Safe wrappers for the kernel's RDMA verbs.
//!
//! A protection domain (PD) belongs to a device, and a memory region (MR) to a PD. Each of these
//! handles keeps the one that it belongs to.
//!
//! C headers: `include/rdma/ib_verbs.h`, `include/rdma/rw.h` and `include/rdma/signature.h`.

pub mod client;
pub mod device;
pub mod mr;
pub mod pd;
pub mod rw;
pub mod segments;
pub mod signature;

/// The raw verbs, for a module's `ffi` alone.
#[allow(
    clippy::all,
    clippy::undocumented_unsafe_blocks,
    missing_docs,
    non_camel_case_types,
    non_upper_case_globals,
    unsafe_op_in_unsafe_fn
)]
pub mod bindings {
    pub use kernel::bindings::{
        list_head,
        scatterlist, //
    };

    include!(env!("RUST_BINDINGS"));
}
