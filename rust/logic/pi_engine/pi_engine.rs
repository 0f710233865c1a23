// SPDX-License-Identifier: GPL-2.0

//! Protection information (PI) in software, for requests that no integrity MR serves.
//!
//! On a fabric each block is followed by its tuple, while in memory the tuples are usually apart or
//! absent. An integrity MR converts between the two layouts as the bytes pass. This crate does that
//! conversion with the CPU, through *bounce pages* that hold the wire's form, and which a plain MR
//! can map.
//!
//! All code that touches blocks goes through one loop, `walk::walk`. The crate knows neither the
//! host nor the target, and is tested and timed outside the kernel too.
//!
//! # Files
//!
//! What a command asks for:
//!
//! - `command.rs`: [`Command`], the PI fields of an NVMe read or write.
//! - `layout.rs`: [`Layout`], how the command's blocks lie on the wire.
//! - `status.rs` and `admin.rs`: numbers from the NVMe specification.
//! - `vendor.rs`: the messages by which our host and our target recognise each other.
//!
//! The loop and its users:
//!
//! - `walk.rs`: the loop, which copies blocks, computes guards and asks its caller for each tuple.
//! - `check.rs`: compares tuples, and collects the [`Findings`].
//! - `convert.rs`: [`Converter`], between a request's memory and the wire.
//! - `recode.rs`: [`Recoding`], between the wire and a drive that has another format.
//! - `in_place.rs`: [`InPlace`], for the tuples of blocks that an integrity MR moves.
//! - `stored.rs`: [`Stored`], which examines blocks in a drive's format.
//!
//! In the kernel only:
//!
//! - `bounce.rs`: allocates, caches and limits the bounce pages.
//! - `damage_log.rs`: `DamageLog`, which counts failed checks and keeps the last.
//! - `offload.rs`: turns an integrity MR's error into a [`Damage`].
//!
//! # Examples
//!
//! ```ignore
//! let layout = command.layout(format);
//! let mut bounce = cache.take(&reserve, layout.wire_len())?;
//! let memory = Memory { data, tuples: Tuples::Absent };
//! bounce.converter(layout).gather(layout.blocks, memory)?;
//! ```

// Kbuild passes `no_std` itself, and a second `no_std` would cause a warning.
#![cfg_attr(not(target_os = "none"), no_std)]
#![forbid(unsafe_code)]

pub mod admin;
#[cfg(target_os = "none")]
mod bounce;
mod check;
mod command;
mod convert;
#[cfg(target_os = "none")]
mod damage_log;
mod in_place;
mod layout;
#[cfg(target_os = "none")]
mod offload;
mod recode;
pub mod status;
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
pub use command::Command;
pub use convert::{
    Converter,
    Memory,
    Tuples, //
};
pub use crc_copy::{
    Cursor,
    TooShort, //
};
#[cfg(target_os = "none")]
pub use damage_log::{
    DamageLog,
    FailedCheck, //
};
pub use in_place::InPlace;
pub use layout::Layout;
pub use recode::Recoding;
pub use stored::{
    Condition,
    Stored, //
};
