// SPDX-License-Identifier: GPL-2.0

//! Safe wrappers for the kernel facilities that the `kernel` crate lacks. None is about RDMA.
//!
//! The crate is linked into several modules, so it has no name of its own in the log. Whatever
//! logs is told the name of its module.

pub mod bio;
pub mod compat;
pub mod crc;
pub mod global;
pub mod log;
pub mod map;
pub mod pages;
pub mod param;
pub mod runs;
pub mod shrinker;
pub mod simd;
pub mod sysfs;
pub mod task;
pub mod text;
pub mod wait;
pub mod work;

#[allow(
    clippy::all,
    clippy::undocumented_unsafe_blocks,
    dead_code,
    improper_ctypes,
    non_camel_case_types,
    non_upper_case_globals,
    unreachable_pub,
    unsafe_op_in_unsafe_fn
)]
mod bindings {
    use kernel::bindings::{
        bio,
        bio_vec,
        bvec_iter,
        delayed_work,
        lock_class_key,
        mutex,
        page,
        scatterlist,
        spinlock_t,
        work_func_t,
        work_struct,
        workqueue_struct,
        xarray, //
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

/// Checks that a patched driver comes from the same build as the calling module.
///
/// The two share structures, and a kernel without `CONFIG_MODVERSIONS` would not notice that they
/// differ. `$driver` is the driver's name, `$theirs` its build, and `$ours` the bytes of
/// `RDMA_PI_BUILD` from the module's own copy of the header.
#[macro_export]
macro_rules! check_build {
    ($driver:literal, $theirs:expr, $ours:expr) => {{
        let (theirs, ours): (&::core::ffi::CStr, &[u8]) = ($theirs, $ours);
        if theirs.to_bytes_with_nul() == ours {
            Ok(())
        } else {
            ::kernel::pr_err!(
                "refusing {} from build {}, since this module is from build {}; install both \
                 from one build, and rebuild the initramfs\n",
                $driver,
                theirs,
                ::core::ffi::CStr::from_bytes_with_nul(ours).unwrap_or_default()
            );
            Err(::kernel::error::code::ENOEXEC)
        }
    }};
}
