// SPDX-License-Identifier: GPL-2.0

//! Integrity handover for Soft-RoCE, and the DMA and the limits of an adapter.
//!
//! rdma_rxe calls in through the hooks of `include/rdma/rxe_pi.h`, which [`ffi`] implements.

mod adapter;
mod config;
mod device;
mod dma;
mod ffi;
mod firmware;
mod integrity;
mod mr;
mod params;

use kernel::{
    debugfs::Dir,
    prelude::*, //
};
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

/// `rxe_pi/` in debugfs.
static DEBUGFS: Global<Dir> = Global::empty();

struct RxePi {
    _debugfs: Published<Dir>,
}

impl kernel::Module for RxePi {
    fn init(_module: &'static ThisModule) -> Result<Self> {
        Ok(Self {
            _debugfs: DEBUGFS.publish(Dir::new(c"rxe_pi"))?,
        })
    }
}
