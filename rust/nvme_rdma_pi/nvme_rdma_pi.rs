// SPDX-License-Identifier: GPL-2.0

//! Protects the I/O of the NVMe/RDMA host with protection information (PI), and keeps the memory
//! regions (MRs) of its queues.
//!
//! nvme-rdma calls the hooks of `include/linux/nvme-rdma-pi.h`, which [`ffi::hooks`] implements.
//! [`route`] chooses a request's way, and [`transfer`] takes it there and back.
//!
//! # Locks
//!
//! 1. The host's list of controllers, a mutex.
//! 2. A controller's list of queues, a mutex.
//! 3. An adapter's PD, a mutex, and the locks of `mr_pool`.
//!
//! The spinlocks, which turn interrupts off, nest with nothing. They guard a subsystem's paths, a
//! controller's last error, its reserve of bounce pages, and the pages that a queue holds back.

mod adapter;
mod controller;
mod damage;
mod ffi;
mod files;
mod host;
mod params;
mod paths;
mod policy;
mod queue;
mod route;
mod scan;
mod status;
#[cfg(CONFIG_RDMA_PI_KUNIT_TEST)]
mod tests;
mod transfer;

use kernel::prelude::*;
use kernel_ext::global::Published;
use verbs::client::Registration;

module! {
    type: NvmeRdmaPi,
    name: "nvme_rdma_pi",
    description: "PI engine and MR pools for the NVMe/RDMA host driver",
    license: "GPL",
}

/// The client is dropped first, since its callbacks use the host.
struct NvmeRdmaPi {
    _client: Registration,
    _host: Published<host::Host>,
}

impl kernel::Module for NvmeRdmaPi {
    fn init(_module: &'static ThisModule) -> Result<Self> {
        let _host = host::HOST.publish(host::Host::new()?)?;
        let _client = Registration::new::<ffi::hooks::Devices>(c"nvme_rdma_pi")?;
        Ok(Self { _client, _host })
    }
}
