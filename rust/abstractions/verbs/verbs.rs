// SPDX-License-Identifier: GPL-2.0

//! Safe wrappers for the kernel's RDMA verbs.
//!
//! A protection domain (PD) belongs to a device, and a memory region (MR) to a PD. So an [`mr::Mr`]
//! keeps its PD allocated, and a [`pd::Pd`] keeps its device registered. A *provider* is the driver
//! of an RDMA device, such as mlx5 or rxe, and a *consumer* is a driver that uses one.
//!
//! For consumers, which are the host and the target:
//!
//! - [`client`] tells a module of devices as they come and go.
//! - [`device`] reads a device's capabilities. It also lets a provider set them.
//! - [`pd`] and [`mr`] own PDs and MRs.
//! - [`rw`] lends MRs to the RDMA core's READ/WRITE API, which the target uses.
//!
//! For a provider that is all software, which is `rxe_pi`:
//!
//! - [`segments`] reads and writes the memory that an MR maps.
//! - [`signature`] copies what a consumer asks of an integrity MR.
//!
//! `helpers.c` wraps inline functions and macros, and `bindings.h` is the input of bindgen.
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
