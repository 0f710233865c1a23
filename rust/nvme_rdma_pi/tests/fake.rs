// SPDX-License-Identifier: GPL-2.0

//! A device whose MRs are only counted, and which fails on request.

use crate::pool::Source;
use kernel::{
    prelude::*,
    sync::{
        atomic::{
            Atomic,
            Relaxed, //
        },
        Arc, //
    }, //
};

pub(super) struct Device {
    made: Atomic<usize>,
    live: Atomic<usize>,
    budget: Atomic<usize>,
}

impl Device {
    pub(super) fn new() -> Result<Arc<Self>> {
        let device = Self {
            made: Atomic::new(0),
            live: Atomic::new(0),
            budget: Atomic::new(usize::MAX),
        };
        Ok(Arc::new(device, GFP_KERNEL)?)
    }

    /// Fails every allocation once `count` have been made in all.
    pub(super) fn fail_after(&self, count: usize) {
        self.budget.store(count, Relaxed);
    }

    pub(super) fn made(&self) -> usize {
        self.made.load(Relaxed)
    }

    pub(super) fn live(&self) -> usize {
        self.live.load(Relaxed)
    }
}

pub(super) struct Mr {
    pub(super) serial: usize,
    device: Arc<Device>,
}

impl Drop for Mr {
    fn drop(&mut self) {
        self.device.live.fetch_sub(1, Relaxed);
    }
}

impl Source for Arc<Device> {
    type Mr = Mr;

    fn create(&self) -> Result<Mr> {
        if self.made() >= self.budget.load(Relaxed) {
            return Err(ENOSPC);
        }
        self.live.add(1, Relaxed);
        Ok(Mr {
            serial: self.made.fetch_add(1, Relaxed),
            device: self.clone(),
        })
    }
}
