// SPDX-License-Identifier: GPL-2.0

//! Repeatable property tests, for the crates that are tested on the host.
//!
//! `SEED` picks another run of cases, and `PROPTEST_CASES` their number.

use proptest::{
    prelude::*,
    test_runner::{Config, RngAlgorithm, TestRng, TestRunner},
};
use std::fmt::Debug;

pub fn rng(seed: u64) -> TestRng {
    TestRng::from_seed(RngAlgorithm::ChaCha, &seed.to_le_bytes().repeat(4))
}

/// Runs `test` on a seeded series of values, and shrinks one that fails.
pub fn check<T: Debug>(values: impl Strategy<Value = T>, test: impl Fn(T)) {
    let seed = std::env::var("SEED").map_or(1, |text| text.parse().expect("SEED is a number"));
    let config = Config {
        failure_persistence: None,
        ..Config::default()
    };
    let result = TestRunner::new_with_rng(config, rng(seed)).run(&values, |value| {
        test(value);
        Ok(())
    });
    result.unwrap_or_else(|error| panic!("with SEED={seed}: {error}"));
}
