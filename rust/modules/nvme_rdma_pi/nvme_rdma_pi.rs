// SPDX-License-Identifier: GPL-2.0

//! Protects the I/O of the NVMe/RDMA host with protection information (PI), and keeps the memory
//! regions (MRs) of its queues.
//!
//! nvme-rdma ("the driver") calls the hooks of `include/linux/nvme-rdma-pi.h`, which `ffi/hooks.rs`
//! and `ffi/io.rs` implement. The `pi_host` crate makes the decisions, and this module carries them
//! out.
//!
//! # Normal operation
//!
//! **Connecting.** `nvme_rdma_pi_ctrl_create` makes a `Controller` (`Host::add_controller`). At
//! each connect, `Controller::connect` picks the engine for the RDMA device, `identify::greet`
//! tells a target of ours who the host is, and `Controller::admit` applies `pi_rules` and reads the
//! controller's limits. `Controller::open_queue` gives each queue its pools, with a reserve of
//! plain MRs.
//!
//! **Scanning.** `identify::receive` sees each reply to Identify Namespace before the NVMe core
//! does. It records the format in the `Path`, and rewrites the reply. The path's worker then runs
//! `pi_host::reconcile::run`, which sets the disk's limit and has `announce` log how the disk is
//! protected.
//!
//! **A request.** `nvme_rdma_queue_rq()` calls `nvme_rdma_pi_io_start`, and so `Transfer::start`.
//! That builds the command and picks a `TransferMethod`: as it is, by offload with an integrity MR,
//! or by software through bounce pages. The driver maps the memory, gets the MR from
//! `nvme_rdma_pi_io_mr`, and posts the command. `nvme_rdma_complete_rq()` calls
//! `nvme_rdma_pi_io_end`, and so `Transfer::end`, which checks the blocks, sets the status and
//! gives back the MR and the pages. A worker does that for a long read
//! (`Transfer::is_slow_to_end`).
//!
//! # Recovery
//!
//! **Damaged data.** `Transfer::conclude` gets a verdict from `pi_host::transit::conclude`, and
//! `damage::report` counts and logs the damage. `rust_nvme_rq_requeue()` sends a retry. If the
//! path keeps damaging blocks that another path can read, `Transfer::start` fails with `EIO`, and
//! multipath takes the request elsewhere.
//!
//! **A lost connection.** The driver cancels its requests, which end as `Outcome::Abandoned`. Their
//! keys may still be valid, so `Queue::give_dirty` sets their MRs and bounce pages aside.
//! `Controller::close_queue` destroys those MRs (`Queue::clean`), and keeps the others, which
//! `Controller::find_or_add_queue` finds at the reconnect. `identify::renew` reads every format
//! again before the new connection carries I/O.
//!
//! **A shortage.** Without a free integrity MR, a request goes by software. Without a plain MR or
//! bounce pages, `Transfer::start` fails with `EAGAIN` or `ENOBUFS`, and the block layer offers the
//! request again.
//!
//! **Removal.** `Host::remove_device` drops the pools that were kept on an RDMA device.
//! `Host::remove_controller` stops the path's worker, and waits for the workers that are still
//! making MRs for the controller.
//!
//! # A controller's four types
//!
//! - `ffi::nvme::Ctrl` is a reference to the core's `struct nvme_ctrl`.
//! - `Path` has the `Ctrl`, and the state that `pi_host` reaches through its trait `PathOps`.
//! - `Controller` has the `Path`, and the queues, settings and counters.
//! - `pi_host::ControllerSnapshot` is a copy of a few fields of the `struct nvme_ctrl`.
//!
//! # Files
//!
//! - `host.rs`: the lists of adapters and controllers, and the workqueues.
//! - `adapter.rs`: an RDMA device's protection domain (PD), and the making of MRs.
//! - `controller.rs`, `queue.rs`: a controller, and the pools of each of its queues.
//! - `path.rs`: the implementation of `pi_host::PathOps`.
//! - `transfer.rs`: one attempt at a request.
//! - `bios.rs`: a request's bios, as the memory that `pi_engine` converts.
//! - `identify.rs`: the greeting, and the replies to Identify.
//! - `announce.rs`, `damage.rs`, `status.rs`: what is reported of disks, of damage and of pools.
//! - `files.rs`, `params.rs`: sysfs, and the module's parameters.
//! - `ffi/`, `helpers.c`, `trace.c`: the border with C.
//! - `tests/`: the KUnit suites.
//!
//! # Contexts
//!
//! - The hooks for the module, PDs, controllers and queues sleep.
//! - The hooks for a request never sleep. `nvme_rdma_pi_io_start` runs in the thread that submits.
//!   `nvme_rdma_pi_io_end` runs wherever the block layer completes the request: usually in a
//!   softirq, but also in a task that polls or cancels, and the hook is safe in a hard interrupt
//!   too. That is what "any context" means in this module's comments.
//! - Of the `CompletionWorkqueues`, `reads` ends long reads, and `replies` ends the Identify
//!   commands that `identify::receive` must see, because that function sleeps.
//! - Each path's worker, and the workers of `mr_pool`, sleep.
//!
//! # Locks
//!
//! The mutexes are taken in this order:
//!
//! 1. The core's `scan_lock`, or `Host::controllers`.
//! 2. A subsystem's list of paths (`Path::subsystem`), or `Controller::queues`.
//! 3. The mutexes that guard one thing each: `Host::adapters`, an adapter's PD (`Adapter::shared`),
//!    the list of a device's bounce caches (`Caches::all` in `pi_engine`), and those of `mr_pool`.
//!
//! The spinlocks turn interrupts off, and are innermost: any mutex may be held round one, but no
//! lock of this module is taken inside one. They guard a path's `policy`, `state` and `worker`, a
//! controller's last error (`DamageLog::last`), a pool's free MRs, and bounce pages that are not in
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

/// The loaded module. `_client` is dropped first, since its callbacks use the `Host`.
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
