// SPDX-License-Identifier: GPL-2.0

//! Makes the memory regions (MRs) of the NVMe/RDMA target on demand, and handles protection
//! information (PI) in software whenever no integrity MR is at hand.
//!
//! nvmet-rdma calls the hooks of `include/linux/nvmet-rdma-pi.h`, which [`ffi::hooks`] implements.
//! The module has no locks but those of `mr_pool` and `pi_engine`.

mod counters;
mod ffi;
mod queue;
mod transfer;

use counters::Counters;
use kernel::{
    debugfs::Scope,
    prelude::*,
    sync::Arc, //
};
use kernel_ext::global::Published;
use queue::Target;

module! {
    type: NvmetRdmaPi,
    name: "nvmet_rdma_pi",
    description: "PI engine and MR pools for the NVMe/RDMA target driver",
    license: "GPL",
}

struct NvmetRdmaPi {
    _debugfs: Pin<KBox<Scope<Arc<Counters>>>>,
    _target: Published<Target>,
}

impl kernel::Module for NvmetRdmaPi {
    fn init(_module: &'static ThisModule) -> Result<Self> {
        let target = Target::new()?;
        Ok(Self {
            _debugfs: Counters::publish(target.counters.clone())?,
            _target: queue::TARGET.publish(target)?,
        })
    }
}
