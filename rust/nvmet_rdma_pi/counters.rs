// SPDX-License-Identifier: GPL-2.0

//! What the target has counted, with its log lines and its files in debugfs.

use crate::{
    hosts::Link,
    queue::TARGET, //
};
use kernel::{
    debugfs::Scope,
    fmt::{
        self,
        Write, //
    },
    prelude::*,
    sync::{
        atomic::{
            Atomic,
            Relaxed, //
        },
        Arc, //
    }, //
};
use kernel_ext::{
    compat::{
        new_spinlock_irq,
        SpinLockIrq, //
    },
    log::RateLimit,
    task::now_ms, //
};
use t10pi::{
    Field,
    Mismatch, //
};
use verbs::mr::MrKind;

/// What is known of a check that failed.
#[derive(Clone, Copy)]
pub(crate) enum Evidence {
    /// The target has compared these values.
    Mismatch(Mismatch<u64>),
    /// The drive or the block layer has refused so many blocks, and does not say why. That counts
    /// as a wrong guard.
    Refusal(usize),
}

impl Evidence {
    fn field(self) -> Field {
        match self {
            Self::Mismatch(mismatch) => mismatch.field,
            Self::Refusal(_) => Field::Guard,
        }
    }
}

/// A command that failed a check.
#[derive(Clone)]
pub(crate) struct Finding {
    pub(crate) link: Arc<Link>,
    pub(crate) nsid: u32,
    pub(crate) block: u64,
    pub(crate) evidence: Evidence,
    pub(crate) is_write: bool,
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_fmt(fmt!(
            "nsid={} block={} check={} ",
            self.nsid,
            self.block,
            self.evidence.field().name()
        ))?;
        match self.evidence {
            Evidence::Mismatch(Mismatch {
                expected, actual, ..
            }) => write!(f, "expected={expected:#x} actual={actual:#x}"),
            Evidence::Refusal(blocks) => write!(f, "blocks={blocks}"),
        }?;
        let command = if self.is_write { "write" } else { "read" };
        f.write_fmt(fmt!(" command={} {}", command, *self.link.host))
    }
}

/// The counts of all queues, since the module was loaded.
#[pin_data]
pub(crate) struct Counters {
    pub(crate) software_requests: Atomic<u64>,
    pub(crate) waits: Atomic<u64>,
    alloc_failures: Atomic<u64>,
    pub(crate) guard_errors: Atomic<u64>,
    pub(crate) reftag_errors: Atomic<u64>,
    pub(crate) apptag_errors: Atomic<u64>,
    limit: RateLimit,
    /// The last finding, with its time.
    #[pin]
    last: SpinLockIrq<Option<(Finding, i64)>>,
}

impl Counters {
    pub(crate) fn new() -> impl PinInit<Self> {
        pin_init!(Self {
            software_requests: Atomic::new(0),
            waits: Atomic::new(0),
            alloc_failures: Atomic::new(0),
            guard_errors: Atomic::new(0),
            reftag_errors: Atomic::new(0),
            apptag_errors: Atomic::new(0),
            limit: RateLimit::new(),
            last <- new_spinlock_irq!(None),
        })
    }

    pub(crate) fn publish(this: Arc<Self>) -> Result<Pin<KBox<Scope<Arc<Self>>>>> {
        let files = Scope::dir(this, c"nvmet_rdma_pi", |this: &Arc<Self>, dir| {
            dir.read_only_file(c"software_requests", &this.software_requests);
            dir.read_only_file(c"waits", &this.waits);
            dir.read_only_file(c"alloc_failures", &this.alloc_failures);
            dir.read_callback_file(c"hosts", this, &|_, out| {
                TARGET
                    .get()
                    .map_or(Ok(()), |target| target.hosts.show_links(out))
            });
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

    pub(crate) fn damaged(&self, finding: Finding) {
        let counter = match finding.evidence.field() {
            Field::Guard => &self.guard_errors,
            Field::RefTag => &self.reftag_errors,
            Field::AppTag => &self.apptag_errors,
        };
        counter.add(1, Relaxed);
        if self.limit.allows() {
            pr_err!("damaged data: {}\n", finding);
        }
        let now = now_ms();
        *self.last.lock() = Some((finding, now));
    }

    pub(crate) fn show_last(&self, out: &mut dyn Write) -> fmt::Result {
        let Some((finding, time)) = self.last.lock().clone() else {
            return Ok(());
        };
        let age_ms = now_ms().saturating_sub(time);
        out.write_fmt(fmt!(
            "{} age_ms={} age_s={}",
            finding,
            age_ms,
            age_ms / 1000
        ))
    }
}
