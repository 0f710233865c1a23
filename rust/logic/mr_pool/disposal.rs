// SPDX-License-Identifier: GPL-2.0

//! Destroys the MRs that pools leave behind, so that a disconnect need not wait for the firmware.
//!
//! A controller whose pools have grown has thousands of MRs, and mlx5 takes five firmware commands
//! to destroy an integrity MR. A pool that is dropped hands its surplus to the module's
//! [`Disposal`], if no peer can use those MRs. One worker destroys them, and *gives way*, that is
//! pauses, while queues are being set up or taken down or pools are growing.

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

/// How long a worker gives way after a queue has come or gone, or a pool was served. The next such
/// use of the firmware is expected within this time.
pub(crate) const GIVE_WAY_MS: i64 = 100;
/// The longest that the disposal's worker gives way. There is a limit because the removal of a
/// device waits until its MRs have been destroyed.
const MAX_GIVE_WAY_MS: i64 = 10_000;

/// The MRs that wait to be destroyed, and the job that destroys them. Times are those of `now_ms`.
struct Backlog<M> {
    mrs: Pin<KBox<Mutex<KVVec<M>>>>,
    /// The number of MRs that are in `mrs` or are being destroyed.
    count: Atomic<usize>,
    /// The worker gives way until this time, which [`Disposal::give_way`] keeps moving on.
    busy_until: Atomic<i64>,
    /// The worker gives way no later than this time, whatever `busy_until` says.
    deadline: Atomic<i64>,
}

impl<M> Backlog<M> {
    /// Destroys the last MR in `mrs` for which `is_wanted` holds, and returns whether there was
    /// one.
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

/// The MRs that a module's pools have left behind. Dropping the disposal destroys those that it
/// still holds, and sleeps.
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

    /// The number of MRs that are yet to be destroyed.
    pub fn count(&self) -> usize {
        self.0.job().count.load(Relaxed)
    }

    /// Moves MRs from the end of `mrs` into the disposal, up to [`Disposal::LIMIT`], but leaves the
    /// first `keep`. Moves none if there is no memory to list them.
    pub(crate) fn take_surplus(&self, mrs: &mut KVVec<M>, keep: usize) {
        let backlog = self.0.job();
        let mut held = backlog.mrs.lock();
        let count = mrs
            .len()
            .saturating_sub(keep)
            .min(Self::LIMIT.saturating_sub(self.count()));
        // A controller's recovery may be waiting for this call, and memory reclaim for I/O that
        // needs the recovery. So the allocation must not wait for I/O.
        if count == 0 || without_io(|| held.reserve(count, GFP_KERNEL | __GFP_NOWARN)).is_err() {
            return;
        }
        if backlog.count.fetch_add(count, Relaxed) == 0 {
            backlog
                .deadline
                .store(now_ms().saturating_add(MAX_GIVE_WAY_MS), Relaxed);
        }
        for mr in core::iter::from_fn(|| mrs.pop()).take(count) {
            // `reserve` has made room, so the push cannot fail and destroy an MR under the lock.
            let _ = held.push_within_capacity(mr);
        }
        self.0.kick();
    }

    /// Pauses the worker for [`GIVE_WAY_MS`], to leave the firmware to a queue or a growing pool.
    pub(crate) fn give_way(&self) {
        self.0
            .job()
            .busy_until
            .store(now_ms().saturating_add(GIVE_WAY_MS), Relaxed);
    }

    /// Keeps the worker from giving way again until the backlog has been emptied. A device has
    /// refused to make an MR, and destroying the backlog may make room.
    pub(crate) fn stop_giving_way(&self) {
        self.0.job().deadline.store(0, Relaxed);
    }

    /// Destroys, in the calling thread, one MR for which `is_wanted` holds. Returns whether there
    /// was one.
    pub(crate) fn destroy_one(&self, is_wanted: impl Fn(&M) -> bool) -> bool {
        self.0.job().destroy_one(is_wanted)
    }
}
