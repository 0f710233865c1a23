// SPDX-License-Identifier: GPL-2.0

//! The decisions of the NVMe/RDMA target, with no kernel in them.
//!
//! 1. A controller's [`seat::Seat`] says whether its host gets all the PI that we can give, or only
//!    what the stock target would. Our host changes that with a greeting.
//! 2. [`offer::Offer`] is the format in which such a controller sees a namespace.
//! 3. [`blocks::Blocks`] checks a read or a write against the offer, and completes the checks that
//!    the command asks for.
//! 4. [`course::Course`] chooses the bios that take the blocks to the backing, so that dm and md
//!    get tuples only where that is both needed and safe.
//!
//! The crate needs only `core`, and neither allocates nor panics.

// Kbuild adds this attribute itself, and a second one is a warning.
#![cfg_attr(not(target_os = "none"), no_std)]
#![forbid(unsafe_code)]

pub mod blocks;
pub mod course;
pub mod offer;
pub mod seat;
