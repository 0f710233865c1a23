// SPDX-License-Identifier: GPL-2.0

//! Copies blocks and computes their guards in one pass, with the CPU's carry-less multiplication.
//!
//! [`Variant::copy`] loads each byte once, stores that value, and adds the same value to the CRC.
//! So a guard is always that of the bytes which were stored, even if a program changes the source
//! meanwhile. A [`Cursor`] stands for either side's memory, which may be in pieces of any size.
//!
//! - `variant` has [`Variant::copy`], the entry point, and chooses instructions for the CPU.
//! - `cursor` has [`Cursor`] and [`Blocks`], which walk through scattered memory.
//! - `keys` has the two polynomials, explains the arithmetic, and derives its constants.
//! - `x86` and `arm64` have the vector instructions, which Rust cannot express in the kernel.
//! - `fused` copies a block and computes its CRC with those instructions.
//! - `plain` copies a block and computes its [`Guard`] without them.
//! - `platform` is `in_kernel` in a module and `in_user` elsewhere. Both define the same names, so
//!   that `cargo test` and `make bench` run the code that the modules run.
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
mod platform;
mod variant;
#[cfg(target_arch = "x86_64")]
mod x86;

pub use cursor::{
    Blocks,
    Cursor,
    TooShort, //
};
pub use plain::Guard;
pub use variant::Variant;
