// SPDX-License-Identifier: GPL-2.0

//! Makes the memory regions (MRs) of the NVMe/RDMA target on demand, and offers protection
//! information (PI) for any backing. Software handles PI whenever no integrity MR can.
//!
//! The *driver* is the patched `nvmet-rdma.ko`, which calls the hooks of
//! `include/linux/nvmet-rdma-pi.h`. The *core* is the unpatched `nvmet.ko`. The *backing* is the
//! block device or file behind a namespace. The crate `pi_target` makes the decisions, and this
//! module carries them out.
//!
//! # Normal operation
//!
//! The first queue on an RDMA device makes its `Adapter` (`nvmet_rdma_pi_pd_alloc`). Each QP is
//! created without MRs (`nvmet_rdma_pi_qp_prepare`), and gets pools that grow on demand
//! (`Queue::new`). The Connect command enters the queue in its controller (`Hosts::join`). Our host
//! then sends a greeting to get all PI (`Hosts::greet`), and the core's Identify replies are
//! corrected to show what the controller has (`admin::correct`).
//!
//! `nvmet_rdma_handle_command()` gives each command to `WaitList::submit`. `Transfer::start`
//! validates a Read or a Write, and gets an integrity MR, or else the plain MRs and bounce pages
//! with which software serves the command. `Command::send` then has the driver map it.
//!
//! The data of a write arrives by RDMA READ, and is checked (`Transfer::moved`).
//! `Transfer::execute` plans the bios, and the first is submitted. When that has ended
//! (`Transfer::first_bio_ended`), the command is completed. If the bio carried no tuples to a drive
//! that has them, the guards are checked once more before the response (`Transfer::executed`).
//!
//! A read begins with `Transfer::execute`. After its bio, `Transfer::executed` checks or makes the
//! tuples, and the driver sends the data by RDMA WRITE. `Transfer::moved` then gives the status for
//! the response.
//!
//! `nvmet_rdma_pi_io_end` gives back whatever a command still has, and wakes the wait list.
//!
//! # Recovery
//!
//! A command that lacks a plain MR or pages stays on its queue's wait list. `WaitList::advance`
//! tries it again when another command ends, and at each `POLL`. Both plain MRs and bounce pages
//! have a reserve, so the wait ends.
//!
//! If the first bio is not enough, as when a dm device is suspended or a read is damaged, a worker
//! runs further bios (`Transfer::finish_plan`). A check that fails is counted and logged
//! (`Counters::damaged`), and the host gets the NVMe status of that check.
//!
//! When a queue is torn down, `WaitList::stop` has the waiting commands fail, because
//! `nvmet_sq_destroy()` would wait for them. Once the QP is drained and each command has ended,
//! `nvmet_rdma_pi_queue_destroy` drops the pools. No MR passes to another queue.
//!
//! A host that goes without a shutdown is expected back for ten minutes
//! (`Controller::mark_disconnected`). Its subsystem keeps its settings meanwhile, so that the host
//! finds the formats that it knew.
//!
//! # Locks
//!
//! The module's locks are `Hosts::lists`, `WaitList::waiting` and `DamageLog::last`. None is taken
//! while another of them is held.
//!
//! # Files
//!
//! - `wait_list.rs`: the commands of a queue that wait for an MR or for pages.
//! - `transfer.rs`: the steps of one command, from its start to its response.
//! - `backend.rs`: the further bios that a worker runs for such a command.
//! - `admin.rs`: the admin commands that the module executes, and the replies that it corrects.
//! - `queue.rs`: the MR pools of a queue, and what the queues of a device or of the module share.
//! - `hosts.rs`: the connected hosts, their controllers, and the settings of their subsystems.
//! - `counters.rs`: the counters and the log lines.
//! - `files.rs`: the files in sysfs and debugfs.
//! - `params.rs`: the module's parameters.
//! - `ffi.rs` and `ffi/`: the hooks, the calls into C, and all `unsafe` code.
//! - `helpers.c` and `bindings.h`: access to the core's private structures.

mod admin;
mod backend;
mod counters;
mod ffi;
mod files;
mod hosts;
mod params;
mod queue;
mod transfer;
mod wait_list;

use counters::Counters;
use kernel::prelude::*;
use kernel_ext::{
    debugfs,
    global::Published,
    sysfs::FauxDevice, //
};
use queue::Target;

module! {
    type: NvmetRdmaPi,
    name: "nvmet_rdma_pi",
    description: "PI engine and MR pools for the NVMe/RDMA target driver",
    license: "GPL",
}

/// The fields are dropped in order. The sysfs and debugfs files go first, because they read the
/// [`Target`].
struct NvmetRdmaPi {
    _sysfs: FauxDevice,
    _debugfs: debugfs::Folder<Counters>,
    _target: Published<Target>,
}

impl kernel::Module for NvmetRdmaPi {
    fn init(_module: &'static ThisModule) -> Result<Self> {
        let target = Target::new()?;
        Ok(Self {
            _debugfs: files::add_to_debugfs(target.counters.clone())?,
            _target: queue::TARGET.publish(target)?,
            _sysfs: FauxDevice::new(c"nvmet_rdma_pi", &files::GROUP)?,
        })
    }
}
