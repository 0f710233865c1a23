// SPDX-License-Identifier: GPL-2.0

//! Pools of memory regions (MRs) that start small and grow with the load.
//!
//! Making or destroying an MR sleeps, so the I/O path only takes MRs and gives them back. From
//! that a pool's [`Sizing`] works out how many it should hold, and the [`Workers`] of its
//! device bring it there. What a pool holds above its reserve when it is dropped goes to the
//! module's [`Disposal`]. The crate knows neither the host nor the target.
//!
//! # Locks
//!
//! A device's list of pools, a mutex, nests outside a pool's spinlock. The disposal's mutex is
//! taken alone. None of them is held while an MR is made or destroyed.
//!
//! # Examples
//!
//! ```ignore
//! let workers = Workers::new(&work_queue, &Disposal::new(&work_queue)?)?;
//! let pool = Pool::new(&workers, source, Limits { depth: 128, reserve: 2, idle_ms: 0 })?;
//! pool.fill()?;
//! if let Some(mr) = pool.take() {
//!     pool.give(mr);
//! }
//! ```

// Kbuild adds this attribute itself, and a second one is a warning.
#![cfg_attr(not(target_os = "none"), no_std)]
#![forbid(unsafe_code)]

#[cfg(target_os = "none")]
mod disposal;
#[cfg(target_os = "none")]
mod inner;
#[cfg(target_os = "none")]
mod pool;
mod sizing;
#[cfg(target_os = "none")]
mod workers;

pub use sizing::{
    Limits,
    Sizing,
    Step, //
};
#[cfg(target_os = "none")]
pub use {
    disposal::Disposal,
    inner::{
        Event,
        Source, //
    }, //
    pool::Pool,
    workers::Workers,
};
