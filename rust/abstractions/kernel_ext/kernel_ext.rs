// SPDX-License-Identifier: GPL-2.0

//! Safe wrappers for the kernel facilities that the `kernel` crate lacks. None is about RDMA.
//!
//! The crate is linked into several modules, so it has no name of its own in the log. Each function
//! that logs is given the name of the module that it logs for.
//!
//! # Files
//!
//! - [`bio`] reads a request's bios and their integrity payloads.
//! - [`runs`] walks the scattered memory of a bio or a scatterlist, and copies to and from it.
//! - [`pages`] allocates a buffer of single pages, with a scatterlist for DMA.
//! - [`shrinker`] lets memory reclaim take pages from a cache.
//! - [`crc`] calls the kernel's checksums, and [`simd`] claims the CPU's vector registers.
//! - [`param`] declares module parameters, and [`text`] stores those that are strings.
//! - [`sysfs`] and [`debugfs`] make folders of files, and [`log`] writes to the kernel's log.
//! - [`global`] lets a module's hooks reach its state through a static.
//! - [`map`] is an XArray of numbers.
//! - [`work`] has workqueues, and [`wait`] waits for references to be dropped.
//! - [`task`] sleeps, tells the time, and keeps allocations from waiting for I/O.
//! - [`compat`] and `compat.h` hide the differences between the supported kernels.
//! - `helpers.c` wraps inline functions and macros, and `bindings.h` is the input of bindgen.

pub mod bio;
pub mod compat;
pub mod crc;
pub mod debugfs;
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
        dentry,
        device,
        lock_class_key,
        mutex,
        page,
        scatterlist,
        seq_file,
        spinlock_t,
        work_func_t,
        work_struct,
        workqueue_struct,
        xarray, //
    };

    include!(env!("RUST_BINDINGS"));
}

/// Fails the build unless each `$hook` has the signature that its C header declares for it.
/// `$header` is the module of that header's bindings. Each hook is written with a `_` for each
/// argument, as in `check_hooks!(header, my_hook(_, _))`.
#[macro_export]
macro_rules! check_hooks {
    ($header:ident, $($hook:ident($($argument:tt),*)),* $(,)?) => {
        $(const _: () = {
            // The elements of an array have one type, so this compiles only if the signatures
            // agree.
            let _: [unsafe extern "C" fn($($argument),*) -> _; 2] = [$header::$hook, $hook];
        };)*
    };
}

/// Checks that a patched driver comes from the same build as the calling module.
///
/// The driver and the module share structures, and a kernel without `CONFIG_MODVERSIONS` would not
/// notice if their layouts differed. `$driver` is the driver's name, `$theirs` its build, and
/// `$ours` the bytes of `RDMA_PI_BUILD` from the module's own copy of the header.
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
