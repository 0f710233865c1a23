// SPDX-License-Identifier: GPL-2.0

//! T10 protection information (PI) between memory and a wire.
//!
//! A region is a run of blocks. In memory, on the wire or in both, each block has an 8-byte
//! [`Tuple`]. A [`Region`] says which, and a [`Stream`] moves any range of the wire's bytes in or
//! out of the memory, while it inserts, strips or passes the tuples and checks those it gets.
//!
//! A [`Format`] describes the blocks of an NVMe namespace, and a [`Report`] reads one from Identify
//! data. A [`Scheme`] makes and checks the tuples of whole blocks, for the 64-bit guard too.
//!
//! The crate needs only `core`, and neither allocates nor panics.

// Kbuild adds this attribute itself, and a second one is a warning.
#![cfg_attr(not(target_os = "none"), no_std)]
#![forbid(unsafe_code)]

mod format;
mod guard;
mod identify;
mod memory;
mod reassembly;
mod region;
mod scheme;
mod stream;
mod tuple;

pub use format::{
    Format,
    Pi,
    PiType, //
};
pub use guard::{
    Crc16,
    GuardKind, //
};
pub use identify::{
    Reply,
    Report,
    Unsupported, //
};
pub use memory::{
    AccessError,
    Area,
    Memory, //
};
pub use region::{
    Config,
    Region,
    RegionError, //
};
pub use scheme::{
    Checks,
    Scheme,
    WideTuple,
    Width, //
};
pub use stream::{
    Fault,
    Stream, //
};
pub use tuple::{
    Domain,
    Escape,
    Field,
    Mismatch,
    Tuple, //
};
