// SPDX-License-Identifier: GPL-2.0

//! The logic of `make parity`: what a scenario is, how one is drawn and shrunk, and when a run with
//! our drivers is worse than a run with the stock ones. `Documentation/parity.rst` is its manual.

#![forbid(unsafe_code)]

pub mod dice;
pub mod draw;
pub mod judge;
pub mod scenario;
mod script;
pub mod shrink;
