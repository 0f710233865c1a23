// SPDX-License-Identifier: GPL-2.0

//! The bindings that bindgen makes from `bindings.h`, together with those of the `verbs` crate.

pub use verbs::bindings::*;

include!(env!("RUST_BINDINGS"));
