// SPDX-License-Identifier: GPL-2.0

//! What an operator sees of a controller's pools and errors: counters, log lines, tracepoints.

use crate::{
    ffi::trace,
    pool::Event, //
};
use kernel::{
    prelude::*,
    sync::atomic::{
        Atomic,
        Relaxed, //
    }, //
};
use rdma::mr::MrKind;

/// Which pool of a controller.
#[derive(Clone, Copy)]
pub(crate) struct PoolId {
    pub(crate) qid: u32,
    pub(crate) kind: MrKind,
}

pub(crate) struct Status {
    /// The N of `nvmeN`.
    pub(crate) instance: i32,
    pub(crate) waits: Atomic<u64>,
    pub(crate) alloc_failures: Atomic<u64>,
    pub(crate) guard_errors: Atomic<u64>,
    pub(crate) reftag_errors: Atomic<u64>,
    pub(crate) apptag_errors: Atomic<u64>,
    logged_failure: Atomic<bool>,
    logged_giving_up: Atomic<bool>,
}

impl Status {
    pub(crate) fn new(instance: i32) -> Self {
        Self {
            instance,
            waits: Atomic::new(0),
            alloc_failures: Atomic::new(0),
            guard_errors: Atomic::new(0),
            reftag_errors: Atomic::new(0),
            apptag_errors: Atomic::new(0),
            logged_failure: Atomic::new(false),
            logged_giving_up: Atomic::new(false),
        }
    }

    /// Any context. Each kind of trouble is logged once for the controller.
    pub(crate) fn pool_event(&self, pool: PoolId, event: Event, total: usize) {
        trace::pool(self.instance, pool, event, total);
        match event {
            Event::Grew | Event::Shrank => {}
            Event::Waited => self.waits.add(1, Relaxed),
            Event::AllocFailed(error) => {
                self.alloc_failures.add(1, Relaxed);
                if !self.logged_failure.xchg(true, Relaxed) {
                    pr_warn!(
                        "nvme{}: queue {} has {} {} MRs and the device gives no more ({:?}), \
                         which limits its depth; use fewer or shallower queues, or set \
                         mr_idle_ms\n",
                        self.instance,
                        pool.qid,
                        total,
                        pool.kind.name(),
                        error
                    );
                }
            }
            Event::GaveUp => {
                if !self.logged_giving_up.xchg(true, Relaxed) {
                    pr_err!(
                        "nvme{}: queue {} can get no {} MR, so I/O that needs one fails as a path \
                         error; free MRs on the device, or turn PI off in pi_rules and \
                         connect again\n",
                        self.instance,
                        pool.qid,
                        pool.kind.name()
                    );
                }
            }
        }
    }
}
