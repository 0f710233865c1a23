// SPDX-License-Identifier: GPL-2.0

//! The decisions of the NVMe/RDMA target about protection information (PI). The module
//! `nvmet_rdma_pi` carries them out. This crate calls no kernel function, so its tests run in user
//! space.
//!
//! The files are listed in the order in which a command meets them:
//!
//! 1. [`grant`]: [`grant::ControllerConfig`] says whether a controller gets all the PI that we can
//!    give, or only what the stock target would. Our host asks for all of it with a greeting.
//! 2. [`offer`]: [`offer::Offer`] is the format in which that controller sees a namespace.
//! 3. [`blocks`]: [`blocks::Blocks`] validates a Read or a Write against the offer, and makes in
//!    software the checks that the command asks for.
//! 4. [`bio_plan`]: [`bio_plan::BioPlan`] chooses the bios that take the blocks to or from the
//!    backing, so that dm and md get tuples only where that is both needed and safe.
//!
//! The *backing* is the block device or file behind a namespace. The *core* is `nvmet.ko`, and the
//! *stock target* is the kernel's own, with an unpatched `nvmet-rdma.ko`.
//!
//! The crate needs only Rust's `core`, and neither allocates nor panics.

// Kbuild adds `no_std` itself, and a second `no_std` would cause a warning.
#![cfg_attr(not(target_os = "none"), no_std)]
#![forbid(unsafe_code)]

pub mod bio_plan;
pub mod blocks;
pub mod grant;
pub mod offer;
