// SPDX-License-Identifier: GPL-2.0

//! MRs from a real device.

use crate::{
    pool::{
        Event,
        Source, //
    },
    status::{
        PoolId,
        Status, //
    }, //
};
use kernel::{
    prelude::*,
    sync::Arc,
    time::{
        Instant,
        Monotonic, //
    }, //
};
use rdma::{
    device::Pd,
    mr::Mr, //
};

pub(crate) struct DeviceSource {
    pub(crate) pd: &'static Pd,
    pub(crate) max_segments: u32,
    pub(crate) pool: PoolId,
    pub(crate) status: Arc<Status>,
    pub(crate) epoch: Instant<Monotonic>,
}

impl Source for DeviceSource {
    type Mr = Mr<'static>;

    fn create(&self) -> Result<Self::Mr> {
        Mr::new(self.pd, self.pool.kind, self.max_segments)
    }

    fn now_ms(&self) -> i64 {
        self.epoch.elapsed().as_millis()
    }

    fn report(&self, event: Event, total: usize) {
        self.status.pool_event(self.pool, event, total);
    }
}
