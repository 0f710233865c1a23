// SPDX-License-Identifier: GPL-2.0

//! The decisions of the NVMe/RDMA host, with no kernel in them.
//!
//! `nvme_rdma_pi` gives this crate a [`Path`] for each controller, and does what it is told. The
//! tests give it a model of the NVMe core instead, and run the same code.
//!
//! # A request
//!
//! 1. [`transit::begin`] lets the request go, holds it, or sends it to another path.
//!    [`route::choose`] builds its command from the path's [`Record`] of the namespace.
//! 2. The driver carries it by offload or by software, and notes what it has
//!    [`attempt::Observed`].
//! 3. [`transit::conclude`] has [`attempt::judge`] give a verdict, and tells the path what that has
//!    taught. A retry starts again at step 1, with an [`attempt::Attempt`] that says why.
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
//! [`health::Conduct`] notes the damage. After a second one, the request waits while the other
//! paths read the same block. If one of them can, the first path is suspended.
//!
//! The crate needs only `core`, and neither allocates nor panics. Times are in milliseconds.

// Kbuild adds this attribute itself, and a second one is a warning.
#![cfg_attr(not(target_os = "none"), no_std)]
#![forbid(unsafe_code)]

pub mod attempt;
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
    Controller,
    Namespace,
    NoMemory,
    Path,
    Probe,
    State, //
};
pub use record::{
    Change,
    Knowledge,
    Record,
    Standing,
    Target, //
};
