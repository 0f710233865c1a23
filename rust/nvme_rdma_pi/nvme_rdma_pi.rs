// SPDX-License-Identifier: GPL-2.0

//! Protects the I/O of the NVMe/RDMA host with protection information (PI), and keeps the memory
//! regions (MRs) of its queues.
//!
//! nvme-rdma calls the hooks of `include/linux/nvme-rdma-pi.h`, which [`ffi::hooks`] implements.
//!
//! The `pi_host` crate makes the decisions, for each [`path`]. This module carries them out:
//! [`transfer`] takes a request there and back, by offload or by software, and [`identify`] reads
//! and rewrites the replies that a scan gets.
//!
//! # Locks
//!
//! 1. The core's scan lock, and the host's list of controllers.
//! 2. A subsystem's list of paths, or a controller's list of queues.
//! 3. An adapter's PD, and the locks of `mr_pool`.
//!
//! Those are mutexes. The spinlocks, which turn interrupts off, nest with nothing. They guard a
//! path's policy, state and worker, a controller's last error, and bounce pages that are not in
//! use.

mod adapter;
mod announce;
mod bios;
mod controller;
mod damage;
mod ffi;
mod files;
mod host;
mod identify;
mod params;
mod path;
mod queue;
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
        let _client = Registration::new::<host::Host>(c"nvme_rdma_pi")?;
        Ok(Self { _client, _host })
    }
}
