// SPDX-License-Identifier: GPL-2.0

//! The workers of one device, which serve all of its pools in turn.
//!
//! Growth shares the firmware with connects and recoveries, which matter more. So it stops while
//! a reserve is being made, and only one worker goes on while queues are coming or going.

use crate::stock::{
    Source,
    Stock, //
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
/// How long after a queue has come or gone the next one is expected.
const GIVE_WAY_MS: i64 = 100;
/// How often, and how far apart, a reserve looks for a busy pool's MR to come free.
const RECLAIM_TRIES: (usize, Delta) = (500, Delta::from_millis(2));

#[pin_data]
struct Roster<S: Source> {
    #[pin]
    pools: Mutex<KVVec<Arc<Stock<S>>>>,
    /// Where in `pools` the next search starts, so that each gets its turn.
    turn: Atomic<usize>,
    /// The reserves that are being made.
    filling: Atomic<usize>,
    give_way_until: Atomic<i64>,
}

impl<S: Source> Roster<S> {
    /// The next pool that is due, or else the time at which one will be.
    fn next(&self, now: i64) -> Result<Arc<Stock<S>>, i64> {
        let pools = self.pools.lock();
        let (turn, mut soonest) = (self.turn.load(Relaxed), i64::MAX);
        let numbered = pools.iter().enumerate();
        for (index, pool) in Iterator::chain(numbered.clone().skip(turn), numbered.take(turn)) {
            soonest = soonest.min(pool.due.load(Relaxed));
            if soonest <= now {
                self.turn.store(index.saturating_add(1), Relaxed);
                return Ok(pool.clone());
            }
        }
        Err(soonest)
    }
}

struct Member<S: Source> {
    roster: Arc<Roster<S>>,
    gives_way: bool,
}

impl<S: Source> Job for Member<S> {
    fn run(&self) -> Option<Delta> {
        loop {
            let (now, until) = (now_ms(), self.roster.give_way_until.load(Relaxed));
            let next = match self.roster.next(now) {
                Ok(_) if self.roster.filling.load(Relaxed) != 0 => Err(now.saturating_add(10)),
                Ok(_) if self.gives_way && now < until => Err(until),
                next => next,
            };
            match next {
                Ok(pool) => pool.serve(),
                Err(i64::MAX) => return None,
                Err(time) => return Some(Delta::from_millis(time.saturating_sub(now))),
            }
        }
    }
}

/// The workers of one device. Dropping it waits for them.
pub struct Crew<S: Source> {
    roster: Arc<Roster<S>>,
    workers: KVec<Pin<KBox<Worker<Member<S>>>>>,
}

impl<S: Source> Crew<S> {
    /// A crew with no pools, which works on `queue`.
    pub fn new(queue: &Arc<WorkQueue>) -> Result<Arc<Self>> {
        let roster = pin_init!(Roster::<S> {
            pools <- new_mutex!(KVVec::new()),
            turn: Atomic::new(0),
            filling: Atomic::new(0),
            give_way_until: Atomic::new(0),
        });
        let (roster, mut workers) = (Arc::pin_init(roster, GFP_KERNEL)?, KVec::new());
        for index in 0..WORKERS {
            let (roster, gives_way) = (roster.clone(), index != 0);
            let worker = Worker::new(queue, static_lock_class!(), Member { roster, gives_way })?;
            workers.push(worker, GFP_KERNEL)?;
        }
        Ok(Arc::new(Self { roster, workers }, GFP_KERNEL)?)
    }

    /// Slows growth down for a moment, because a queue is being set up or taken down.
    pub fn give_way(&self) {
        let until = now_ms().saturating_add(GIVE_WAY_MS);
        self.roster.give_way_until.store(until, Relaxed);
    }

    pub(crate) fn wake(&self) {
        self.workers.iter().for_each(|worker| worker.kick());
    }

    pub(crate) fn join(&self, pool: Arc<Stock<S>>) -> Result {
        // A recovery needs this lock, and memory reclaim may be waiting for that recovery.
        Ok(without_io(|| {
            self.roster.pools.lock().push(pool, GFP_KERNEL)
        })?)
    }

    pub(crate) fn leave(&self, pool: &Arc<Stock<S>>) {
        self.roster
            .pools
            .lock()
            .retain(|other| !Arc::ptr_eq(other, pool));
    }

    /// Runs `fill` while no worker begins anything.
    pub(crate) fn first<T>(&self, fill: impl FnOnce() -> T) -> T {
        self.roster.filling.add(1, Relaxed);
        let result = fill();
        self.roster.filling.fetch_sub(1, Relaxed);
        result
    }

    /// Destroys one MR that some pool holds above its reserve. Returns whether there was one.
    pub(crate) fn reclaim(&self) -> bool {
        for _ in 0..RECLAIM_TRIES.0 {
            let mut is_worth_waiting = false;
            let found = self.roster.pools.lock().iter().find_map(|pool| {
                let (mr, _) = pool.update(|state| {
                    is_worth_waiting |= state.ledger.has_surplus();
                    state.ledger.spare().then(|| state.mrs.pop())
                });
                Some((pool.clone(), mr?))
            });
            match found {
                Some((pool, mr)) => return pool.shed(mr),
                None if is_worth_waiting => fsleep(RECLAIM_TRIES.1),
                None => break,
            }
        }
        false
    }
}
