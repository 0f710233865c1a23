// SPDX-License-Identifier: GPL-2.0

//! Safe wrappers for the kernel's RDMA verbs, and for the few other kernel
//! facilities that the `kernel` crate lacks.
//!
//! C headers: `include/rdma/ib_verbs.h` and `include/rdma/signature.h`.

pub mod device;
pub mod global;
pub mod mr;
pub mod param;
pub mod sg;
pub mod signature;
pub mod task;
pub mod text;
pub mod work;

/// What `pr_err!` puts in front of a message of this crate, whichever module it is in.
const __LOG_PREFIX: &[u8] = b"rdma_pi\0";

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
        delayed_work,
        list_head,
        lock_class_key,
        mutex,
        scatterlist,
        work_func_t,
        workqueue_struct, //
    };

    include!(env!("RUST_BINDINGS"));
}

/// Fails the build unless each function has the signature that the C header,
/// bound as module `$header`, declares for it. Each is given with a `_` for each argument.
#[macro_export]
macro_rules! check_hooks {
    ($header:ident, $($hook:ident($($argument:tt),*)),* $(,)?) => {
        $(const _: () = {
            // The elements of an array have one type.
            let _: [unsafe extern "C" fn($($argument),*) -> _; 2] = [$header::$hook, $hook];
        };)*
    };
}
