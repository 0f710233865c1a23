// SPDX-License-Identifier: GPL-2.0

//! Builds a request's command from the path's own format, and decides who handles its metadata.

use crate::ffi::nvme::RequestInfo;
use kernel::prelude::*;
use kernel_ext::compat::code;
use pi_engine::{
    Command,
    Layout, //
};
use t10pi::{
    Format,
    PiType,
    Width, //
};

pub(crate) const FLUSH: u8 = 0x00;
pub(crate) const WRITE: u8 = 0x01;
pub(crate) const READ: u8 = 0x02;
pub(crate) const COMPARE: u8 = 0x05;
pub(crate) const WRITE_ZEROES: u8 = 0x08;
pub(crate) const ZONE_APPEND: u8 = 0x7d;
/// The control bit with which a Zone Append has the device renumber its reference tags.
pub(crate) const REMAP_APPEND: u16 = 1 << 9;

/// What a path's policy and its connection allow.
#[derive(Clone, Copy)]
pub(crate) struct Terms {
    pub(crate) has_engine: bool,
    pub(crate) is_strict: bool,
    pub(crate) accepts_stock_tags: bool,
    /// The most bytes in a command, metadata included.
    pub(crate) max_wire: usize,
}

impl Terms {
    /// Whether blocks in that format cross the wire with their metadata.
    pub(crate) fn sends_metadata(&self, format: Format) -> bool {
        format.is_wide() || format.has_pi() && self.has_engine
    }

    pub(crate) fn max_blocks(&self, format: Format) -> usize {
        self.max_wire
            .checked_div(format.stride())
            .unwrap_or(0)
            .max(1)
    }
}

/// The integrity payloads of a request's bios.
#[derive(Clone, Copy, Default)]
pub(crate) struct Metadata {
    pub(crate) len: usize,
    /// Whether the block layer attached them all, so that nobody else will look at them.
    pub(crate) from_block_layer: bool,
    /// The checks that their owner asks for, as bits of the control field, and its application tag.
    pub(crate) checks: u16,
    pub(crate) app_tag: u16,
}

/// Where a request's memory has its tuples.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Place {
    /// Nowhere that matters. The driver makes and checks them.
    Absent,
    /// In payloads of the block layer's, which software replaces with its own.
    BlockLayer,
    /// In payloads that are passed on as they are.
    Apart,
    /// In the data, with all other metadata.
    Inline,
}

/// A request whose metadata the host handles.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Plan {
    /// It covers only the first blocks of a request that is too long for one command.
    pub(crate) layout: Layout,
    pub(crate) place: Place,
    /// Whether an integrity MR could do it.
    pub(crate) can_offload: bool,
    /// Whether the reference tags in memory count from each bio's seed, and not from the command's.
    /// The block layer translates them only for reads and writes, on a disk that has a profile.
    pub(crate) is_renumbered: bool,
}

/// A request's command, with its first block. Without a plan its memory is sent as it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Route {
    pub(crate) slba: u64,
    pub(crate) command: Command,
    pub(crate) plan: Option<Plan>,
}

/// Whether an internal error may be a target's word for damage that it has found in this command,
/// as SPDK's is, and the host could find the same alone.
pub(crate) fn may_hide_damage(info: &RequestInfo, control: u16) -> bool {
    let others = Command::PRACT | Command::CHECK_APP_TAG;
    info.opcode == READ && control & Command::PRINFO != 0 && control & others == 0
}

impl Route {
    /// Asks the target for no check of such a read. The host's own then names any bad block.
    pub(crate) fn check_on_host_alone(&mut self, info: &RequestInfo) {
        let is_due = !info.is_passthrough && may_hide_damage(info, self.command.control);
        if let Some(plan) = self.plan.as_mut().filter(|_| is_due) {
            self.command.control &= !Command::PRINFO;
            // An integrity MR checks only what the command says.
            plan.can_offload = false;
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Refusal {
    Strict,
    Unsupported,
    UnexpectedMetadata,
    NoTuples,
    DataLength,
    MetadataLength,
    TooLong,
}

impl Refusal {
    /// The error, and the reason for the log.
    pub(crate) fn explain(self) -> (Error, &'static str) {
        let unsupported = code::eopnotsupp();
        match self {
            Self::Strict => (
                code::eilseq(),
                "it would go unprotected, and a strict rule applies",
            ),
            Self::Unsupported => (unsupported, "the namespace's format cannot be served"),
            Self::UnexpectedMetadata => (unsupported, "this command cannot carry metadata"),
            Self::NoTuples => (unsupported, "it has tuples, and this path has no PI"),
            Self::DataLength => (EINVAL, "its data is not as many whole blocks as it names"),
            Self::MetadataLength => (EINVAL, "it needs either PRACT or one tuple for each block"),
            Self::TooLong => (EINVAL, "with its metadata it is longer than an MR can map"),
        }
    }
}

/// The route of a request to a namespace, which has no `format` if the path cannot serve it.
#[inline]
pub(crate) fn choose(
    info: &RequestInfo,
    format: Option<Format>,
    metadata: Option<Metadata>,
    terms: &Terms,
) -> Result<Route, Refusal> {
    let moves_blocks = matches!(info.opcode, READ | WRITE | COMPARE | ZONE_APPEND);
    let needs_pi = terms.is_strict && (moves_blocks || info.opcode == WRITE_ZEROES);
    let route = Route {
        slba: info.slba,
        command: info.command(),
        plan: None,
    };
    match format {
        _ if needs_pi && !format.is_some_and(|it| it.has_pi()) => Err(Refusal::Strict),
        _ if metadata.is_some() && !moves_blocks => Err(Refusal::UnexpectedMetadata),
        Some(format) if info.is_passthrough && moves_blocks && info.bytes != 0 => {
            pass_through(info, route, format, metadata, terms)
        }
        _ if info.is_passthrough || info.opcode == FLUSH => Ok(route),
        Some(format) if moves_blocks || info.opcode == WRITE_ZEROES => {
            build(info, format, metadata, terms)
        }
        // The core has worked out the ranges of these, with its own block size.
        Some(format) if format.block_size.trailing_zeros() == info.lba_shift.into() => Ok(route),
        _ => Err(Refusal::Unsupported),
    }
}

/// The plan that only copies the data of a read or a write, whatever its format.
pub(crate) fn copy(info: &RequestInfo) -> Option<Plan> {
    let is_copied = info.has_ns && matches!(info.opcode, READ | WRITE) && info.bytes % 512 == 0;
    let command = Command {
        last_block: u16::try_from((info.bytes >> 9).checked_sub(1)?).ok()?,
        ..Command::default()
    };
    is_copied.then(|| Plan {
        layout: command.layout(Format::plain(512)),
        place: Place::Absent,
        can_offload: false,
        is_renumbered: false,
    })
}

/// A command that its sender built. Tuples that come with it are sent, with an engine or without.
fn pass_through(
    info: &RequestInfo,
    mut route: Route,
    format: Format,
    metadata: Option<Metadata>,
    terms: &Terms,
) -> Result<Route, Refusal> {
    let (mut layout, bytes) = (route.command.layout(format), info.bytes as usize);
    let (has_pract, is_extended) = (route.command.has_pract(), bytes == layout.wire_len());
    // Some senders work out the length from what the core was shown, which is not always true.
    let is_hidden = format.is_wide() || !format.has_pi() && info.path_tuple_size != 0;
    let place = match metadata {
        Some(_) if !format.has_pi() => return Err(Refusal::NoTuples),
        _ if is_hidden && (!is_extended || metadata.is_some()) => return Err(Refusal::DataLength),
        None if is_hidden && has_pract && terms.is_strict => return Err(Refusal::Strict),
        None if !format.has_pi() || !terms.has_engine || is_hidden && has_pract => {
            return Ok(route)
        }
        None if is_extended && !has_pract => Place::Inline,
        _ if bytes != layout.data_len() => return Err(Refusal::DataLength),
        None if has_pract => Place::Absent,
        Some(it) if !has_pract && it.len == layout.tuples_len() => Place::Apart,
        _ => return Err(Refusal::MetadataLength),
    };
    // The offload leaves the application tag to the target, so software does too.
    layout.scheme.checks.app_tag_mask = 0;
    route.command.control &= !Command::PRACT;
    route.plan = Some(Plan {
        layout,
        place,
        can_offload: format.can_be_offloaded()
            && matches!(info.opcode, READ | WRITE)
            && place != Place::Inline,
        is_renumbered: false,
    });
    Ok(route)
}

/// A request of the block layer's. Whatever the core put in its command for the format is replaced.
#[inline]
fn build(
    info: &RequestInfo,
    format: Format,
    metadata: Option<Metadata>,
    terms: &Terms,
) -> Result<Route, Refusal> {
    let (start, bytes, shift) = (
        info.sector << 9,
        info.bytes as usize,
        format.block_size.trailing_zeros(),
    );
    let (slba, blocks, is_read) = (start >> shift, bytes >> shift, info.opcode == READ);
    let last_block = u16::try_from(blocks.wrapping_sub(1)).ok();
    let is_aligned = (start | bytes as u64).trailing_zeros() >= shift;
    let is_sequenced = format.pi.is_some_and(|pi| pi.pi_type != PiType::Type3);
    let mut command = Command {
        last_block: last_block
            .filter(|_| is_aligned)
            .ok_or(Refusal::DataLength)?,
        control: info.control & !Command::PRINFO,
        ref_tag: format
            .pi
            .filter(|_| is_sequenced)
            .map_or(0, |pi| slba & pi.width.ref_tag_mask()),
        ..Command::default()
    };
    let check_ref_tag = if is_sequenced {
        Command::CHECK_REF_TAG
    } else {
        0
    };
    let all_checks = Command::CHECK_GUARD | check_ref_tag;
    let owned = metadata.filter(|it| !it.from_block_layer);
    command.control |= match (format.has_pi(), owned) {
        (false, Some(it)) if it.checks & Command::CHECK_APP_TAG != 0 => {
            return Err(Refusal::NoTuples)
        }
        (false, _) => 0,
        _ if info.opcode == WRITE_ZEROES => Command::PRACT,
        // Its checks may have been cleared on another path. See `transfer::leave`.
        (_, Some(it)) if info.disk_tuple_size == 0 => it.checks | all_checks,
        (_, Some(it)) => it.checks,
        // The stock drivers leave wrong reference tags, but right guards.
        _ if !terms.has_engine && is_read => Command::PRACT | Command::CHECK_GUARD,
        // Only with this check does a stock target give each block its own reference tag.
        _ if !terms.has_engine && info.opcode == WRITE => Command::PRACT | check_ref_tag,
        _ if !terms.has_engine => Command::PRACT,
        _ if is_read && info.skips_verify => 0,
        _ => all_checks,
    };
    if let Some(it) = owned.filter(|it| it.checks & Command::CHECK_APP_TAG != 0) {
        (command.app_tag, command.app_tag_mask) = (it.app_tag, u16::MAX);
    }
    if info.opcode == ZONE_APPEND {
        command.control &= !REMAP_APPEND;
        command.control |= if is_sequenced && !command.has_pract() {
            REMAP_APPEND
        } else {
            0
        };
    }
    // On a path without PI, a file system's tuples are dropped, and made again when it reads.
    let owned = owned.filter(|_| format.has_pi() || is_read);
    let plan =
        match info.opcode != WRITE_ZEROES && (owned.is_some() || terms.sends_metadata(format)) {
            true => Some(plan(info, &mut command, slba, format, metadata, terms)?),
            false => None,
        };
    Ok(Route {
        slba,
        command,
        plan,
    })
}

/// Plans the metadata of a request for which [`build`] has made `command`.
fn plan(
    info: &RequestInfo,
    command: &mut Command,
    slba: u64,
    format: Format,
    metadata: Option<Metadata>,
    terms: &Terms,
) -> Result<Plan, Refusal> {
    let (is_read, has_profile) = (info.opcode == READ, info.path_tuple_size != 0);
    // With PRACT, the target fills in the tuple of a wide format.
    let pi = format.pi.filter(|_| !command.has_pract());
    let mut layout = command.layout(Format { pi, ..format });
    (layout.scheme.ref_tag, layout.scheme.checks.app_tag_mask) =
        (if pi.is_some() { command.ref_tag } else { slba }, 0);
    if pi.is_none() && metadata.is_some_and(|it| it.len > layout.tuples_len()) {
        layout.scheme.width = Width::Guard64;
    }
    let fits = |it: Metadata| it.len == layout.tuples_len() && (pi.is_none() || !format.is_wide());
    let place = match metadata {
        Some(it) if it.from_block_layer && (pi.is_none() || !fits(it)) => Place::Absent,
        Some(it) if it.from_block_layer && (is_read || !terms.is_strict) => Place::BlockLayer,
        Some(_) if pi.is_none() && !is_read => Place::Absent,
        Some(it) if fits(it) => Place::Apart,
        Some(_) => return Err(Refusal::MetadataLength),
        None => Place::Absent,
    };
    if is_read && terms.accepts_stock_tags && place != Place::Apart {
        layout.accepts_stock_tags = true;
        command.control &= !Command::CHECK_REF_TAG;
    }

    // A request can be older than its disk's limit. The block layer needs a profile to go on with
    // the rest of one that has a payload.
    let is_read_or_write = is_read || info.opcode == WRITE;
    let is_cut = layout.wire_len() > terms.max_wire
        && is_read_or_write
        && !info.is_atomic
        && (has_profile || metadata.is_none());
    if is_cut {
        layout.blocks = layout.blocks.min(terms.max_blocks(format));
        command.last_block = layout.blocks.wrapping_sub(1) as u16;
    }
    Ok(Plan {
        layout,
        place,
        // Software takes a retry, since it works on a copy that cannot change under it.
        can_offload: format.can_be_offloaded()
            && is_read_or_write
            && !is_cut
            && (info.retries == 0 || place == Place::Apart)
            && (metadata.is_none() || has_profile && place != Place::Absent),
        is_renumbered: layout.scheme.ref_increment && !(is_read && has_profile),
    })
}
