// SPDX-License-Identifier: GPL-2.0

//! What an operator sees of a controller's pools: counters, log lines and tracepoints.

use crate::ffi::trace;
use kernel::{
    prelude::*,
    sync::atomic::{
        Atomic,
        Relaxed, //
    }, //
};
use kernel_ext::task::now_ms;
use mr_pool::Event;
use verbs::mr::MrKind;

/// A pool that wants an MR asks again within `mr_pool`'s `MAX_BACKOFF_MS`, so a pool that has not
/// been refused for this long is not short of MRs.
const STARVED_FOR_MS: i64 = 3000;

/// One controller's counters. Each public counter is the sysfs file of the same name.
pub(crate) struct Status {
    /// The N of `nvmeN`.
    pub(crate) instance: i32,
    pub(crate) waits: Atomic<u64>,
    pub(crate) alloc_failures: Atomic<u64>,
    pub(crate) software_requests: Atomic<u64>,
    pub(crate) changed_in_flight: Atomic<u64>,
    pub(crate) stock_tags: Atomic<u64>,
    /// Until this time, the sysfs file `starved` shows 1.
    starved_until: Atomic<i64>,
    /// Whether a shortage, and a failure of the device, have been logged.
    logged: (Atomic<bool>, Atomic<bool>),
}

impl Status {
    pub(crate) fn new(instance: i32) -> Self {
        Self {
            instance,
            waits: Atomic::new(0),
            alloc_failures: Atomic::new(0),
            software_requests: Atomic::new(0),
            changed_in_flight: Atomic::new(0),
            stock_tags: Atomic::new(0),
            starved_until: Atomic::new(0),
            logged: (Atomic::new(false), Atomic::new(false)),
        }
    }

    /// Whether the device has lately been too short of MRs for a pool.
    pub(crate) fn is_starved(&self) -> bool {
        now_ms() < self.starved_until.load(Relaxed)
    }

    /// Counts a request that must be tried again, at a queue with `total` plain MRs. Any context.
    pub(crate) fn count_wait(&self, qid: u32, total: usize) {
        trace::pool(self.instance, qid, MrKind::Plain, None, total);
        self.waits.add(1, Relaxed);
    }

    /// Traces an event of a pool that has `total` MRs, and counts a refusal. A shortage and a
    /// failure of the device are each logged once for the controller.
    pub(crate) fn pool_event(&self, qid: u32, kind: MrKind, event: Event, total: usize) {
        trace::pool(self.instance, qid, kind, Some(event), total);
        let Event::Refused(error) = event else { return };
        self.alloc_failures.add(1, Relaxed);
        let effect = match kind {
            MrKind::Plain => "which limits its depth",
            MrKind::Integrity => "so software takes over",
        };
        if kind.is_shortage(error) {
            self.starved_until
                .store(now_ms().saturating_add(STARVED_FOR_MS), Relaxed);
            if !self.logged.0.xchg(true, Relaxed) {
                pr_warn!(
                    "nvme{}: queue {} has {} {} MRs and the device gives no more ({:?}), {}; use \
                     fewer or shallower queues, or set mr_idle_ms\n",
                    self.instance,
                    qid,
                    total,
                    kind.name(),
                    error,
                    effect
                );
            }
        } else if !self.logged.1.xchg(true, Relaxed) {
            pr_warn!(
                "nvme{}: the device failed to make an MR ({}) for queue {} with {:?}, {}; see what \
                 its own driver has logged\n",
                self.instance, kind.name(), qid, error, effect
            );
        }
    }
}
