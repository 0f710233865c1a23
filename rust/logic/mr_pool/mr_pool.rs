// SPDX-License-Identifier: GPL-2.0

//! Pools of memory regions (MRs) that start small and grow with the load.
//!
//! Making or destroying an MR sleeps, so the I/O path only calls [`Pool::take`] and [`Pool::give`].
//! From those calls a pool's [`Sizing`] works out how many MRs the pool should hold, and the
//! [`Workers`] of its device make or destroy MRs until it does. A pool's *reserve* is the fewest
//! MRs that it holds once it is in use, and any others are its *surplus*. When a pool is dropped,
//! its surplus goes to the module's [`Disposal`]. The crate knows neither the host nor the target:
//! each implements [`Source`] to make its MRs.
//!
//! # Files
//!
//! - `pool` has [`Pool`], which a queue owns and calls.
//! - `inner` has the state that a pool shares with the workers, and the trait [`Source`].
//! - `sizing` decides when to make or destroy an MR. It alone builds in user space, for the tests.
//! - `workers` has the [`Workers`] of a device, which carry those decisions out.
//! - `disposal` has the [`Disposal`], which destroys the surplus of dropped pools.
//!
//! # Locks
//!
//! `PoolList::pools`, the mutex of a device's list of pools, nests outside `Inner::state`, a pool's
//! spinlock. `Backlog::mrs`, the disposal's mutex, is taken alone. None of the three is held while
//! an MR is made or destroyed.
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

// Kbuild adds `no_std` itself, and a second `no_std` causes a warning.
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
