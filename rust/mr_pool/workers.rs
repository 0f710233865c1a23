// SPDX-License-Identifier: GPL-2.0

//! The workers of one device, which serve all of its pools in turn.
//!
//! Growth shares the firmware with connects and recoveries, which matter more. So it stops while
//! a reserve is being made, and only one worker goes on while queues are coming or going. Pools
//! that requests wait for grow first. The [`Disposal`] gives way to all of that.

use crate::{
    disposal::{
        Disposal,
        GIVE_WAY_MS, //
    },
    inner::{
        Inner,
        Source, //
    }, //
};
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
    time::{
        delay::fsleep,
        Delta, //
    }, //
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

/// How many MRs a device makes at once. mlx5 takes 31 commands at once, from all of its users.
const WORKERS: usize = 8;
/// How often, and how far apart, a reserve looks for a busy pool's MR to come free.
const RECLAIM_TRIES: (usize, Delta) = (500, Delta::from_millis(2));

#[pin_data]
struct PoolList<S: Source> {
    #[pin]
    pools: Mutex<KVVec<Arc<Inner<S>>>>,
    /// Where in `pools` the next search starts, so that each gets its turn.
    turn: Atomic<usize>,
    /// The reserves that are being made.
    filling: Atomic<usize>,
    give_way_until: Atomic<i64>,
    disposal: Arc<Disposal<S::Mr>>,
}

impl<S: Source> PoolList<S> {
    /// The next pool that is due, with essential ones first, or else the time at which one will be.
    fn next(&self, now: i64) -> Result<Arc<Inner<S>>, i64> {
        let (pools, turn) = (self.pools.lock(), self.turn.load(Relaxed));
        let numbered = pools.iter().enumerate();
        let mut due = Iterator::chain(numbered.clone().skip(turn), numbered.take(turn))
            .filter(|(_, pool)| pool.due.load(Relaxed) <= now);
        let essential = due.clone().find(|(_, pool)| pool.source.is_essential());
        let Some((index, pool)) = essential.or_else(|| due.next()) else {
            return Err(pools
                .iter()
                .map(|pool| pool.due.load(Relaxed))
                .fold(i64::MAX, i64::min));
        };
        self.turn.store(index.saturating_add(1), Relaxed);
        Ok(pool.clone())
    }
}

struct PoolJob<S: Source> {
    list: Arc<PoolList<S>>,
    gives_way: bool,
}

impl<S: Source> Job for PoolJob<S> {
    fn run(&self) -> Option<Delta> {
        loop {
            let (now, until) = (now_ms(), self.list.give_way_until.load(Relaxed));
            let next = match self.list.next(now) {
                Ok(_) if self.list.filling.load(Relaxed) != 0 => Err(now.saturating_add(10)),
                Ok(_) if self.gives_way && now < until => Err(until),
                next => next,
            };
            match next {
                Ok(pool) => {
                    self.list.disposal.give_way();
                    if pool.serve().is_err() {
                        self.list.disposal.hurry();
                    }
                }
                Err(i64::MAX) => return None,
                Err(time) => return Some(Delta::from_millis(time.saturating_sub(now))),
            }
        }
    }
}

/// The workers of one device. Dropping it waits for them.
pub struct Workers<S: Source> {
    list: Arc<PoolList<S>>,
    jobs: KVec<Pin<KBox<Worker<PoolJob<S>>>>>,
}

impl<S: Source> Workers<S> {
    /// Workers with no pools, which run on `queue`.
    pub fn new(queue: &Arc<WorkQueue>, disposal: &Arc<Disposal<S::Mr>>) -> Result<Arc<Self>> {
        let list = pin_init!(PoolList::<S> {
            pools <- new_mutex!(KVVec::new()),
            turn: Atomic::new(0),
            filling: Atomic::new(0),
            give_way_until: Atomic::new(0),
            disposal: disposal.clone(),
        });
        let (list, mut jobs) = (Arc::pin_init(list, GFP_KERNEL)?, KVec::new());
        for index in 0..WORKERS {
            let (list, gives_way) = (list.clone(), index != 0);
            let worker = Worker::new(queue, static_lock_class!(), PoolJob { list, gives_way })?;
            jobs.push(worker, GFP_KERNEL)?;
        }
        Ok(Arc::new(Self { list, jobs }, GFP_KERNEL)?)
    }

    /// Slows growth down for a moment, because a queue is being set up or taken down.
    pub fn give_way(&self) {
        let until = now_ms().saturating_add(GIVE_WAY_MS);
        self.list.give_way_until.store(until, Relaxed);
        self.list.disposal.give_way();
    }

    pub(crate) fn disposal(&self) -> &Disposal<S::Mr> {
        &self.list.disposal
    }

    pub(crate) fn wake(&self) {
        self.jobs.iter().for_each(|worker| worker.kick());
    }

    pub(crate) fn join(&self, pool: Arc<Inner<S>>) -> Result {
        // A recovery needs this lock, and memory reclaim may be waiting for that recovery.
        Ok(without_io(|| {
            self.list.pools.lock().push(pool, GFP_KERNEL)
        })?)
    }

    pub(crate) fn leave(&self, pool: &Arc<Inner<S>>) {
        self.list
            .pools
            .lock()
            .retain(|other| !Arc::ptr_eq(other, pool));
    }

    /// Runs `fill` while no worker begins anything.
    pub(crate) fn first<T>(&self, fill: impl FnOnce() -> T) -> T {
        self.list.filling.add(1, Relaxed);
        let result = fill();
        self.list.filling.fetch_sub(1, Relaxed);
        result
    }

    /// Destroys one MR that was left behind on the device of `source`, or that some pool holds
    /// above its reserve. Returns whether there was one.
    pub(crate) fn reclaim(&self, source: &S) -> bool {
        let left_behind = self.disposal().count();
        for tries in 0..RECLAIM_TRIES.0 {
            if self
                .disposal()
                .destroy_one(|mr| source.shares_device_with(mr))
            {
                return true;
            }
            let mut is_worth_waiting = self.disposal().count() != 0;
            let found = self.list.pools.lock().iter().find_map(|pool| {
                let (mr, _) = pool.update(|state| {
                    is_worth_waiting |= state.sizing.expects_surplus();
                    state.sizing.spare().then(|| state.mrs.pop())
                });
                Some((pool.clone(), mr?))
            });
            match found {
                Some((pool, mr)) => return pool.shed(mr),
                // The disposal's own worker may have destroyed the last MR of this device.
                None if self.disposal().count() < left_behind => return true,
                None if is_worth_waiting => fsleep(RECLAIM_TRIES.1),
                // What was waited for has gone by itself, so the device may have room now.
                None => return tries != 0,
            }
        }
        false
    }
}
