// SPDX-License-Identifier: GPL-2.0

//! The module's border with C, and all of its `unsafe` code. `hooks` has the functions that
//! `rdma_rxe` calls, and `dma` wraps the C functions in `helpers.c`.

pub(crate) mod dma;
mod hooks;

#[allow(
    dead_code,
    improper_ctypes,
    non_camel_case_types,
    non_upper_case_globals,
    unreachable_pub
)]
mod header {
    use kernel::bindings::device;
    use verbs::bindings::*;

    include!(env!("RUST_BINDINGS"));
}
