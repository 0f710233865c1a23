// SPDX-License-Identifier: GPL-2.0

//! Decides whether an NVMe/RDMA controller offloads protection information (PI), and keeps the
//! memory regions (MRs) of its queues.
//!
//! nvme-rdma calls in through the hooks of `nvme_rdma_pi.h`, which [`ffi`] implements.

mod controller;
mod ffi;
mod params;
mod policy;
mod pool;
mod queue;
#[cfg(CONFIG_RDMA_PI_KUNIT_TEST)]
mod tests;

use kernel::prelude::*;

module! {
    type: NvmeRdmaPi,
    name: "nvme_rdma_pi",
    description: "PI policy and MR pools for the NVMe/RDMA host driver",
    license: "GPL",
}

struct NvmeRdmaPi;

impl kernel::Module for NvmeRdmaPi {
    fn init(_module: &'static ThisModule) -> Result<Self> {
        Ok(Self)
    }
}
