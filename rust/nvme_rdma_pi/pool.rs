// SPDX-License-Identifier: GPL-2.0

//! A pool of MRs of one kind, which grows with demand.
//!
//! The I/O path only takes MRs, gives them back and raises the pool's target. Making or
//! destroying an MR sleeps, so workers do that, each one MR at a time and outside the lock.

use kernel::{
    prelude::*,
    sync::{
        new_spinlock_irq,
        SpinLockIrq, //
    },
    time::Delta, //
};
use rdma::work::Job;

/// The first and the longest pause after an allocation fails, in milliseconds.
const BACKOFF_MS: (i64, i64) = (10, 1000);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Event {
    Grew,
    Shrank,
    /// A request found no MR free, and will try again.
    Waited,
    AllocFailed(Error),
    /// A request found no MR at all, and has failed.
    GaveUp,
}

/// A pool's surroundings. Dropping an MR destroys it.
pub(crate) trait Source: Send + Sync + 'static {
    type Mr: Send + Unpin;

    fn create(&self) -> Result<Self::Mr>;

    /// A clock that never goes back. Any context.
    fn now_ms(&self) -> i64;

    /// Hears of an event that left the pool with `total` MRs. Any context.
    fn report(&self, event: Event, total: usize);
}

#[derive(Clone, Copy)]
pub(crate) struct Limits {
    /// The most MRs that the queue can use.
    pub(crate) depth: usize,
    /// The fewest that the pool keeps once it is armed.
    pub(crate) reserve: usize,
    /// How long a surplus goes unused before it is given back, or 0 for ever.
    pub(crate) idle_ms: u32,
    /// How long requests wait on a pool that has no MR at all.
    pub(crate) patience_ms: u32,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    /// It lends what it has but does not grow, so that other queues can get their reserves.
    Starting,
    Running,
    /// The workers begin nothing more.
    Stopped,
}

struct State<M> {
    phase: Phase,
    /// It has room for `depth` MRs, so that giving one back never allocates.
    free: KVec<M>,
    /// The MRs that are free or lent.
    total: usize,
    /// The MRs that workers are making, and those that they are destroying.
    making: usize,
    destroying: usize,
    /// What the workers bring `total` to.
    target: usize,
    /// The least that `target` falls to: the reserve once the pool is armed.
    floor: usize,
    /// Whether a worker is sure to look at `target` again soon.
    busy: bool,
    /// The length and the end of the pause since an allocation last failed.
    backoff_ms: i64,
    retry_at: i64,
    /// The most MRs lent at once in the period that ends at `period_end`.
    peak: usize,
    period_end: i64,
    /// When a request first found the pool with no MR at all.
    starved_since: Option<i64>,
}

impl<M> State<M> {
    fn lent(&self) -> usize {
        self.total.saturating_sub(self.free.len())
    }

    fn is_short(&self) -> bool {
        self.total.saturating_add(self.making) < self.target
    }

    /// Raises the target, and returns whether the workers need a kick.
    fn want(&mut self, count: usize, limits: &Limits) -> bool {
        if self.phase != Phase::Running {
            return false;
        }
        self.target = self.target.max(count.min(limits.depth));
        self.is_short() && !core::mem::replace(&mut self.busy, true)
    }

    /// Forgets the demand that could not be met, and starts a pause unless one is running.
    fn back_off(&mut self, now: i64) {
        self.target = self.total.saturating_add(self.making).max(self.floor);
        self.busy = true;
        if now >= self.retry_at {
            self.backoff_ms = self
                .backoff_ms
                .saturating_mul(2)
                .clamp(BACKOFF_MS.0, BACKOFF_MS.1);
            self.retry_at = now.saturating_add(self.backoff_ms);
        }
    }

    /// Ends the period if it is over, keeping what its peak called for. Returns the time left.
    fn review(&mut self, now: i64, limits: &Limits) -> i64 {
        if now >= self.period_end {
            self.target = headroom(self.peak).min(self.total).max(self.floor);
            self.peak = self.lent();
            self.period_end = now.saturating_add(limits.idle_ms.into());
        }
        self.period_end.saturating_sub(now)
    }
}

/// The MRs to hold while `lent` are in use. One request at a time needs no second MR.
fn headroom(lent: usize) -> usize {
    lent.saturating_mul(2).saturating_sub(1)
}

/// What a worker does next.
enum Step<M> {
    Create,
    Destroy(M, usize),
    Rest(Option<Delta>),
}

#[pin_data]
pub(crate) struct Pool<S: Source> {
    source: S,
    limits: Limits,
    #[pin]
    state: SpinLockIrq<State<S::Mr>>,
}

impl<S: Source> Pool<S> {
    /// An empty pool that is neither armed nor started.
    pub(crate) fn new(source: S, limits: Limits) -> impl PinInit<Self, Error> {
        try_pin_init!(Self {
            source,
            limits: Limits {
                reserve: limits.reserve.min(limits.depth),
                ..limits
            },
            state <- new_spinlock_irq!(State {
                phase: Phase::Starting,
                free: KVec::with_capacity(limits.depth, GFP_KERNEL)?,
                total: 0,
                making: 0,
                destroying: 0,
                target: 0,
                floor: 0,
                busy: false,
                backoff_ms: 0,
                retry_at: 0,
                peak: 0,
                period_end: 0,
                starved_since: None,
            }),
        })
    }

    pub(crate) fn total(&self) -> usize {
        self.state.lock().total
    }

    /// Arms the pool and makes its reserve now. Only for a pool that has not started.
    pub(crate) fn fill(&self) -> Result {
        let mut state = self.state.lock();
        (state.floor, state.target) = (self.limits.reserve, self.limits.reserve);
        drop(state);
        while let Step::Create = self.next_step() {
            self.create()?;
        }
        Ok(())
    }

    /// Has the pool keep its reserve from now on. Returns whether the workers need a kick.
    #[must_use]
    pub(crate) fn arm(&self) -> bool {
        let mut state = self.state.lock();
        state.floor = self.limits.reserve;
        state.want(self.limits.reserve, &self.limits)
    }

    pub(crate) fn is_starting(&self) -> bool {
        self.state.lock().phase == Phase::Starting
    }

    /// Lets the pool grow. Returns whether the workers need a kick.
    #[must_use]
    pub(crate) fn start(&self) -> bool {
        let mut state = self.state.lock();
        if state.phase == Phase::Starting {
            (state.phase, state.busy) = (Phase::Running, false);
        }
        let floor = state.floor;
        state.want(floor, &self.limits)
    }

    /// Keeps the workers away from the MRs that come back from now on. Those of cancelled
    /// requests are still registered, and a worker that took one could get stuck with it.
    pub(crate) fn stop(&self) {
        self.state.lock().phase = Phase::Stopped;
    }

    /// Lends an MR, and says whether the workers need a kick. Any context.
    ///
    /// Fails with `EAGAIN` if none is free, or `ENOLINK` if there has been none for too long. The
    /// deadline is checked here because the workers may be stuck.
    pub(crate) fn take(&self) -> (Result<S::Mr>, bool) {
        let mut state = self.state.lock();
        if let Some(mr) = state.free.pop() {
            let lent = state.lent();
            state.peak = state.peak.max(lent);
            return (Ok(mr), state.want(headroom(lent), &self.limits));
        }

        // The next try is milliseconds away, so aim further than twice the demand.
        let total = state.total;
        let kick = state.want(total.saturating_mul(4).max(1), &self.limits);
        let out_of_time = total == 0 && state.phase != Phase::Starting && {
            let now = self.source.now_ms();
            let since = *state.starved_since.get_or_insert(now);
            now.saturating_sub(since) >= self.limits.patience_ms.into()
        };
        drop(state);

        let (event, error) = match out_of_time {
            true => (Event::GaveUp, ENOLINK),
            false => (Event::Waited, EAGAIN),
        };
        self.source.report(event, total);
        (Err(error), kick)
    }

    /// Takes back an MR that this pool lent. Any context.
    pub(crate) fn give(&self, mr: S::Mr) {
        let overflow = self.state.lock().free.push_within_capacity(mr);
        // Only a stranger's MR finds no room, and it cannot be destroyed in this context.
        kernel::warn_on!(overflow.is_err());
        core::mem::forget(overflow);
    }

    /// Destroys every MR in the pool.
    pub(crate) fn close(&self) {
        let mut state = self.state.lock();
        let lent = state.lent();
        let free = core::mem::take(&mut state.free);
        (state.phase, state.total) = (Phase::Stopped, 0);
        drop(state);
        kernel::warn_on!(lent != 0);
        drop(free);
    }

    /// Whether no worker is making or destroying an MR. After [`Pool::close`], such an MR is not
    /// registered, and its worker disposes of it.
    pub(crate) fn is_idle(&self) -> bool {
        let state = self.state.lock();
        state.making == 0 && state.destroying == 0
    }

    /// Makes the MR that [`Step::Create`] has counted, and offers it at once.
    fn create(&self) -> Result {
        let made = self.source.create();
        let now = self.source.now_ms();

        let mut state = self.state.lock();
        state.making = state.making.saturating_sub(1);
        let mr = match made {
            Ok(mr) => mr,
            Err(error) => {
                state.back_off(now);
                let total = state.total;
                drop(state);
                self.source.report(Event::AllocFailed(error), total);
                return Err(error);
            }
        };
        // A closed pool has no room.
        if let Err(unwanted) = state.free.push_within_capacity(mr) {
            state.destroying = state.destroying.saturating_add(1);
            drop(state);
            self.destroy(unwanted.0);
            return Err(ESHUTDOWN);
        }
        state.total = state.total.saturating_add(1);
        (state.backoff_ms, state.starved_since) = (0, None);
        state.period_end = now.saturating_add(self.limits.idle_ms.into());
        let total = state.total;
        drop(state);

        self.source.report(Event::Grew, total);
        Ok(())
    }

    /// Destroys an MR that `destroying` counts.
    fn destroy(&self, mr: S::Mr) {
        drop(mr);
        let mut state = self.state.lock();
        state.destroying = state.destroying.saturating_sub(1);
    }

    fn next_step(&self) -> Step<S::Mr> {
        let now = self.source.now_ms();
        let mut state = self.state.lock();
        if state.phase == Phase::Stopped {
            return Step::Rest(None);
        }
        // The pool stays busy, so that no request cuts the pause short.
        if now < state.retry_at {
            return Step::Rest(Some(Delta::from_millis(state.retry_at.saturating_sub(now))));
        }
        if state.is_short() {
            state.making = state.making.saturating_add(1);
            return Step::Create;
        }

        let has_surplus = self.limits.idle_ms != 0 && state.total > state.floor;
        let next_review = has_surplus.then(|| state.review(now, &self.limits));
        if has_surplus && state.total > state.target {
            if let Some(mr) = state.free.pop() {
                state.total = state.total.saturating_sub(1);
                state.destroying = state.destroying.saturating_add(1);
                return Step::Destroy(mr, state.total);
            }
        }
        state.busy = false;
        Step::Rest(next_review.map(Delta::from_millis))
    }
}

impl<S: Source> Job for Pool<S> {
    fn run(&self) -> Option<Delta> {
        loop {
            match self.next_step() {
                // A failure shows in the next step.
                Step::Create => drop(self.create()),
                Step::Destroy(mr, total) => {
                    self.destroy(mr);
                    self.source.report(Event::Shrank, total);
                }
                Step::Rest(until) => return until,
            }
        }
    }
}
