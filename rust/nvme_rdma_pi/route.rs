// SPDX-License-Identifier: GPL-2.0

//! Decides, from a request alone, whether the host handles its tuples and where they are.

use crate::ffi::nvme::RequestInfo;
use kernel::prelude::*;
use kernel_ext::compat::code;
use pi_engine::{
    Command,
    Format,
    Layout, //
};
use t10pi::Width;

pub(crate) const WRITE: u8 = 0x01;
pub(crate) const READ: u8 = 0x02;
pub(crate) const COMPARE: u8 = 0x05;
pub(crate) const WRITE_ZEROES: u8 = 0x08;
pub(crate) const ZONE_APPEND: u8 = 0x7d;
/// The control bit with which a Zone Append has the device renumber its reference tags.
pub(crate) const REMAP_APPEND: u16 = 1 << 9;

/// The integrity payloads of a request's bios.
#[derive(Clone, Copy)]
pub(crate) struct Metadata {
    pub(crate) len: usize,
    /// Whether the block layer attached them all, so that nobody else will look at them.
    pub(crate) from_block_layer: bool,
}

/// Where a request's memory has its tuples.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Place {
    /// Nowhere. The command has PRACT, and the host adds and removes them in the target's stead.
    Absent,
    /// In the integrity payloads.
    Apart,
    /// In the data, each after its block.
    Inline,
}

/// A request whose tuples the host handles.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Plan {
    pub(crate) layout: Layout,
    pub(crate) place: Place,
    pub(crate) is_read: bool,
    /// Whether an integrity MR could do it.
    pub(crate) can_offload: bool,
    /// Whether the reference tags in memory count from each bio's seed, and not from the command's.
    /// The block layer translates them only for reads and writes, on a disk that has a profile.
    pub(crate) is_renumbered: bool,
    /// The control field that goes to the target if software does it.
    pub(crate) control: u16,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Route {
    /// The driver sends the request's memory as it is.
    Plain,
    /// The same, but the block layer expects tuples from a namespace that no longer has any.
    PlainWithoutTuples,
    Protected(Plan),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Refusal {
    Strict,
    UnexpectedMetadata,
    NoTuples,
    DataLength,
    MetadataLength,
}

impl Refusal {
    /// The error, and the reason for the log.
    pub(crate) fn explain(self) -> (Error, &'static str) {
        match self {
            Self::Strict => (
                code::eilseq(),
                "the namespace has no PI, and a strict rule applies",
            ),
            Self::UnexpectedMetadata => (code::eopnotsupp(), "this command cannot carry metadata"),
            Self::NoTuples => (
                code::eopnotsupp(),
                "it has metadata, and the namespace no longer has PI",
            ),
            Self::DataLength => (EINVAL, "its data is not as many whole blocks as it names"),
            Self::MetadataLength => (EINVAL, "it needs either PRACT or one tuple for each block"),
        }
    }
}

/// The namespace's format, if it has PI.
///
/// A scan of another path clears the shared fields for a moment, so this path's own integrity
/// profile is preferred to them.
fn format(info: &RequestInfo) -> Option<Format> {
    let (tuple_size, is_type3) = match info.profile_tuple_size {
        0 if info.pi_type == 0 => return None,
        0 => (info.pi_size, info.pi_type == 3),
        size => (size.into(), !info.profile_has_ref_tag),
    };
    let width = match (tuple_size, info.ms) {
        (8, 8) => Width::Guard16,
        (16, 16) => Width::Guard64,
        _ => return None,
    };
    let block_size = 1usize.checked_shl(info.lba_shift.into())?;
    Some(Format {
        block_size,
        width,
        is_type3,
    })
}

/// The route of a request to a namespace.
///
/// Tuples that come with a request are always sent. Otherwise the host handles them only if the
/// controller `has_engine`.
pub(crate) fn choose(
    info: &RequestInfo,
    metadata: Option<Metadata>,
    has_engine: bool,
    is_strict: bool,
) -> Result<Route, Refusal> {
    let moves_blocks = matches!(info.opcode, READ | WRITE | COMPARE | ZONE_APPEND);
    let format = match (format(info), metadata) {
        (None, _) if is_strict && (moves_blocks || info.opcode == WRITE_ZEROES) => {
            return Err(Refusal::Strict)
        }
        (_, Some(_)) if !moves_blocks => return Err(Refusal::UnexpectedMetadata),
        (None, Some(it)) if it.from_block_layer => return Ok(Route::PlainWithoutTuples),
        (None, Some(_)) => return Err(Refusal::NoTuples),
        (Some(format), Some(_)) => format,
        (Some(format), None) if has_engine && moves_blocks && info.bytes != 0 => format,
        (_, None) => return Ok(Route::Plain),
    };

    let command = Command {
        last_block: info.length,
        control: info.control,
        ref_tag: (u64::from(info.cdw3) << 32) | u64::from(info.reftag),
        app_tag: info.lbat,
        app_tag_mask: info.lbatm,
    };
    let (mut layout, bytes) = (command.layout(format), info.bytes as usize);
    // The offload leaves the application tag to the target, so software does too.
    layout.scheme.checks.app_tag_mask = 0;
    let place = match (metadata, command.has_pract()) {
        (None, false) if bytes == layout.wire_len() => Place::Inline,
        _ if bytes != layout.data_len() => return Err(Refusal::DataLength),
        (None, true) => Place::Absent,
        (Some(it), false) if it.len == layout.tuples_len() => Place::Apart,
        _ => return Err(Refusal::MetadataLength),
    };

    let is_read_or_write = matches!(info.opcode, READ | WRITE);
    let is_sequenced = !info.is_passthrough && !format.is_type3;
    if is_sequenced {
        // The command has its reference tag only if that is to be checked, but the disk stores it.
        layout.scheme.ref_tag = info.slba;
    }
    let is_own_append = is_sequenced && info.opcode == ZONE_APPEND;
    Ok(Route::Protected(Plan {
        layout,
        place,
        is_read: info.opcode == READ,
        can_offload: format.can_be_offloaded()
            && is_read_or_write
            && place != Place::Inline
            && info.profile_tuple_size != 0,
        is_renumbered: is_sequenced && (info.opcode != READ || info.profile_tuple_size == 0),
        control: info.control & !Command::PRACT | if is_own_append { REMAP_APPEND } else { 0 },
    }))
}
