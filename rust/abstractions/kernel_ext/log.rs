// SPDX-License-Identifier: GPL-2.0

//! Logging on behalf of a module, and at a limited rate.
//!
//! # Examples
//!
//! ```
//! let limit = RateLimit::new();
//! if limit.allows() {
//!     log::error(c"my_module", fmt!("queue {} has stalled\n", 3));
//! }
//! ```

use crate::task::now_ms;
use kernel::{
    fmt,
    prelude::*,
    print::{
        call_printk,
        format_strings, //
    },
    sync::atomic::{
        Atomic,
        Relaxed, //
    }, //
};

/// Logs `message` as `pr_err!` would in `module`. It may be called in any context.
pub fn error(module: &CStr, message: fmt::Arguments<'_>) {
    // SAFETY: The format is one of `format_strings`, and the module's name ends in a NUL, as
    // `call_printk` requires.
    unsafe { call_printk(&format_strings::ERR, module.to_bytes_with_nul(), message) };
}

/// Allows ten messages in five seconds, as the kernel's default does.
pub struct RateLimit {
    period_end: Atomic<i64>,
    count: Atomic<u32>,
}

impl RateLimit {
    /// A limit that has allowed nothing yet.
    pub const fn new() -> Self {
        Self {
            period_end: Atomic::new(0),
            count: Atomic::new(0),
        }
    }

    /// Counts a message, and says whether to log it. It may be called in any context.
    pub fn allows(&self) -> bool {
        let now = now_ms();
        if now >= self.period_end.load(Relaxed) {
            self.period_end.store(now.saturating_add(5000), Relaxed);
            self.count.store(0, Relaxed);
        }
        self.count.fetch_add(1, Relaxed) < 10
    }
}

impl Default for RateLimit {
    fn default() -> Self {
        Self::new()
    }
}
