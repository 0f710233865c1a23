// SPDX-License-Identifier: GPL-2.0

//! The constraints, formats and requests that the tests of routes start from.

use pi_engine::Command;
use pi_host::{attempt::Cause, request::*, route::*};
use t10pi::{Format, Pi, PiType::*, Width::*};

pub const ENGINE: Constraints = Constraints {
    has_engine: true,
    is_strict: false,
    accepts_stock_tags: false,
    marks_tuples: true,
    rejects_append_tuples: false,
    max_wire: 128 << 10,
};
pub const NO_ENGINE: Constraints = Constraints {
    has_engine: false,
    ..ENGINE
};
pub const STRICT: Constraints = Constraints {
    is_strict: true,
    ..ENGINE
};
pub const CHECKS: u16 = Command::CHECK_GUARD | Command::CHECK_REF_TAG;
pub const FUA: u16 = 1 << 14;

pub type Result<T = ()> = std::result::Result<T, Refusal>;

/// The route of a first attempt.
pub fn choose(
    rq: &RequestSnapshot,
    format: Option<Format>,
    metadata: Option<Metadata>,
    constraints: &Constraints,
) -> Result<Route> {
    pi_host::route::choose(rq, format, metadata, constraints, Cause::First)
}

pub fn tuple(block_size: usize) -> Format {
    Format::with_tuple(block_size, Type1, Guard16)
}

/// Each format whose metadata is more than a tuple.
pub fn wide_formats() -> impl Iterator<Item = Format> {
    let sizes = [(4096, 64), (4096, 128), (512, 16)].into_iter();
    sizes.flat_map(|(block_size, metadata_size)| {
        let pi = |offset| {
            Some(Pi {
                pi_type: Type1,
                width: Guard16,
                offset,
            })
        };
        [pi(0), pi(metadata_size - 8), None].map(|pi| Format {
            block_size,
            metadata_size,
            pi,
        })
    })
}

/// 16 KiB at 8 MiB, on a disk that has a profile. The core has built it for some other format.
pub fn request(opcode: u8) -> RequestSnapshot {
    RequestSnapshot {
        opcode,
        sector: 16384,
        bytes: 16384,
        slba: 7,
        command: Command {
            last_block: 7,
            ref_tag: 7,
            control: FUA | Command::PRINFO,
            ..Command::default()
        },
        lba_shift: 11,
        path_tuple_size: 8,
        disk_tuple_size: 8,
        ..Default::default()
    }
}

/// A program's command for four blocks.
pub fn passthrough(opcode: u8, bytes: usize, control: u16) -> RequestSnapshot {
    RequestSnapshot {
        sender: Sender::Passthrough,
        bytes: bytes as u32,
        command: Command {
            last_block: 3,
            control,
            ..Command::default()
        },
        ..request(opcode)
    }
}

pub fn tuples(len: usize, from_block_layer: bool) -> Option<Metadata> {
    Some(Metadata {
        len,
        from_block_layer,
        checks: CHECKS,
        app_tag: 0,
    })
}

pub fn route(
    rq: RequestSnapshot,
    format: Format,
    metadata: Option<Metadata>,
    constraints: Constraints,
) -> Result<Route> {
    choose(&rq, Some(format), metadata, &constraints)
}

pub fn plan(
    rq: RequestSnapshot,
    format: Format,
    metadata: Option<Metadata>,
    constraints: Constraints,
) -> Result<TransferPlan> {
    Ok(route(rq, format, metadata, constraints)?.plan.unwrap())
}
