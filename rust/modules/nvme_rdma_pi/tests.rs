// SPDX-License-Identifier: GPL-2.0

//! KUnit suites.

#![allow(clippy::arithmetic_side_effects, clippy::indexing_slicing)]
mod bounce;
mod pools;
