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
    /// The pool has one more MR.
    Grew,
    /// The pool has one MR fewer.
    Shrank,
    /// The device did not make an MR.
    Refused(Error),
}

/// Makes the MRs of one pool, and hears what happens to the pool.
///
/// The source is dropped once its pool has been dropped and no worker is serving that pool. MRs
/// that went to the [`crate::Disposal`] may outlast the source.
pub trait Source: Send + Sync + 'static {
    /// The type of the MRs. Dropping an MR destroys it.
    type Mr: Send + Unpin + 'static;

    /// Makes one MR. It may sleep.
    fn create(&self) -> Result<Self::Mr>;

    /// Whether `error`, from [`Source::create`], means that the device has run out of something,
    /// and not that the device has failed.
    fn is_shortage(&self, error: Error) -> bool;

    /// Whether `mr` is on the device on which this source makes MRs.
    fn shares_device_with(&self, mr: &Self::Mr) -> bool;

    /// Whether a request waits when the pool is empty. Such pools grow before any other does.
    fn is_essential(&self) -> bool;

    /// Whether the pool's free MRs may outlast it for some seconds in the [`crate::Disposal`]. That
    /// is allowed only if no peer can use them.
    fn may_linger(&self) -> bool;

    /// Called after each `event`, with the `total` of MRs that the pool then has.
    fn report(&self, event: Event, total: usize);
}

/// What a pool's spinlock protects.
pub(crate) struct State<M> {
    pub(crate) sizing: Sizing,
    /// The MRs that the pool holds: first the dirty ones, and then the free ones. The vector has
    /// capacity for [`Limits::depth`] MRs, so that giving one back never allocates. Once the pool
    /// has been dropped, the vector has no capacity.
    pub(crate) mrs: KVVec<M>,
    /// How many MRs at the start of `mrs` may still have a valid key. `sizing` counts them as lent.
    pub(crate) dirty: usize,
}

/// The part of a [`crate::Pool`] that the workers refer to. It outlasts the pool while a worker is
/// making or destroying one of its MRs.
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

    /// Calls `change` with the state locked, and brings `due` up to date. Returns the result of
    /// `change`, and whether `due` has become earlier, so that the workers need waking.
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

    /// Adds the MR in `made`, which [`Sizing`] counts as being made, or records that the device
    /// refused it. Reports either event to the source, and returns any error in `made`.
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
        // `Ok(Some(_))` is an MR for which the pool has no room, because it is full or has been
        // dropped. Destroying an MR sleeps, so that is left to `map(drop)`, outside the spinlock.
        match &outcome {
            Ok(None) => self.source.report(Event::Grew, self.total()),
            Ok(Some(_)) => {}
            Err(error) => self.source.report(Event::Refused(*error), self.total()),
        }
        outcome.map(drop)
    }

    /// Destroys `mr`, which [`Sizing`] has stopped counting, and reports that to the source.
    /// Returns whether there was an MR.
    pub(crate) fn destroy_surplus(&self, mr: Option<S::Mr>) -> bool {
        let is_destroyed = mr.map(drop).is_some();
        if is_destroyed {
            self.source.report(Event::Shrank, self.total());
        }
        is_destroyed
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
        self.destroy_surplus(surplus);
        match step {
            Some(Step::Make) => self.add(self.source.create()),
            _ => Ok(()),
        }
    }
}
