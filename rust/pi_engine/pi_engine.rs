// SPDX-License-Identifier: GPL-2.0

//! Protection information (PI) in software, for requests that no integrity MR serves.
//!
//! On a fabric each block is followed by its tuple, while in memory the tuples are usually apart
//! or absent. An integrity MR converts between the two as the bytes pass. This crate does the same
//! with the CPU, through *bounce pages* that hold the wire's form, and which a plain MR can map.
//!
//! Whatever touches blocks is a use of `walk::walk`: [`Converter`] between memory and the wire,
//! [`Recoding`] between the wire and a drive's format, [`InPlace`] beside an integrity MR, and
//! [`Stored`] on a drive's blocks. The crate knows neither the host nor the target, and is tested
//! and timed outside the kernel too.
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
mod in_place;
#[cfg(target_os = "none")]
mod offload;
mod recode;
mod stored;
pub mod vendor;
mod walk;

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
    admin,
    status,
    Command,
    Layout, //
};
pub use convert::{
    Converter,
    Memory,
    Tuples, //
};
pub use crc_copy::{
    Cursor,
    TooShort, //
};
pub use in_place::InPlace;
pub use recode::Recoding;
pub use stored::{
    Condition,
    Stored, //
};
