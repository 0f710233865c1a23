// SPDX-License-Identifier: GPL-2.0

//! KUnit suites for Soft-RoCE's offload. They use integrity MRs as any consumer would: through the
//! verbs, over two connected QPs. The QPs are on the Soft-RoCE link of the interface `lab0`, or
//! else on a link that the suites add to the loopback interface.
//!
//! # Normal operation
//!
//! Each case calls `Rig::new`, which connects the QPs and allocates an arena of memory. The case
//! takes buffers with `Rig::span`, and an MR with `Rig::integrity_mr`. It maps the buffers with
//! `IntegrityMr::map`, posts work requests with `Endpoint::post`, and polls for their completions
//! with `Endpoint::wait`. `Rig::holds` and `IntegrityMr::check_status` then show what happened.
//!
//! # Recovery
//!
//! A work request that fails puts its QP in the error state, so each such attempt gets a new rig.
//! `Endpoint::wait` gives up after 30 seconds. Dropping an `IntegrityMr` leaks the MR if that wait
//! fails, because a queued registration may still point to the MR. Dropping a `Rig` destroys the
//! QPs before the arena is freed. A rig is used by one thread, so the module has no locks of its
//! own.
//!
//! # Files
//!
//! - `contract.rs`: the suite for what the verbs promise and refuse.
//! - `patterns.rs`: the suite that keeps many transfers in flight, in each direction.
//! - `blocks.rs`: test data and the tuples that it should get.
//! - `ffi/rig.rs`: the pair of QPs, the arena and the integrity MRs.
//! - `ffi/endpoint.rs`: one QP with its CQ, and the work requests.
//! - `ffi/stale_key.rs`: a suite that `tests/stress/stale-keys.sh` drives.
//! - `ffi/raw.rs`, `ffi/zero_init.rs` and `helpers.c`: the C types and functions.

#![allow(clippy::arithmetic_side_effects, clippy::indexing_slicing)]

mod blocks;
mod contract;
mod ffi;
mod patterns;

use kernel::prelude::*;
use kernel_ext::{
    module_param,
    param::Uint, //
};

module! {
    type: RxePiTest,
    name: "rxe_pi_test",
    description: "KUnit suites for Soft-RoCE's integrity handover",
    license: "GPL",
}

static BATCHES: Uint = Uint::new(2, 1..=100);
module_param!(
    BATCHES,
    "batches",
    "uint",
    0o644,
    "Batches of each handover pattern in one run (default: 2)"
);

static SEED: Uint = Uint::new(0, 0..=u32::MAX);
module_param!(
    SEED,
    "seed",
    "uint",
    0o644,
    "Picks the data and tags of the first batch (default: 0)"
);

struct RxePiTest;

impl kernel::Module for RxePiTest {
    fn init(_module: &'static ThisModule) -> Result<Self> {
        Ok(Self)
    }
}
