// SPDX-License-Identifier: GPL-2.0

//! What the module keeps for one controller, from its creation to its deletion.

use crate::{
    params,
    policy::{
        Policy,
        Refusal, //
    },
    pool::Source,
    queue::Queue, //
};
use kernel::{
    prelude::*,
    sync::{
        new_mutex,
        Mutex, //
    }, //
};
use rdma::{
    device::{
        Device,
        Pd, //
    },
    mr::{
        Mr,
        MrKind, //
    }, //
};

/// MRs from a real device.
pub(crate) struct DeviceSource {
    pd: &'static Pd,
    kind: MrKind,
    max_segments: u32,
}

impl Source for DeviceSource {
    type Mr = Mr<'static>;

    fn create(&self) -> Result<Self::Mr> {
        Mr::new(self.pd, self.kind, self.max_segments)
    }
}

#[pin_data]
pub(crate) struct Controller {
    instance: i32,
    #[pin]
    policy: Mutex<Policy>,
}

impl Controller {
    pub(crate) fn new(instance: i32) -> impl PinInit<Self> {
        pin_init!(Self {
            instance,
            policy <- new_mutex!(Policy::new(params::PI_ENABLE.get())),
        })
    }

    /// Whether to set the controller up with offload on `device`.
    pub(crate) fn connect(&self, device: &Device) -> Result<bool> {
        let answer = self.policy.lock().connect(device.has_integrity_handover());
        answer.map_err(|Refusal::OffloadLost| {
            pr_err!(
                "nvme{}: reconnect refused: the RDMA device no longer offers PI offload\n",
                self.instance
            );
            EOPNOTSUPP
        })
    }

    pub(crate) fn create_queue(
        &self,
        pd: &'static Pd,
        qid: u32,
        depth: usize,
        max_segments: u32,
    ) -> Result<Queue<DeviceSource>> {
        let source = |kind| DeviceSource {
            pd,
            kind,
            max_segments,
        };
        let offload = qid != 0 && self.policy.lock().offloads();
        Queue::new(source, depth, offload)
    }
}
