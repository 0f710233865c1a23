// SPDX-License-Identifier: GPL-2.0

//! A device whose MRs are only counted, which fails or stalls on request, and whose clock
//! stands still until it is set.

use crate::pool::{
    Event,
    Limits,
    Source, //
};
use kernel::{
    prelude::*,
    sync::{
        atomic::{
            Atomic,
            Relaxed, //
        },
        Arc, //
    },
    time::{
        delay::fsleep,
        Delta, //
    }, //
};

pub(super) const LIMITS: Limits = Limits {
    depth: 16,
    reserve: 2,
    idle_ms: 0,
    patience_ms: 5000,
};

/// Whether `condition` comes true within ten seconds.
pub(super) fn eventually(condition: impl Fn() -> bool) -> bool {
    (0..10_000).any(|_| {
        fsleep(Delta::from_millis(1));
        condition()
    })
}

fn wait_while(flag: &Atomic<bool>) {
    if flag.load(Relaxed) {
        eventually(|| !flag.load(Relaxed));
    }
}

pub(super) struct Device {
    pub(super) now_ms: Atomic<i64>,
    /// While it is set, an MR that has been made is not handed over.
    pub(super) stalled: Atomic<bool>,
    /// While it is set, an MR that is being destroyed stays.
    pub(super) clinging: Atomic<bool>,
    pub(super) destroys_begun: Atomic<usize>,
    pub(super) waits: Atomic<usize>,
    pub(super) failures: Atomic<usize>,
    made: Atomic<usize>,
    live: Atomic<usize>,
    budget: Atomic<usize>,
}

impl Device {
    pub(super) fn new() -> Result<Arc<Self>> {
        let device = Self {
            now_ms: Atomic::new(0),
            stalled: Atomic::new(false),
            clinging: Atomic::new(false),
            destroys_begun: Atomic::new(0),
            waits: Atomic::new(0),
            failures: Atomic::new(0),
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
        self.device.destroys_begun.add(1, Relaxed);
        wait_while(&self.device.clinging);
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
        wait_while(&self.stalled);
        Ok(Mr {
            serial: self.made.fetch_add(1, Relaxed),
            device: self.clone(),
        })
    }

    fn now_ms(&self) -> i64 {
        self.now_ms.load(Relaxed)
    }

    fn report(&self, event: Event, _total: usize) {
        match event {
            Event::Waited => self.waits.add(1, Relaxed),
            Event::AllocFailed(_) => self.failures.add(1, Relaxed),
            _ => {}
        }
    }
}
