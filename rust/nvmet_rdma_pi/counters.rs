// SPDX-License-Identifier: GPL-2.0

//! What an operator sees of the target: the files of `nvmet_rdma_pi/` in debugfs, and log lines.

use kernel::{
    debugfs::Scope,
    prelude::*,
    sync::{
        atomic::{
            Atomic,
            Relaxed, //
        },
        Arc, //
    }, //
};
use kernel_ext::log::RateLimit;
use pi_engine::Damage;
use verbs::mr::MrKind;

/// The counts of all queues, since the module was loaded.
pub(crate) struct Counters {
    pub(crate) software_requests: Atomic<u64>,
    pub(crate) waits: Atomic<u64>,
    alloc_failures: Atomic<u64>,
    limit: RateLimit,
}

impl Counters {
    pub(crate) fn new() -> Self {
        Self {
            software_requests: Atomic::new(0),
            waits: Atomic::new(0),
            alloc_failures: Atomic::new(0),
            limit: RateLimit::new(),
        }
    }

    pub(crate) fn publish(this: Arc<Self>) -> Result<Pin<KBox<Scope<Arc<Self>>>>> {
        let files = Scope::dir(this, c"nvmet_rdma_pi", |this: &Arc<Self>, dir| {
            dir.read_only_file(c"software_requests", &this.software_requests);
            dir.read_only_file(c"waits", &this.waits);
            dir.read_only_file(c"alloc_failures", &this.alloc_failures);
        });
        KBox::pin_init(files, GFP_KERNEL)
    }

    /// Counts an MR that the device did not make. Only the first is logged.
    pub(crate) fn refused(&self, kind: MrKind, error: Error) {
        if self.alloc_failures.fetch_add(1, Relaxed) == 0 {
            pr_warn!(
                "the device did not make an MR ({}): {:?}\n",
                kind.name(),
                error
            );
        }
    }

    /// Logs what software found in a command that starts at block `first` of namespace `nsid`.
    pub(crate) fn damaged(&self, nsid: u32, first: u64, Damage { block, mismatch }: Damage) {
        if self.limit.allows() {
            pr_err!(
                "damaged data: nsid={} block={} check={} expected={:#x} actual={:#x}\n",
                nsid,
                first.saturating_add(block as u64),
                mismatch.field.name(),
                mismatch.expected,
                mismatch.actual
            );
        }
    }
}
