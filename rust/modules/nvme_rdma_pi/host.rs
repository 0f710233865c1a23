// SPDX-License-Identifier: GPL-2.0

//! Every adapter and controller that the module knows, and its workqueues.

use crate::{
    adapter::{
        Adapter,
        PdRef, //
    },
    controller::{
        CompletionWorkqueues,
        Controller, //
    },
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
    mr::Mr,
    pd::PdFlags, //
};

/// The one [`Host`], which is there while the module is loaded.
pub(crate) static HOST: Global<Host> = Global::empty();

type List<T> = Pin<KBox<Mutex<KVec<T>>>>;

/// The module's global state.
///
/// Each workqueue has one rescuer thread, so a job never shares a workqueue with a job that it
/// waits for.
pub(crate) struct Host {
    adapters: List<Arc<Adapter>>,
    /// Each controller has the `Waiter` with which `remove_controller` waits until nothing else,
    /// such as a pool's worker, holds one of the controller's `WaitRef`s.
    controllers: List<(Arc<Controller>, Waiter)>,
    completions: CompletionWorkqueues,
    /// Makes and destroys MRs, and frees idle bounce pages.
    pools: Arc<WorkQueue>,
    /// Destroys the MRs that dropped pools leave behind.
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
            completions: CompletionWorkqueues {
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
        let index = adapters
            .iter()
            .position(|adapter| adapter.id == device.id());
        let adapter = adapters.remove(index.ok_or(ENODEV)?)?;
        drop(adapters);
        adapter.is_being_removed.store(true, Relaxed);
        // Dropping a queue's pools takes long, so it is done outside the `controllers` lock, which
        // every controller's sysfs files need.
        let next = || {
            let controllers = self.controllers.lock();
            let mut all = controllers.iter();
            all.find_map(|(controller, _)| {
                controller.take_queue(|queue| queue.pd_ref.is_device_being_removed())
            })
        };
        core::iter::from_fn(next).for_each(drop);
        Ok(())
    }

    /// A reference to the PD of `device`, which is allocated with `flags` if the device has none.
    pub(crate) fn pd_ref(&self, device: &Device, flags: PdFlags) -> Result<PdRef> {
        let adapter = self
            .adapters
            .lock()
            .iter()
            .find(|adapter| adapter.id == device.id())
            .cloned();
        PdRef::new(adapter.ok_or(ENODEV)?, device, flags)
    }

    /// Makes the [`Controller`] for `ctrl`, as one more path to the subsystem that has its NQN.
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
        let controller = Controller::new(ctrl, subsystem, wait_ref, self.completions.clone())?;
        // A reconnect needs this lock, and memory reclaim may be waiting for that reconnect.
        without_io(|| Path::add_to_subsystem(&controller.path, &self.scans))?;
        controllers.push_within_capacity((controller.clone(), waiter))?;
        Ok(controller)
    }

    /// Drops the controller, and waits for the workers that are still making MRs for it.
    pub(crate) fn remove_controller(&self, controller: Arc<Controller>) -> Result {
        let mut controllers = self.controllers.lock();
        let index = controllers
            .iter()
            .position(|(listed, _)| Arc::ptr_eq(listed, &controller));
        let (listed, waiter) = controllers.remove(index.ok_or(ENODEV)?)?;
        drop(controllers);
        controller.path.remove_from_subsystem();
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
    /// Finds the controller for a sysfs file. `address` is that of its `struct nvme_ctrl`.
    fn find(address: usize, access: &mut dyn FnMut(&Self) -> Result) -> Result {
        let host = HOST.get()?;
        let controllers = host.controllers.lock();
        let found = controllers
            .iter()
            .find(|(controller, _)| controller.path.ctrl.address() == address);
        // `check_blocks` waits for I/O, which must not hold up the other controllers.
        let controller = found.ok_or(ENODEV)?.0.clone();
        drop(controllers);
        access(&controller)
    }
}
