// SPDX-License-Identifier: GPL-2.0

//! The workers of one device, which serve all of its pools in turn.
//!
//! Growing a pool takes firmware commands, and so do connects and recoveries, which matter more. So
//! the workers stop while [`crate::Pool::fill`] makes a reserve, and all but one *give way*, that
//! is pause, while queues are coming or going. Pools that requests wait for grow first. The
//! [`Disposal`] in turn gives way both to queues and to these workers.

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
/// How many times [`Workers::make_room`] looks for an MR to destroy, while those above the reserves
/// are all lent or still being made.
const MAKE_ROOM_TRIES: usize = 500;
/// How long [`Workers::make_room`] sleeps between two tries.
const MAKE_ROOM_PAUSE: Delta = Delta::from_millis(2);

/// The pools of one device, and the state that its workers share.
#[pin_data]
struct PoolList<S: Source> {
    #[pin]
    pools: Mutex<KVVec<Arc<Inner<S>>>>,
    /// The index in `pools` at which the next search starts, so that each pool gets its turn.
    turn: Atomic<usize>,
    /// The number of [`crate::Pool::fill`] calls that are running. The workers pause while there
    /// are any.
    filling: Atomic<usize>,
    /// The time, by `now_ms`, until which all workers but the first pause.
    give_way_until: Atomic<i64>,
    disposal: Arc<Disposal<S::Mr>>,
}

impl<S: Source> PoolList<S> {
    /// Returns the next pool that is due at `now`, with essential pools first. If none is due, the
    /// error is the time at which one will be, or `i64::MAX` for never.
    fn next_due(&self, now: i64) -> Result<Arc<Inner<S>>, i64> {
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

/// The job of one worker, which serves pools until none is due.
struct PoolJob<S: Source> {
    list: Arc<PoolList<S>>,
    /// Whether the worker pauses until `give_way_until`. All but the first worker do.
    gives_way: bool,
}

impl<S: Source> Job for PoolJob<S> {
    fn run(&self) -> Option<Delta> {
        loop {
            let (now, until) = (now_ms(), self.list.give_way_until.load(Relaxed));
            let next = match self.list.next_due(now) {
                Ok(_) if self.list.filling.load(Relaxed) != 0 => Err(now.saturating_add(10)),
                Ok(_) if self.gives_way && now < until => Err(until),
                next => next,
            };
            match next {
                Ok(pool) => {
                    self.list.disposal.give_way();
                    if pool.serve().is_err() {
                        self.list.disposal.stop_giving_way();
                    }
                }
                Err(i64::MAX) => return None,
                Err(time) => return Some(Delta::from_millis(time.saturating_sub(now))),
            }
        }
    }
}

/// The workers of one device. Dropping them waits for any that is running.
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

    /// Pauses the disposal and all workers but one for a moment, to leave the firmware to a queue
    /// that is being set up or taken down.
    pub fn give_way(&self) {
        let until = now_ms().saturating_add(GIVE_WAY_MS);
        self.list.give_way_until.store(until, Relaxed);
        self.list.disposal.give_way();
    }

    pub(crate) fn disposal(&self) -> &Disposal<S::Mr> {
        &self.list.disposal
    }

    /// Has every worker look for a pool that is due. It may be called in any context.
    pub(crate) fn wake(&self) {
        self.jobs.iter().for_each(|worker| worker.kick());
    }

    /// Adds `pool` to those that the workers serve. It sleeps.
    pub(crate) fn add_pool(&self, pool: Arc<Inner<S>>) -> Result {
        // A controller's recovery needs the mutex `pools`, and memory reclaim may be waiting for
        // I/O that needs the recovery. So the allocation under that mutex must not wait for I/O.
        Ok(without_io(|| {
            self.list.pools.lock().push(pool, GFP_KERNEL)
        })?)
    }

    /// Removes `pool` from those that the workers serve. It sleeps, but does not wait for a worker
    /// that is serving the pool.
    pub(crate) fn remove_pool(&self, pool: &Arc<Inner<S>>) {
        self.list
            .pools
            .lock()
            .retain(|other| !Arc::ptr_eq(other, pool));
    }

    /// Runs `fill`, and meanwhile keeps the workers from beginning to make or destroy an MR.
    pub(crate) fn with_workers_paused<T>(&self, fill: impl FnOnce() -> T) -> T {
        self.list.filling.add(1, Relaxed);
        let result = fill();
        self.list.filling.fetch_sub(1, Relaxed);
        result
    }

    /// Makes room for one MR on the device of `source`, by destroying an MR that the disposal holds
    /// for that device, or a free MR of some pool's surplus. If there is neither, but one may yet
    /// appear, it sleeps and looks again.
    ///
    /// Returns whether the device may have room, so that [`Source::create`] is worth another try.
    pub(crate) fn make_room(&self, source: &S) -> bool {
        let left_behind = self.disposal().count();
        for tries in 0..MAKE_ROOM_TRIES {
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
                    state.sizing.give_up_surplus().then(|| state.mrs.pop())
                });
                Some((pool.clone(), mr?))
            });
            match found {
                Some((pool, mr)) => return pool.destroy_surplus(mr),
                // The disposal has shrunk during this call, so its own worker may have destroyed
                // the last MR that it held for this device.
                None if self.disposal().count() < left_behind => return true,
                None if is_worth_waiting => fsleep(MAKE_ROOM_PAUSE),
                // No surplus is left to wait for. If an earlier try saw one, someone else has
                // destroyed it since, and the device may have room.
                None => return tries != 0,
            }
        }
        false
    }
}
