// SPDX-License-Identifier: GPL-2.0

//! The pools of one queue. They can outlast its connection, and serve the next one.
//!
//! All controllers of a device share one protection domain, so a key that is still registered is
//! valid on every queue pair there. A request that is answered has had the key that it sent
//! invalidated, and its MR is clean. One that is cancelled has not: its MR is dirty, and must be
//! destroyed before the teardown returns and before its bounce pages are used again.
//!
//! A clean integrity MR of mlx5 has a second key that is still valid. That driver registers an
//! inner MR for the request's memory, and no verb invalidates it. Its key is never sent, and stays
//! valid until the MR is used again or destroyed, whether the queue is connected or not.

use crate::{
    adapter::{
        MrSource,
        PdRef, //
    },
    path::PAGE,
    status::Status, //
};
use kernel::{
    page::PAGE_SIZE,
    prelude::*,
    sync::Arc, //
};
use kernel_ext::{
    compat::{
        new_spinlock_irq,
        SpinLockIrq, //
    },
    wait::WaitRef, //
};
use mr_pool::{
    Limits,
    Pool, //
};
use pi_engine::{
    Bounce,
    Cache,
    Reserve, //
};
use verbs::mr::{
    Mr,
    MrKind, //
};

/// What the driver asks of a queue. Pools serve a later connection only if that connection asks for
/// the same `Shape`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Shape {
    /// The queue's number, which is 0 for the admin queue.
    pub(crate) qid: u32,
    /// The most requests in flight, and so the most MRs that a pool needs.
    pub(crate) depth: usize,
    /// The pages that an MR must be able to map.
    pub(crate) pages: u32,
    /// Whether the queue's QP can use integrity MRs.
    pub(crate) integrity: bool,
}

/// The MR pools and the idle bounce pages of one NVMe queue.
#[pin_data]
pub(crate) struct Queue {
    pub(crate) shape: Shape,
    pub(crate) plain: Pool<MrSource>,
    pub(crate) integrity: Option<Pool<MrSource>>,
    pub(crate) bounces: Cache,
    /// The bounce pages of dirty MRs, until [`Queue::clean`] has destroyed those MRs. The vector
    /// has room for `shape.depth` entries, so pushing never allocates.
    #[pin]
    held_back: SpinLockIrq<KVec<Bounce>>,
    pub(crate) pd_ref: PdRef,
}

impl Queue {
    /// A queue whose pools are empty.
    pub(crate) fn new(
        pd_ref: &PdRef,
        shape: Shape,
        limits: Limits,
        status: &Arc<Status>,
        wait_ref: &WaitRef,
    ) -> Result<Arc<Self>> {
        // Bounce pages are mapped whole, and one CPU page (`PAGE_SIZE`) can be many MR pages
        // (`PAGE`). So a plain MR must map a whole number of CPU pages.
        let whole = shape.pages.next_multiple_of((PAGE_SIZE / PAGE) as u32);
        let plain_pages = whole.min(pd_ref.pd.device().max_mr_pages());
        let pool = |kind, pages| {
            let source = MrSource {
                pd: pd_ref.pd.clone(),
                kind,
                pages,
                qid: shape.qid,
                status: status.clone(),
                _wait_ref: wait_ref.clone(),
            };
            Pool::new(&pd_ref.adapter.workers, source, limits)
        };
        let queue = try_pin_init!(Self {
            shape,
            plain: pool(MrKind::Plain, plain_pages)?,
            integrity: shape.integrity.then(|| pool(MrKind::Integrity, shape.pages)).transpose()?,
            bounces: Cache::new(&pd_ref.adapter.bounces)?,
            held_back <- new_spinlock_irq!(KVec::with_capacity(shape.depth, GFP_KERNEL)?),
            pd_ref: pd_ref.clone(),
        });
        Arc::pin_init(queue, GFP_KERNEL)
    }

    /// The plain pool, and then the integrity pool if there is one.
    pub(crate) fn pools(&self) -> impl Iterator<Item = &Pool<MrSource>> {
        [Some(&self.plain), self.integrity.as_ref()]
            .into_iter()
            .flatten()
    }

    pub(crate) fn pool(&self, kind: MrKind) -> Option<&Pool<MrSource>> {
        self.pools().find(|pool| pool.source().kind == kind)
    }

    /// Counts a request that must be tried again. Any context.
    pub(crate) fn count_wait(&self) {
        let status = &self.plain.source().status;
        status.count_wait(self.shape.qid, self.plain.total());
    }

    /// Takes back an MR whose key is invalid. Any context.
    pub(crate) fn give(&self, mr: Mr) {
        self.pool(mr.kind()).unwrap_or(&self.plain).give(mr);
    }

    /// Takes back an MR whose key may be valid, with any bounce pages behind it. Any context.
    pub(crate) fn give_dirty(&self, mr: Mr, bounce: Option<Bounce>) {
        self.pool(mr.kind()).unwrap_or(&self.plain).give_dirty(mr);
        if let Some(bounce) = bounce {
            // There is always room. If there were not, the pages would have to leak.
            core::mem::forget(self.held_back.lock().push_within_capacity(bounce));
        }
    }

    /// Destroys the dirty MRs, and then lets their pages go.
    pub(crate) fn clean(&self, reserve: &Reserve) {
        let mut is_safe = true;
        for pool in self.pools() {
            pool.purge(|mr| is_safe &= mr.destroy().is_ok());
        }
        for bounce in core::iter::from_fn(|| self.held_back.lock().pop()) {
            match is_safe {
                true => self.bounces.give(reserve, bounce),
                // An MR could not be destroyed, so its key may still reach these pages, which must
                // leak. If they were the reserve, the next scan makes another.
                false => core::mem::forget(bounce),
            }
        }
    }
}
