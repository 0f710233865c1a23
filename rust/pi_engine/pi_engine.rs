// SPDX-License-Identifier: GPL-2.0

//! Protection information (PI) in software, for requests that no integrity MR serves.
//!
//! On a fabric each block is followed by its tuple, while in memory the tuples are usually apart
//! or absent. An integrity MR converts between the two as the bytes pass. This crate does the same
//! with the CPU, through *bounce pages* that hold the wire's form, and which a plain MR can map.
//!
//! It knows neither the host nor the target. The conversion needs only `core`, and is tested and
//! timed outside the kernel too.
//!
//! # Examples
//!
//! ```ignore
//! let layout = command.layout(format);
//! let mut bounce = cache.take(&reserve, layout.wire_len())?;
//! let memory = Memory { data, tuples: Tuples::Absent };
//! bounce.converter(layout).gather(layout.blocks, memory)?;
//! ```

// Kbuild adds this attribute itself, and a second one is a warning.
#![cfg_attr(not(target_os = "none"), no_std)]
#![forbid(unsafe_code)]

#[cfg(target_os = "none")]
mod bounce;
mod check;
mod command;
mod convert;
#[cfg(target_os = "none")]
mod in_kernel;
mod in_place;
mod memory;
mod recode;
mod stored;
pub mod vendor;
mod wire;

#[cfg(target_os = "none")]
pub use bounce::{
    Bounce,
    Cache,
    Reserve,
    Store, //
};
pub use check::{
    Damage,
    Findings,
    StockTag,
    MARK, //
};
pub use command::{
    status,
    Command,
    Layout, //
};
pub use convert::Converter;
#[cfg(target_os = "none")]
pub use in_kernel::KernelCrc;
pub use in_place::{
    InPlace,
    Summed, //
};
pub use memory::{
    Bytes,
    Memory,
    TooShort,
    Tuples, //
};
pub use recode::Recoding;
pub use stored::{
    Condition,
    Stored, //
};
