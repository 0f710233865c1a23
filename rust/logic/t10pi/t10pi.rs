// SPDX-License-Identifier: GPL-2.0

//! T10 protection information (PI) between memory and a wire.
//!
//! A region is the run of blocks that one integrity MR covers. In memory, on the wire or in both,
//! each block has an 8-byte [`Tuple`]. A [`Region`] says where the tuples are. A [`Stream`] moves
//! any range of the wire's bytes in or out of the memory, and meanwhile inserts, strips or passes
//! the tuples and checks the incoming ones. `rxe_pi` builds Soft-RoCE's offload from these types.
//!
//! A [`Format`] describes the blocks of an NVMe namespace, and a [`Report`] reads the format from
//! Identify data. A [`Scheme`] makes and checks the tuples of whole blocks, for the 64-bit guard
//! too. The host, the target and `pi_engine` use these types.
//!
//! The crate needs only `core`, and neither allocates nor panics.
//!
//! # Files
//!
//! - `tuple.rs`: the 8-byte [`Tuple`], and the [`Domain`] that makes and checks it.
//! - `guard.rs`: the CRC or IP checksum of a block that arrives in pieces.
//! - `region.rs`: [`Region`], which turns an offset on the wire into a place in memory.
//! - `memory.rs`: the trait [`Memory`], through which a stream reads and writes a region.
//! - `reassembly.rs`: joins the parts of a tuple that straddles packets.
//! - `stream.rs`: [`Stream`], which uses the files above to move one packet at a time.
//! - `scheme.rs`: [`Scheme`], the tuples that one NVMe command calls for.
//! - `format.rs`: [`Format`], the sizes and the PI of a namespace's blocks.
//! - `identify.rs`: [`Report`], which reads and rewrites Identify Namespace data.

// Kbuild passes `no_std` itself, and a second `no_std` would cause a warning.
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
    claim_extended_blocks,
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
