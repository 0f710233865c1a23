// SPDX-License-Identifier: GPL-2.0

//! The decisions of the NVMe/RDMA host about protection information (PI), with no kernel in them.
//!
//! The module `nvme_rdma_pi` implements [`PathOps`] for each controller, and carries out what this
//! crate decides. The tests implement the trait with a model of the NVMe core instead, and run the
//! same code. A *path* is one controller, seen as one of the ways to its subsystem's namespaces.
//! "The core" is the kernel's NVMe core, and "the driver" is nvme-rdma with `nvme_rdma_pi`.
//!
//! This crate holds no kernel object. [`ControllerSnapshot`], [`NamespaceSnapshot`] and
//! [`request::RequestSnapshot`] are copies of the fields that a decision needs.
//!
//! # A request
//!
//! 1. [`transit::begin`] lets the request go, holds it, or sends it to another path.
//!    [`route::choose`] builds its command from the path's [`Record`] of the namespace.
//! 2. The driver transfers the request by offload or by software, and notes the result in an
//!    [`attempt::Observed`].
//! 3. [`transit::conclude`] has [`attempt::judge`] give a verdict, and updates the path's record
//!    and health from that verdict. A retry starts again at step 1, with an [`attempt::Attempt`]
//!    that says why.
//!
//! # A scan
//!
//! 1. [`scan::identified`] takes each reply to Identify Namespace into the [`Record`], and returns
//!    the [`view::View`] that the NVMe core is to be shown.
//! 2. Once the scan has ended, the path's worker calls [`reconcile::run`]. That function compares
//!    what the core has with what it should have, and is the only one that starts a scan.
//!
//! # A path that damages data
//!
//! [`health::HealthMonitor`] notes each damaged transfer. After a second one, the request waits for
//! a *cross-check*, in which the other paths read the same block. If one of them can, the path that
//! damaged the block is suspended.
//!
//! # Files
//!
//! - `path.rs`: the trait [`PathOps`], and the types that cross it.
//! - `policy.rs`: which engine a controller gets, and whether it may connect.
//! - `record.rs`: what one path knows of one namespace.
//! - `request.rs`: what is known of a request before it is sent.
//! - `transit.rs`: the two entry points for a request.
//! - `route.rs`: a request's command, and the plan for its metadata.
//! - `attempt.rs`: the verdict on a request that the target has answered.
//! - `cause.rs`: the reasons for a retry.
//! - `scan.rs`: the entry points for replies to Identify.
//! - `view.rs`: which format the core is shown.
//! - `health.rs`: the state machine that suspends a path.
//! - `reconcile.rs`: the entry point for a path's worker.
//!
//! The crate needs only `core`, and neither allocates nor panics. Times are in milliseconds.

// Kbuild adds this attribute itself, and a second one is a warning.
#![cfg_attr(not(target_os = "none"), no_std)]
#![forbid(unsafe_code)]

pub mod attempt;
mod cause;
pub mod health;
mod path;
pub mod policy;
pub mod reconcile;
mod record;
pub mod request;
pub mod route;
pub mod scan;
pub mod transit;
pub mod view;

pub use path::{
    Action,
    ControllerSnapshot,
    NamespaceSnapshot,
    NoMemory,
    PathOps,
    PathState,
    Probe, //
};
pub use record::{
    Change,
    Knowledge,
    Record,
    Standing,
    Target, //
};
