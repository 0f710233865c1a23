// SPDX-License-Identifier: GPL-2.0

//! Counts failed checks by their field, and keeps the last one for the sysfs file `last_error`.

use kernel::{
    fmt::{
        self,
        Write, //
    },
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
    log::RateLimit,
    task::now_ms, //
};
use t10pi::Field;

/// The NVMe core retries a failed read at once. Within this time the same finding is one event.
const REPEAT_MS: i64 = 5000;

/// What the host or the target knows of one failed check. `last_error` shows its text.
pub trait FailedCheck: Clone + Unpin + fmt::Display {
    /// The field of the tuple that was wrong.
    fn field(&self) -> Field;

    /// Whether this check looks like a retry of `earlier`.
    fn repeats(&self, _earlier: &Self) -> bool {
        false
    }
}

/// The counts of failed checks, and the last such check.
#[pin_data]
pub struct DamageLog<C> {
    guard_errors: Atomic<u64>,
    reftag_errors: Atomic<u64>,
    apptag_errors: Atomic<u64>,
    limit: RateLimit,
    /// The last check that was no repeat, with its time from `now_ms()`.
    #[pin]
    last: SpinLockIrq<Option<(C, i64)>>,
}

impl<C: FailedCheck> DamageLog<C> {
    /// A log in which no check has failed.
    pub fn new() -> impl PinInit<Self> {
        pin_init!(Self {
            guard_errors: Atomic::new(0),
            reftag_errors: Atomic::new(0),
            apptag_errors: Atomic::new(0),
            limit: RateLimit::new(),
            last <- new_spinlock_irq!(None),
        })
    }

    /// The number of checks that have found `field` wrong.
    pub fn errors(&self, field: Field) -> &Atomic<u64> {
        match field {
            Field::Guard => &self.guard_errors,
            Field::RefTag => &self.reftag_errors,
            Field::AppTag => &self.apptag_errors,
        }
    }

    /// Counts `check`, and keeps it unless it repeats a recent one. Returns whether the caller
    /// should print it, which is limited in rate too. Any context.
    #[must_use]
    pub fn record(&self, check: &C) -> bool {
        self.errors(check.field()).add(1, Relaxed);
        let (now, mut last) = (now_ms(), self.last.lock());
        let is_repeat = last.as_ref().is_some_and(|(earlier, time)| {
            check.repeats(earlier) && now.saturating_sub(*time) < REPEAT_MS
        });
        if is_repeat {
            return false;
        }
        *last = Some((check.clone(), now));
        self.limit.allows()
    }

    /// Writes the sysfs file `last_error`, which is empty until a check has failed.
    pub fn show_last(&self, out: &mut dyn Write) -> fmt::Result {
        let Some((check, time)) = self.last.lock().clone() else {
            return Ok(());
        };
        let age_ms = now_ms().saturating_sub(time);
        out.write_fmt(fmt!("{} age_ms={} age_s={}", check, age_ms, age_ms / 1000))
    }
}
