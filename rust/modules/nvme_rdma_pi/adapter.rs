// SPDX-License-Identifier: GPL-2.0

//! What the controllers of one RDMA device share: its protection domain (PD) and its workers.

use crate::status::Status;
use kernel::{
    prelude::*,
    sync::{
        atomic::{
            Atomic,
            Relaxed, //
        },
        new_mutex,
        Arc,
        Mutex, //
    }, //
};
use kernel_ext::{
    wait::WaitRef,
    work::WorkQueue, //
};
use mr_pool::{
    Disposal,
    Event,
    Source,
    Workers, //
};
use pi_engine::Store;
use verbs::{
    device::Device,
    mr::{
        Mr,
        MrKind, //
    },
    pd::{
        Pd,
        PdFlags, //
    }, //
};

/// Makes the MRs of one pool.
pub(crate) struct MrSource {
    pub(crate) pd: Pd,
    pub(crate) kind: MrKind,
    /// The pages that each MR must be able to map.
    pub(crate) pages: u32,
    pub(crate) qid: u32,
    pub(crate) status: Arc<Status>,
    /// This field comes last, so that `Host::remove_controller`, which waits for it to be dropped,
    /// finds the other fields dropped too.
    pub(crate) _wait_ref: WaitRef,
}

impl Source for MrSource {
    type Mr = Mr;

    fn create(&self) -> Result<Mr> {
        Mr::new(&self.pd, self.kind, self.pages)
    }

    fn is_shortage(&self, error: Error) -> bool {
        self.kind.is_shortage(error)
    }

    fn shares_device_with(&self, mr: &Mr) -> bool {
        mr.device().id() == self.pd.device().id()
    }

    fn is_essential(&self) -> bool {
        self.kind == MrKind::Plain
    }

    /// An MR may be left to the `Disposal`, because the key of an MR that is not dirty has been
    /// invalidated.
    fn may_linger(&self) -> bool {
        true
    }

    fn report(&self, event: Event, total: usize) {
        self.status.pool_event(self.qid, self.kind, event, total);
    }
}

/// One RDMA device.
#[pin_data]
pub(crate) struct Adapter {
    /// See [`Device::id`].
    pub(crate) id: usize,
    pub(crate) workers: Arc<Workers<MrSource>>,
    /// The limit on bounce pages that the device's queues share.
    pub(crate) bounces: Store,
    /// Whether the device is being removed. The removal waits until the device's PD is freed, so no
    /// MR may be kept.
    pub(crate) is_being_removed: Atomic<bool>,
    /// The PD, while any [`PdRef`] exists, and the number of `PdRef`s.
    #[pin]
    shared: Mutex<(Option<Pd>, usize)>,
}

impl Adapter {
    pub(crate) fn new(
        device: &Device,
        queue: &Arc<WorkQueue>,
        disposal: &Arc<Disposal<Mr>>,
    ) -> Result<Arc<Self>> {
        let adapter = try_pin_init!(Self {
            id: device.id(),
            workers: Workers::new(queue, disposal)?,
            bounces: Store::new(c"nvme_rdma_pi", queue)?,
            is_being_removed: Atomic::new(false),
            shared <- new_mutex!((None, 0)),
        });
        Arc::pin_init(adapter, GFP_KERNEL)
    }
}

/// A reference to an adapter's PD. While any such reference lasts, every new connection gets the
/// same PD, and so can use the MRs of an earlier connection.
pub(crate) struct PdRef {
    pub(crate) pd: Pd,
    pub(crate) adapter: Arc<Adapter>,
}

impl PdRef {
    /// Allocates the PD with `flags` if this is the only reference.
    pub(crate) fn new(adapter: Arc<Adapter>, device: &Device, flags: PdFlags) -> Result<Self> {
        let mut shared = adapter.shared.lock();
        let pd = match shared.0.clone() {
            Some(pd) => pd,
            None => Pd::new(device, flags, c"nvme_rdma", c"nvme_rdma_pi")?,
        };
        *shared = (Some(pd.clone()), shared.1.saturating_add(1));
        drop(shared);
        Ok(Self { pd, adapter })
    }

    pub(crate) fn is_device_being_removed(&self) -> bool {
        self.adapter.is_being_removed.load(Relaxed)
    }
}

impl Clone for PdRef {
    fn clone(&self) -> Self {
        let mut shared = self.adapter.shared.lock();
        shared.1 = shared.1.saturating_add(1);
        Self {
            pd: self.pd.clone(),
            adapter: self.adapter.clone(),
        }
    }
}

impl Drop for PdRef {
    fn drop(&mut self) {
        let mut shared = self.adapter.shared.lock();
        shared.1 = shared.1.saturating_sub(1);
        if shared.1 == 0 {
            shared.0 = None;
        }
    }
}
