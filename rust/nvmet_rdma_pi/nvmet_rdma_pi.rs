// SPDX-License-Identifier: GPL-2.0

//! Makes the memory regions (MRs) of the NVMe/RDMA target on demand, and offers protection
//! information (PI) for any backing. Software handles it whenever no integrity MR can.
//!
//! nvmet-rdma calls the hooks of `include/linux/nvmet-rdma-pi.h`, which [`ffi::hooks`] implements.
//! The decisions are those of the crate `pi_target`.
//! No lock of the module is taken while another of them is held.

mod admin;
mod counters;
mod ffi;
mod files;
mod hosts;
mod line;
mod params;
mod queue;
mod transfer;

use counters::Counters;
use kernel::{
    debugfs::Scope,
    prelude::*,
    sync::Arc, //
};
use kernel_ext::{
    global::Published,
    sysfs::Folder, //
};
use queue::Target;

module! {
    type: NvmetRdmaPi,
    name: "nvmet_rdma_pi",
    description: "PI engine and MR pools for the NVMe/RDMA target driver",
    license: "GPL",
}

/// The files go first, because they read the target.
struct NvmetRdmaPi {
    _sysfs: Folder,
    _debugfs: Pin<KBox<Scope<Arc<Counters>>>>,
    _target: Published<Target>,
}

impl kernel::Module for NvmetRdmaPi {
    fn init(_module: &'static ThisModule) -> Result<Self> {
        let target = Target::new()?;
        Ok(Self {
            _debugfs: Counters::publish(target.counters.clone())?,
            _target: queue::TARGET.publish(target)?,
            _sysfs: Folder::new(c"nvmet_rdma_pi", &files::GROUP)?,
        })
    }
}
