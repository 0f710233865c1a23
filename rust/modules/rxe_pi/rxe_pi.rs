// SPDX-License-Identifier: GPL-2.0

//! Soft-RoCE's offload: integrity MRs for `rdma_rxe`, so that PI offload can be tested without an
//! mlx5 adapter. The module can also give a link the limits, the firmware delays and the real DMA
//! of an adapter.
//!
//! `rdma_rxe` calls in through the hooks of `include/rdma/rxe_pi.h`, which `ffi/hooks.rs`
//! implements.
//!
//! # Normal operation
//!
//! When a link is added, `rxe_add()` calls `Device::new`, which sets the link's limits and offers
//! integrity handover as the parameters ask. `rxe_alloc_fast_mr()` gives each fast-registration MR
//! a companion, `Mr::new`, which sleeps for as long as the modelled firmware would take.
//!
//! For each transfer, a consumer first calls `ib_map_mr_sg_pi()`, and `Integrity::map` stages the
//! memory. The consumer then posts `IB_WR_REG_MR_INTEGRITY`, which `Integrity::post` checks at
//! once. When rxe's requester reaches that work request, `Integrity::register` makes the staged
//! memory active.
//!
//! `rxe_mr_copy()` passes each packet's payload to `Registration::transfer`, where a
//! `t10pi::Stream` inserts, strips or passes the tuples and checks them. `Integrity::invalidate`
//! ends the access, and `ib_check_mr_status()` collects the result from `Integrity::check_status`.
//!
//! # Recovery
//!
//! A wrong tuple does not stop a transfer. `Registration::transfer` latches the first error, which
//! outlasts the invalidation. `Integrity::post` refuses the next registration until the consumer
//! has called `ib_check_mr_status()`, whether or not there was an error.
//!
//! After a lost packet, rxe goes back and repeats packets from an earlier offset. `t10pi::Stream`
//! then reads the start of the block from memory again, so the guards do not change.
//!
//! `Integrity::contains` and `Registration::transfer` refuse a range outside the MR, and
//! `Integrity::registration` refuses an MR that has been invalidated. rxe then fails the request.
//! At `mr_limit`, `Firmware::admit` fails with the modelled adapter's own errno.
//!
//! # Locks
//!
//! Each integrity MR has one spinlock, `Mr::integrity`, which disables interrupts and nests inside
//! rxe's own locks. The firmware model uses only atomics.
//!
//! # Files
//!
//! - `ffi/hooks.rs`: the functions that `rdma_rxe` calls.
//! - `device.rs`: one link's capabilities and debugfs files.
//! - `adapter.rs`: the limits of the adapters that a link can stand in for.
//! - `firmware.rs`: the time that MRs and QPs cost, and the count of MRs.
//! - `dma.rs` and `ffi/dma.rs`: a platform device for real DMA, and a fragmented swiotlb.
//! - `mr.rs`: the companion of each fast-registration MR.
//! - `integrity.rs`: the state of an integrity MR, from mapping to invalidation.
//! - `sig_attrs.rs`: translates between the verbs' signature types and those of `t10pi`.
//! - `params.rs`: the module's parameters.

mod adapter;
mod device;
mod dma;
mod ffi;
mod firmware;
mod integrity;
mod mr;
mod params;
mod sig_attrs;

use kernel::{
    prelude::*,
    sync::Arc, //
};
use kernel_ext::debugfs::Folder;
use kernel_ext::global::{
    Global,
    Published, //
};

module! {
    type: RxePi,
    name: "rxe_pi",
    description: "T10 protection information offload for Soft-RoCE",
    license: "GPL",
}

/// The directory `rxe_pi/` in debugfs, in which each link gets a directory of its own.
static DEBUGFS: Global<Folder<()>> = Global::empty();

struct RxePi {
    _debugfs: Published<Folder<()>>,
}

impl kernel::Module for RxePi {
    fn init(_module: &'static ThisModule) -> Result<Self> {
        Ok(Self {
            _debugfs: DEBUGFS.publish(Folder::new(
                c"rxe_pi",
                None,
                Arc::new((), GFP_KERNEL)?,
                &[],
            )?)?,
        })
    }
}
