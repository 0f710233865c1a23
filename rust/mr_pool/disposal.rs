// SPDX-License-Identifier: GPL-2.0

//! Destroys the MRs that pools leave behind, so that a disconnect need not wait for the firmware.
//!
//! A warm controller has thousands of MRs, and mlx5 takes five commands to destroy an integrity MR.
//! A pool that is dropped hands its surplus to the module's [`Disposal`], if no peer can use those
//! MRs. One worker destroys them, and pauses while queues are being set up or pools are growing.

use kernel::{
    prelude::*,
    static_lock_class,
    sync::{
        atomic::{
            Atomic,
            Relaxed, //
        },
        new_mutex,
        Arc,
        Mutex, //
    },
    time::Delta, //
};
use kernel_ext::{
    task::{
        now_ms,
        without_io, //
    },
    work::{
        Job,
        WorkQueue,
        Worker, //
    }, //
};

/// How long after a queue has come or gone, or an MR was made, the next one is expected.
pub(crate) const GIVE_WAY_MS: i64 = 100;
/// How long MRs give way at most. The removal of their device waits for them.
const PATIENCE_MS: i64 = 10_000;

struct Backlog<M> {
    mrs: Pin<KBox<Mutex<KVVec<M>>>>,
    /// Those in `mrs`, and those that are being destroyed.
    count: Atomic<usize>,
    busy_until: Atomic<i64>,
    /// When the worker stops giving way.
    deadline: Atomic<i64>,
}

impl<M> Backlog<M> {
    /// Destroys the last MR that `is_wanted`, and returns whether there was one.
    fn destroy_one(&self, is_wanted: impl Fn(&M) -> bool) -> bool {
        let mut mrs = self.mrs.lock();
        let mr = mrs
            .iter()
            .rposition(is_wanted)
            .and_then(|index| mrs.remove(index).ok());
        drop(mrs);
        let is_destroyed = mr.map(drop).is_some();
        self.count.fetch_sub(is_destroyed.into(), Relaxed);
        is_destroyed
    }
}

impl<M: Send + Unpin + 'static> Job for Backlog<M> {
    fn run(&self) -> Option<Delta> {
        loop {
            let until = self
                .busy_until
                .load(Relaxed)
                .min(self.deadline.load(Relaxed));
            if let pause @ 1.. = until.saturating_sub(now_ms()) {
                return Some(Delta::from_millis(pause));
            }
            if !self.destroy_one(|_| true) {
                return None;
            }
        }
    }
}

/// The MRs that a module's pools have left behind. Dropping it destroys the rest, and sleeps.
pub struct Disposal<M: Send + Unpin + 'static>(Pin<KBox<Worker<Backlog<M>>>>);

impl<M: Send + Unpin + 'static> Disposal<M> {
    /// The most MRs that are left behind at once. A pool destroys any others itself.
    pub const LIMIT: usize = 8192;

    /// An empty disposal, whose worker runs on `queue`.
    pub fn new(queue: &Arc<WorkQueue>) -> Result<Arc<Self>> {
        let backlog = Backlog {
            mrs: KBox::pin_init(new_mutex!(KVVec::new()), GFP_KERNEL)?,
            count: Atomic::new(0),
            busy_until: Atomic::new(0),
            deadline: Atomic::new(0),
        };
        let worker = Worker::new(queue, static_lock_class!(), backlog)?;
        Ok(Arc::new(Self(worker), GFP_KERNEL)?)
    }

    /// The MRs that are yet to be destroyed.
    pub fn count(&self) -> usize {
        self.0.job().count.load(Relaxed)
    }

    /// Takes MRs off the end of `mrs` while there is room for them, but leaves the first `keep`.
    pub(crate) fn take_surplus(&self, mrs: &mut KVVec<M>, keep: usize) {
        let backlog = self.0.job();
        let mut left = backlog.mrs.lock();
        let count = mrs
            .len()
            .saturating_sub(keep)
            .min(Self::LIMIT.saturating_sub(self.count()));
        // A recovery may be waiting for this, and memory reclaim for that recovery.
        if count == 0 || without_io(|| left.reserve(count, GFP_KERNEL | __GFP_NOWARN)).is_err() {
            return;
        }
        if backlog.count.fetch_add(count, Relaxed) == 0 {
            backlog
                .deadline
                .store(now_ms().saturating_add(PATIENCE_MS), Relaxed);
        }
        for mr in core::iter::from_fn(|| mrs.pop()).take(count) {
            // There is room, so no MR is destroyed under the lock.
            let _ = left.push_within_capacity(mr);
        }
        self.0.kick();
    }

    /// Pauses the worker for a moment, because the firmware has something better to do.
    pub(crate) fn give_way(&self) {
        self.0
            .job()
            .busy_until
            .store(now_ms().saturating_add(GIVE_WAY_MS), Relaxed);
    }

    /// Ends the worker's patience, because a device has refused to make an MR.
    pub(crate) fn hurry(&self) {
        self.0.job().deadline.store(0, Relaxed);
    }

    /// Destroys one MR that `is_wanted` now. Returns whether there was one.
    pub(crate) fn destroy_one(&self, is_wanted: impl Fn(&M) -> bool) -> bool {
        self.0.job().destroy_one(is_wanted)
    }
}
