// SPDX-License-Identifier: GPL-2.0

//! Copies blocks and computes their guards in one pass, with the CPU's carry-less multiplication.
//!
//! [`Variant::copy`] loads each byte once, stores that value, and adds the same value to the CRC.
//! So a guard is always that of the bytes which were stored, even if a program changes the source
//! meanwhile. A [`Cursor`] stands for either side's memory, which may be in pieces of any size.
//!
//! - `keys` has the arithmetic, and derives its constants from the two polynomials.
//! - `x86` and `arm64` have the few instructions that Rust cannot express in the kernel.
//! - `fused` takes a block through those instructions, and `plain` does without them.
//! - `in_kernel` and `in_user` give the rest of the crate the same names in both places, so that
//!   `cargo test` and `make bench` run the code that the modules run.
//!
//! # Examples
//!
//! ```ignore
//! // Eight blocks go to a wire that has room for a tuple after each.
//! let (mut from, mut to) = (Blocks::new(memory, 0), Blocks::new(wire, 8));
//! let mut guards = [0; 8];
//! Variant::best().copy(Guard::Crc16, 512, &mut from, Some(&mut to), &mut guards)?;
//! ```

// Kbuild adds `no_std` itself. In user space the crate needs `std` to ask for the CPU's features.

#[cfg(target_arch = "aarch64")]
mod arm64;
mod cursor;
mod fused;
#[cfg(target_os = "none")]
mod in_kernel;
#[cfg(not(target_os = "none"))]
mod in_user;
mod keys;
mod plain;
mod variant;
#[cfg(target_arch = "x86_64")]
mod x86;

#[cfg(target_os = "none")]
use in_kernel as platform;
#[cfg(not(target_os = "none"))]
use in_user as platform;

pub use cursor::{
    Blocks,
    Cursor,
    TooShort, //
};
pub use plain::Guard;
pub use variant::Variant;
