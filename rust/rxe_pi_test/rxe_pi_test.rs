// SPDX-License-Identifier: GPL-2.0

//! KUnit suites that use integrity MRs as any consumer would: through the verbs, over two
//! connected QPs of the Soft-RoCE link on the interface `lab0`, or else of one that they add to
//! the loopback interface.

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
