// SPDX-License-Identifier: GPL-2.0

//! Every adapter and controller that the module knows, and its workqueues.

use crate::{
    adapter::{
        Adapter,
        PdRef, //
    },
    controller::Controller,
    ffi::nvme::Ctrl,
    path::Path, //
};
use kernel::{
    prelude::*,
    sync::{
        atomic::Relaxed,
        new_mutex,
        Arc,
        Mutex, //
    }, //
};
use kernel_ext::{
    global::Global,
    sysfs::Subject,
    task::without_io,
    wait::{
        WaitRef,
        Waiter, //
    },
    work::WorkQueue, //
};
use mr_pool::Disposal;
use verbs::{
    client::Client,
    device::Device,
    mr::Mr, //
};

pub(crate) static HOST: Global<Host> = Global::empty();

type List<T> = Pin<KBox<Mutex<KVec<T>>>>;

/// The workqueues that end requests.
#[derive(Clone)]
pub(crate) struct Enders {
    /// Finishes long reads that must be checked or copied.
    pub(crate) reads: Arc<WorkQueue>,
    /// Reads the replies to Identify.
    pub(crate) replies: Arc<WorkQueue>,
}

/// Each workqueue has one rescuer, so a job never shares one with a job that it waits for.
pub(crate) struct Host {
    adapters: List<Arc<Adapter>>,
    /// Each has the waiter for what it may leave to workers.
    controllers: List<(Arc<Controller>, Waiter)>,
    enders: Enders,
    /// Makes and destroys MRs, and frees idle bounce pages.
    pools: Arc<WorkQueue>,
    disposal: Arc<Disposal<Mr>>,
    /// Runs the worker of each path.
    scans: Arc<WorkQueue>,
}

impl Host {
    pub(crate) fn new() -> Result<Self> {
        let pools = WorkQueue::new(c"nvme_rdma_pi_pools")?;
        Ok(Self {
            adapters: KBox::pin_init(new_mutex!(KVec::new()), GFP_KERNEL)?,
            controllers: KBox::pin_init(new_mutex!(KVec::new()), GFP_KERNEL)?,
            enders: Enders {
                reads: WorkQueue::new(c"nvme_rdma_pi_reads")?,
                replies: WorkQueue::new(c"nvme_rdma_pi_replies")?,
            },
            disposal: Disposal::new(&pools)?,
            pools,
            scans: WorkQueue::new(c"nvme_rdma_pi_scans")?,
        })
    }

    fn add_device(&self, device: &Device) -> Result {
        let adapter = Adapter::new(device, &self.pools, &self.disposal)?;
        // A reconnect needs this lock, and memory reclaim may be waiting for that reconnect.
        Ok(without_io(|| {
            self.adapters.lock().push(adapter, GFP_KERNEL)
        })?)
    }

    /// Gives up the MRs that controllers were keeping on the device for their next connection.
    fn remove_device(&self, device: &Device) -> Result {
        let mut adapters = self.adapters.lock();
        let index = adapters.iter().position(|it| it.id == device.id());
        let adapter = adapters.remove(index.ok_or(ENODEV)?)?;
        drop(adapters);
        adapter.is_leaving.store(true, Relaxed);
        // That takes long, so it is done outside the lock that every controller's files need.
        let next = || {
            let controllers = self.controllers.lock();
            let mut all = controllers.iter();
            all.find_map(|(it, _)| it.take_queue(|queue| queue.pd_ref.is_ending()))
        };
        core::iter::from_fn(next).for_each(drop);
        Ok(())
    }

    pub(crate) fn pd_ref(&self, device: &Device, flags: u32) -> Result<PdRef> {
        let adapter = self
            .adapters
            .lock()
            .iter()
            .find(|it| it.id == device.id())
            .cloned();
        PdRef::new(adapter.ok_or(ENODEV)?, device, flags)
    }

    pub(crate) fn add_controller(&self, ctrl: Ctrl) -> Result<Arc<Controller>> {
        let mut controllers = self.controllers.lock();
        let sibling = controllers
            .iter()
            .find(|(other, _)| other.path.ctrl.nqn() == ctrl.nqn());
        let subsystem = match sibling {
            Some((other, _)) => other.path.subsystem.clone(),
            None => Arc::pin_init(new_mutex!(KVec::new()), GFP_KERNEL)?,
        };
        controllers.reserve(1, GFP_KERNEL)?;
        let (wait_ref, waiter) = WaitRef::new()?;
        let controller = Controller::new(ctrl, subsystem, wait_ref, self.enders.clone())?;
        // A reconnect needs this lock, and memory reclaim may be waiting for that reconnect.
        without_io(|| Path::join(&controller.path, &self.scans))?;
        controllers.push_within_capacity((controller.clone(), waiter))?;
        Ok(controller)
    }

    /// Drops the controller, and waits for the workers that are still making MRs for it.
    pub(crate) fn remove_controller(&self, controller: Arc<Controller>) -> Result {
        let mut controllers = self.controllers.lock();
        let index = controllers
            .iter()
            .position(|it| Arc::ptr_eq(&it.0, &controller));
        let (listed, waiter) = controllers.remove(index.ok_or(ENODEV)?)?;
        drop(controllers);
        controller.path.leave();
        drop((listed, controller));
        waiter.wait();
        Ok(())
    }
}

impl Client for Host {
    fn add(device: &Device) -> Result {
        HOST.get()?.add_device(device)
    }

    fn remove(device: &Device) {
        let _ = HOST.get().and_then(|host| host.remove_device(device));
    }
}

impl Subject for Controller {
    /// The address is that of its `struct nvme_ctrl`.
    fn find(address: usize, access: &mut dyn FnMut(&Self) -> Result) -> Result {
        let host = HOST.get()?;
        let controllers = host.controllers.lock();
        let found = controllers
            .iter()
            .find(|it| it.0.path.ctrl.address() == address);
        // `check_blocks` waits for I/O, which must not hold up the other controllers.
        let controller = found.ok_or(ENODEV)?.0.clone();
        drop(controllers);
        access(&controller)
    }
}
