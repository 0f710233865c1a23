// SPDX-License-Identifier: GPL-2.0

//! Decides whether an NVMe/RDMA controller offloads protection information (PI), and keeps the
//! memory regions (MRs) of its queues.
//!
//! nvme-rdma calls the hooks of `include/linux/nvme-rdma-pi.h`, which [`ffi`] implements.
//!
//! # Locks
//!
//! No lock is held while an MR is made or destroyed, or while a worker is waited for. The only
//! nesting is a controller's list of queues, a mutex, outside a pool's spinlock.

mod controller;
mod ffi;
mod io_queues;
mod params;
mod policy;
mod pool;
mod queue;
mod source;
mod status;
#[cfg(CONFIG_RDMA_PI_KUNIT_TEST)]
mod tests;

use kernel::{
    prelude::*,
    sync::Arc, //
};
use rdma::{
    global::{
        Global,
        Published, //
    },
    work::WorkQueue, //
};

module! {
    type: NvmeRdmaPi,
    name: "nvme_rdma_pi",
    description: "PI policy and MR pools for the NVMe/RDMA host driver",
    license: "GPL",
}

/// Each has one rescuer, so a job never shares a workqueue with one that it waits for.
struct WorkQueues {
    /// Arms, grows and shrinks pools.
    pools: Arc<WorkQueue>,
    /// Waits for the workers of closed pools.
    reaping: Arc<WorkQueue>,
    /// Stops and frees queues, and waits for `closing`.
    teardown: Arc<WorkQueue>,
    /// Destroys a pool's MRs.
    closing: Arc<WorkQueue>,
}

impl WorkQueues {
    fn new() -> Result<Self> {
        Ok(Self {
            pools: WorkQueue::new(c"nvme_rdma_pi_pools")?,
            reaping: WorkQueue::new(c"nvme_rdma_pi_reaping")?,
            teardown: WorkQueue::new(c"nvme_rdma_pi_teardown")?,
            closing: WorkQueue::new(c"nvme_rdma_pi_closing")?,
        })
    }
}

static WORK_QUEUES: Global<WorkQueues> = Global::empty();

struct NvmeRdmaPi {
    _work_queues: Published<WorkQueues>,
}

impl kernel::Module for NvmeRdmaPi {
    fn init(_module: &'static ThisModule) -> Result<Self> {
        Ok(Self {
            _work_queues: WORK_QUEUES.publish(WorkQueues::new()?)?,
        })
    }
}
