// SPDX-License-Identifier: GPL-2.0

//! Decides whether an NVMe/RDMA controller offloads protection information (PI), and keeps the
//! memory regions (MRs) of its queues.
//!
//! nvme-rdma calls in through the hooks of `nvme_rdma_pi.h`, which [`ffi`] implements.
//!
//! # Locks
//!
//! No lock is held while an MR is made or destroyed, or while a worker is waited for. The only
//! nesting is a controller's list of queues, a mutex, outside a pool's spinlock.

mod controller;
mod ffi;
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

/// Two, so that a teardown never waits for a rescuer that is stuck making an MR.
struct WorkQueues {
    pools: Arc<WorkQueue>,
    teardown: Arc<WorkQueue>,
}

static WORK_QUEUES: Global<WorkQueues> = Global::empty();

struct NvmeRdmaPi {
    _work_queues: Published<WorkQueues>,
}

impl kernel::Module for NvmeRdmaPi {
    fn init(_module: &'static ThisModule) -> Result<Self> {
        let work_queues = WorkQueues {
            pools: WorkQueue::new(c"nvme_rdma_pi_pools")?,
            teardown: WorkQueue::new(c"nvme_rdma_pi_teardown")?,
        };
        Ok(Self {
            _work_queues: WORK_QUEUES.publish(work_queues)?,
        })
    }
}
