// SPDX-License-Identifier: GPL-2.0

//! Turns a signal into a flag, so that an interrupted scrub can still say where it has stopped.

use anyhow::Result;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use tools::system;

static IS_INTERRUPTED: AtomicBool = AtomicBool::new(false);

/// Has SIGINT, SIGTERM and SIGHUP set the flag. Call this before any other thread starts, as
/// [`system::on_signal`] requires.
pub fn catch_signals() -> Result<()> {
    system::on_signal(|_| IS_INTERRUPTED.store(true, Relaxed))
}

pub fn is_interrupted() -> bool {
    IS_INTERRUPTED.load(Relaxed)
}
