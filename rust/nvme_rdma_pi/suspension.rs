// SPDX-License-Identifier: GPL-2.0

//! Takes a path that keeps damaging data out of use for a time, while another can serve.
//!
//! The failover is the core's own, or dm-multipath's: a suspended path answers with a path error,
//! and is marked as not ready. Only a scan marks it as ready again.

use crate::{
    ffi::nvme::RequestInfo,
    path::Path,
    record::Flag, //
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
    time::Delta, //
};
use kernel_ext::{
    task::now_ms,
    work::Job, //
};

/// A path is suspended for its second damaged transfer within this time.
const WINDOW_MS: i64 = 60_000;
/// The first period and the longest. Each is twice the one before.
const PERIOD_MS: (i64, i64) = (5_000, 300_000);
/// The periods start from the first again once the path has been in use for this long.
const MEMORY_MS: i64 = 600_000;
/// The longest that I/O waits for a suspended path once it has become the last.
const WATCH: Delta = Delta::from_millis(250);

/// Its fields change without a lock. A race can only make one period longer or shorter.
pub(crate) struct Suspension {
    is_on: Atomic<bool>,
    last_damage: Atomic<i64>,
    period: Atomic<i64>,
    until: Atomic<i64>,
    /// Whether this path, as the last, has failed a request for damage.
    has_given_up: Atomic<bool>,
}

impl Suspension {
    pub(crate) fn new() -> Self {
        Self {
            is_on: Atomic::new(false),
            last_damage: Atomic::new(i64::MIN),
            period: Atomic::new(0),
            until: Atomic::new(0),
            has_given_up: Atomic::new(false),
        }
    }

    #[inline]
    pub(crate) fn is_on(&self) -> bool {
        self.is_on.load(Relaxed)
    }

    /// Starts a period, and returns its length.
    fn begin(&self, now: i64) -> i64 {
        let is_recent = now.saturating_sub(self.until.load(Relaxed)) < MEMORY_MS;
        let last = if is_recent {
            self.period.load(Relaxed)
        } else {
            0
        };
        let period = last.saturating_mul(2).clamp(PERIOD_MS.0, PERIOD_MS.1);
        self.period.store(period, Relaxed);
        self.until.store(now.saturating_add(period), Relaxed);
        self.is_on.store(true, Relaxed);
        period
    }

    /// Ends the period early, and forgets it.
    fn pardon(&self) {
        self.period.store(0, Relaxed);
        self.until.store(0, Relaxed);
    }
}

impl Path {
    /// Whether another path protects the namespace, and can be used now. Any context.
    fn has_peer(&self, nsid: u32) -> bool {
        self.record(nsid).is_some_and(|it| it.is(Flag::HasPeer))
            && self
                .ctrl
                .namespace(nsid)
                .is_some_and(|ns| ns.has_other_path)
    }

    /// If the path is suspended and the request can take another, sees that it does. Any context.
    #[inline]
    pub(crate) fn stands_aside(&self, info: &RequestInfo) -> bool {
        let does = self.suspension.is_on() && info.can_fail_over && self.has_peer(info.nsid);
        if does {
            self.ctrl.disable_path(info.nsid);
        }
        does
    }

    /// Counts a transfer that the path has damaged. Returns whether [`Watch`] must run.
    /// `is_final` says that the request will not be tried again. Any context.
    pub(crate) fn blame(&self, info: &RequestInfo, is_final: bool) -> bool {
        let (own, now) = (&self.suspension, now_ms());
        let is_repeat = now.saturating_sub(own.last_damage.xchg(now, Relaxed)) < WINDOW_MS;
        if !self.has_peer(info.nsid) {
            own.has_given_up.store(is_final, Relaxed);
            return is_final;
        }
        let begins = is_repeat && info.can_fail_over && !own.is_on();
        if begins {
            let seconds = own.begin(now) / 1000;
            pr_warn!(
                "nvme{}: this path keeps damaging data, so it is out of use for {} s\n",
                self.instance,
                seconds
            );
        }
        self.stands_aside(info);
        begins
    }
}

/// Puts a path back in use when its period ends, or sooner where it has become the last.
pub(crate) struct Watch(pub(crate) Arc<Path>);

impl Job for Watch {
    fn run(&self) -> Option<Delta> {
        let (path, own) = (&self.0, &self.0.suspension);
        // If the last path does no better, the damage may be on a medium that the target does not
        // check. The others have then been blamed for nothing.
        if own.has_given_up.xchg(false, Relaxed) {
            let paths = path.subsystem.lock();
            paths.iter().for_each(|it| it.suspension.pardon());
        }
        let was_on = own.is_on();
        if was_on && now_ms() >= own.until.load(Relaxed) {
            own.is_on.store(false, Relaxed);
            pr_info!("nvme{}: this path is in use again\n", path.instance);
        }
        let is_needed = |(nsid, _)| {
            path.ctrl.namespace(nsid).is_some_and(|ns| !ns.is_ready)
                && !(own.is_on() && path.has_peer(nsid))
        };
        let mut records = path.records().filter(|(_, it)| !it.is(Flag::HasStandIn));
        if records.any(is_needed) {
            path.ctrl.queue_scan();
        }
        // A request that saw the path as suspended may yet mark it, so one more round follows.
        was_on.then_some(WATCH)
    }
}
