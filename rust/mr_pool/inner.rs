// SPDX-License-Identifier: GPL-2.0

//! The MRs of one pool: the part that its owner and the device's workers share.

use crate::sizing::{
    Limits,
    Sizing,
    Step, //
};
use kernel::{
    prelude::*,
    sync::atomic::{
        Atomic,
        Relaxed, //
    }, //
};
use kernel_ext::{
    compat::{
        new_spinlock_irq,
        SpinLockIrq, //
    },
    task::now_ms, //
};

/// Something that happened to a pool.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event {
    /// It has one more MR.
    Grew,
    /// It has one less.
    Shrank,
    /// The device did not make an MR.
    Refused(Error),
}

/// Where a pool's MRs come from. It is dropped when the last of them is gone.
pub trait Source: Send + Sync + 'static {
    /// An MR. Dropping it destroys it.
    type Mr: Send + Unpin + 'static;

    /// Makes one.
    fn create(&self) -> Result<Self::Mr>;

    /// Whether a device that gives this error has run out of something, and has not failed.
    fn is_shortage(&self, error: Error) -> bool;

    /// Whether `mr` is of the device that this makes MRs on.
    fn shares_device_with(&self, mr: &Self::Mr) -> bool;

    /// Whether a request waits when the pool is empty. Such pools grow before any other does.
    fn is_essential(&self) -> bool;

    /// Whether free MRs may outlast the pool for some seconds. No peer must be able to use one.
    fn may_linger(&self) -> bool;

    /// Hears of an event that left the pool with `total` MRs.
    fn report(&self, event: Event, total: usize);
}

pub(crate) struct State<M> {
    pub(crate) sizing: Sizing,
    /// It has room for the depth, so that giving an MR back never allocates. The first `dirty` may
    /// still be registered, and count as lent. A closed pool has no room.
    pub(crate) mrs: KVVec<M>,
    pub(crate) dirty: usize,
}

#[pin_data]
pub(crate) struct Inner<S: Source> {
    #[pin]
    state: SpinLockIrq<State<S::Mr>>,
    /// A copy of [`Sizing::due`], so that workers can look at many pools without locking them.
    pub(crate) due: Atomic<i64>,
    pub(crate) source: S,
}

impl<S: Source> Inner<S> {
    pub(crate) fn new(source: S, limits: Limits) -> impl PinInit<Self, Error> {
        try_pin_init!(Self {
            state <- new_spinlock_irq!(State {
                sizing: Sizing::new(limits),
                mrs: KVVec::with_capacity(limits.depth, GFP_KERNEL)?,
                dirty: 0,
            }),
            due: Atomic::new(i64::MAX),
            source,
        })
    }

    /// Changes the state under its lock. Also returns whether workers are now needed sooner.
    pub(crate) fn update<T>(&self, change: impl FnOnce(&mut State<S::Mr>) -> T) -> (T, bool) {
        let mut state = self.state.lock();
        let result = change(&mut state);
        let (before, after) = (self.due.load(Relaxed), state.sizing.due());
        if after != before {
            self.due.store(after, Relaxed);
        }
        (result, after < before)
    }

    pub(crate) fn total(&self) -> usize {
        self.state.lock().sizing.total()
    }

    /// Adds an MR that [`Sizing`] counts as begun, or notes that there will be none.
    pub(crate) fn add(&self, made: Result<S::Mr>) -> Result {
        let now = now_ms();
        let (outcome, _) = self.update(|state| match made {
            Ok(mr) if state.sizing.made(now) => {
                Ok(state.mrs.push_within_capacity(mr).err().map(|e| e.0))
            }
            Ok(mr) => Ok(Some(mr)),
            Err(error) => {
                state.sizing.refused(now);
                Err(error)
            }
        });
        // An MR for which there is no room is destroyed here, outside the lock.
        match &outcome {
            Ok(None) => self.source.report(Event::Grew, self.total()),
            Ok(Some(_)) => {}
            Err(error) => self.source.report(Event::Refused(*error), self.total()),
        }
        outcome.map(drop)
    }

    /// Destroys an MR that [`Sizing`] no longer counts, if there is one.
    pub(crate) fn shed(&self, mr: Option<S::Mr>) -> bool {
        let is_shed = mr.map(drop).is_some();
        if is_shed {
            self.source.report(Event::Shrank, self.total());
        }
        is_shed
    }

    /// Makes or destroys one MR, if either is due. After a failure the pool is due again later.
    pub(crate) fn serve(&self) -> Result {
        let ((step, surplus), _) = self.update(|state| {
            let step = state.sizing.step(now_ms());
            (
                step,
                (step == Some(Step::Destroy))
                    .then(|| state.mrs.pop())
                    .flatten(),
            )
        });
        self.shed(surplus);
        match step {
            Some(Step::Make) => self.add(self.source.create()),
            _ => Ok(()),
        }
    }
}
