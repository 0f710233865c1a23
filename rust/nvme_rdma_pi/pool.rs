// SPDX-License-Identifier: GPL-2.0

//! A pool of MRs of one kind.
//!
//! Making or destroying an MR sleeps, so neither happens under the pool's lock.

use kernel::{
    prelude::*,
    sync::{
        new_spinlock_irq,
        SpinLockIrq, //
    }, //
};

/// Where a pool's MRs come from. Dropping an MR destroys it.
pub(crate) trait Source {
    type Mr: Send + Unpin;

    fn create(&self) -> Result<Self::Mr>;
}

#[pin_data]
pub(crate) struct Pool<S: Source> {
    /// It has room for every MR of the pool, so that giving one back never allocates.
    #[pin]
    free: SpinLockIrq<KVec<S::Mr>>,
}

impl<S: Source> Pool<S> {
    /// Makes a pool of `depth` MRs. On failure, those already made are destroyed.
    pub(crate) fn new(source: S, depth: usize) -> Result<Pin<KBox<Self>>> {
        let mut free = KVec::with_capacity(depth, GFP_KERNEL)?;
        for _ in 0..depth {
            free.push_within_capacity(source.create()?)?;
        }
        KBox::pin_init(
            pin_init!(Self {
                free <- new_spinlock_irq!(free),
            }),
            GFP_KERNEL,
        )
    }

    /// Lends an MR, if one is free. Any context.
    pub(crate) fn take(&self) -> Option<S::Mr> {
        self.free.lock().pop()
    }

    /// Takes back an MR that this pool lent. Any context.
    pub(crate) fn give(&self, mr: S::Mr) {
        let overflow = self.free.lock().push_within_capacity(mr);
        // Only a stranger's MR finds no room, and it cannot be destroyed in this context.
        kernel::warn_on!(overflow.is_err());
        core::mem::forget(overflow);
    }
}
