// SPDX-License-Identifier: GPL-2.0

//! Builds a request's command from the path's own format, and decides who handles its metadata.

use crate::{
    cause::Cause,
    policy::Policy,
    record::{
        Record,
        Target, //
    },
    request::{
        Metadata,
        RequestSnapshot,
        COMPARE,
        FLUSH,
        READ,
        WRITE,
        WRITE_ZEROES,
        ZONE_APPEND, //
    }, //
};
use pi_engine::{
    Command,
    Layout,
    MARK, //
};
use pi_rules::Mode;
use pi_settings::Engine;
use t10pi::{
    Format,
    Width, //
};

/// The control bit with which a Zone Append has the device renumber its reference tags.
pub const REMAP_APPEND: u16 = 1 << 9;

/// The limits within which [`choose`] builds a command: what a path's policy, its connection and
/// its target allow.
#[derive(Clone, Copy, Debug, Default)]
pub struct Constraints {
    /// Whether the host makes and checks tuples.
    pub has_engine: bool,
    /// Whether a `strict` rule applies.
    pub is_strict: bool,
    /// Whether a read may have the wrong reference tags that the stock drivers store.
    pub accepts_stock_tags: bool,
    /// Whether the tuples that the driver makes may have its [`MARK`].
    pub marks_tuples: bool,
    /// Whether the target takes a Zone Append only without tuples.
    pub rejects_append_tuples: bool,
    /// The most bytes in a command, metadata included.
    pub max_wire: usize,
}

impl Constraints {
    /// The constraints of a connection whose commands can have `max_wire` bytes.
    pub fn new(policy: &Policy, max_wire: usize) -> Self {
        Self {
            has_engine: policy.decision().0 != Engine::None,
            is_strict: policy.mode() == Mode::Strict,
            accepts_stock_tags: policy.accepts_stock_tags(),
            max_wire,
            ..Self::default()
        }
    }

    /// Adds the constraints that depend on the namespace, which has this `record`.
    #[inline]
    pub fn for_namespace(self, record: Record) -> Self {
        Self {
            accepts_stock_tags: self.accepts_stock_tags && record.target != Target::OursBeyondStock,
            marks_tuples: self.has_engine && record.target != Target::MayMistakeMark,
            rejects_append_tuples: record.rejects_append_tuples,
            ..self
        }
    }

    /// Whether blocks in `format` cross the wire with their metadata.
    #[inline]
    pub fn sends_metadata(&self, format: Format) -> bool {
        format.is_wide() || format.has_pi() && self.has_engine
    }

    /// The most blocks in `format` that one command can have.
    pub fn max_blocks(&self, format: Format) -> usize {
        self.max_wire
            .checked_div(format.stride())
            .unwrap_or(0)
            .max(1)
    }

    /// Whether a `strict` rule keeps I/O off the namespace.
    pub fn blocks_io(&self, record: Record) -> bool {
        self.is_strict && !record.has_pi()
    }
}

/// Where a request's memory has its tuples.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    /// The request has no tuples that are of use, so the driver makes and checks its own.
    Absent,
    /// The tuples are in integrity payloads that the block layer attached. The software engine
    /// replaces them with its own.
    BlockLayer,
    /// The tuples are in integrity payloads, and are passed on as they are.
    Apart,
    /// The tuples are in the data buffer, where each block is followed by its metadata.
    Inline,
}

/// How the host transfers a request that cannot be sent as it is: one whose metadata the host
/// handles, or one that must be cut or copied.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TransferPlan {
    /// The blocks on the wire. If the request is too long for one command, these are only its first
    /// blocks.
    pub layout: Layout,
    /// Where the request's memory has its tuples.
    pub place: Place,
    /// Whether an integrity MR could do the transfer. None can for a format that adapters do not
    /// know, a command other than Read and Write, a request that is cut, or one without checks. Nor
    /// can one take the caller's metadata if that is inline, or if a block request brings it to a
    /// disk without a profile. Software also takes each retry and each write to a zone, unless the
    /// tuples are [`Place::Apart`].
    pub can_offload: bool,
    /// Whether the reference tags in memory count from each bio's seed, and not from the command's.
    /// The block layer translates them only for reads and writes, on a disk that has a profile.
    pub is_renumbered: bool,
}

/// How a request is sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Route {
    /// The command's first block.
    pub slba: u64,
    /// The command's other fields.
    pub command: Command,
    /// How the blocks are transferred. Without a plan, the request's memory is sent as it is.
    pub plan: Option<TransferPlan>,
}

/// Why a request is not sent at all.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    /// The request would go unprotected under a `strict` rule.
    Strict,
    /// The format cannot be served.
    Unsupported,
    /// The target has not said what the format is now.
    UnknownFormat,
    /// The request has metadata, and its command has no blocks.
    UnexpectedMetadata,
    /// The request's tuples would be lost, because the command cannot carry them.
    NoTuples,
    /// The command asks for a check of reference tags, which mean nothing in Type 3.
    Type3RefTag,
    /// The request's data does not fit its command.
    DataLength,
    /// The request's metadata does not fit its command.
    MetadataLength,
    /// The request cannot be cut, and with its metadata is longer than an MR can map.
    TooLong,
}

impl Refusal {
    /// The reason, for the log.
    pub fn explain(self) -> &'static str {
        match self {
            Self::Strict => "it would go unprotected, and a strict rule applies",
            Self::Unsupported => "the namespace's format cannot be served",
            Self::UnknownFormat => "the target has not said what the namespace's format is now",
            Self::UnexpectedMetadata => "this command cannot carry metadata",
            Self::NoTuples => "it has tuples, and this path has no PI",
            Self::Type3RefTag => "it asks for a check of reference tags, and Type 3 has none",
            Self::DataLength => "its data is not as many whole blocks as it names",
            Self::MetadataLength => "it needs either PRACT or one tuple for each block",
            Self::TooLong => "with its metadata it is longer than an MR can map",
        }
    }
}

/// Builds the command and the plan for one attempt at a request to a namespace. `format` is `None`
/// if the path cannot serve the namespace.
#[inline]
pub fn choose(
    rq: &RequestSnapshot,
    format: Option<Format>,
    metadata: Option<Metadata>,
    constraints: &Constraints,
    cause: Cause,
) -> Result<Route, Refusal> {
    let mut route = first_route(rq, format, metadata, constraints)?;
    if format.is_some_and(|format| route.plan.is_some() && route.command.checks_type3_tags(format))
    {
        return Err(Refusal::Type3RefTag);
    }
    if let Some(plan) = &mut route.plan {
        // Software takes a retry, since software works on a copy that cannot change in flight. An
        // offloaded write may have to be repeated from such a copy, and a zone would refuse the
        // second write. Tuples that are `Place::Apart` are never made anew, so neither point
        // applies to them.
        let is_repeatable = rq.opcode == READ || !rq.is_zoned;
        plan.can_offload &= plan.place == Place::Apart || cause == Cause::First && is_repeatable;
        if cause == Cause::Unchecked {
            route.command.control &= !Command::PRINFO;
            // An integrity MR checks only what the command says.
            plan.can_offload = false;
        }
    }
    Ok(route)
}

/// The route before [`choose`] adjusts it to the attempt's [`Cause`].
#[inline]
fn first_route(
    rq: &RequestSnapshot,
    format: Option<Format>,
    metadata: Option<Metadata>,
    constraints: &Constraints,
) -> Result<Route, Refusal> {
    let moves_blocks = matches!(rq.opcode, READ | WRITE | COMPARE | ZONE_APPEND);
    let needs_pi = constraints.is_strict && (moves_blocks || rq.opcode == WRITE_ZEROES);
    let route = Route {
        slba: rq.slba,
        command: rq.command,
        plan: None,
    };
    match format {
        _ if needs_pi && !format.is_some_and(|format| format.has_pi()) => Err(Refusal::Strict),
        _ if metadata.is_some() && !moves_blocks => Err(Refusal::UnexpectedMetadata),
        Some(format) if rq.is_passthrough() && moves_blocks && rq.bytes != 0 => {
            pass_through(rq, route, format, metadata, constraints)
        }
        _ if rq.is_passthrough() || rq.opcode == FLUSH => Ok(route),
        Some(format) if moves_blocks || rq.opcode == WRITE_ZEROES => {
            build(rq, format, metadata, constraints)
        }
        // The core has worked out the ranges of other commands, such as a discard, with its own
        // block size. They are right only if this path has the same block size.
        Some(format) if format.block_size.trailing_zeros() == rq.lba_shift.into() => Ok(route),
        _ => Err(Refusal::Unsupported),
    }
}

/// The plan that only copies the data of a read or a write, whatever its format.
pub fn copy(rq: &RequestSnapshot) -> Option<TransferPlan> {
    let is_copied = matches!(rq.opcode, READ | WRITE) && rq.bytes % 512 == 0;
    let command = Command {
        last_block: u16::try_from((rq.bytes >> 9).checked_sub(1)?).ok()?,
        ..Command::default()
    };
    is_copied.then(|| TransferPlan {
        layout: command.layout(Format::plain(512)),
        place: Place::Absent,
        can_offload: false,
        is_renumbered: false,
    })
}

/// Routes a command that its sender built. Tuples that come with the command are sent, with an
/// engine or without.
fn pass_through(
    rq: &RequestSnapshot,
    mut route: Route,
    format: Format,
    metadata: Option<Metadata>,
    constraints: &Constraints,
) -> Result<Route, Refusal> {
    let (mut layout, bytes) = (route.command.layout(format), rq.bytes as usize);
    let (has_pract, is_extended) = (route.command.has_pract(), bytes == layout.wire_len());
    // Some senders, such as `NVME_IOCTL_SUBMIT_IO`, work out the length from the format that the
    // core was shown, and `view` does not always show the real one.
    let is_hidden = format.is_wide() || !format.has_pi() && rq.path_tuple_size != 0;
    let place = match metadata {
        Some(_) if !format.has_pi() => return Err(Refusal::NoTuples),
        _ if is_hidden && (!is_extended || metadata.is_some()) => return Err(Refusal::DataLength),
        None if is_hidden && has_pract && constraints.is_strict => return Err(Refusal::Strict),
        None if !format.has_pi() || !constraints.has_engine || is_hidden && has_pract => {
            return Ok(route)
        }
        None if is_extended && !has_pract => Place::Inline,
        // Linux's target takes a Zone Append only without tuples: see `is_bare_append` in `build`.
        // A passthrough command is not retried after a refusal, so it is sent as it is.
        None if rq.opcode == ZONE_APPEND && !constraints.is_strict => return Ok(route),
        _ if bytes != layout.data_len() => return Err(Refusal::DataLength),
        None if has_pract => Place::Absent,
        Some(metadata) if !has_pract && metadata.len == layout.tuples_len() => Place::Apart,
        _ => return Err(Refusal::MetadataLength),
    };
    // The offload leaves the application tag to the target, so software does too.
    layout.scheme.checks.app_tag_mask = 0;
    // With PRACT the target would make the tuples, but the host makes them instead. Most programs
    // leave the first reference tag 0, so take it from the block's number.
    if has_pract && rq.opcode == WRITE && !format.is_type3() {
        route.command.ref_tag = rq.slba & layout.scheme.width.ref_tag_mask();
        layout.scheme.ref_tag = route.command.ref_tag;
    }
    route.command.control &= !Command::PRACT;
    route.plan = Some(TransferPlan {
        layout,
        place,
        can_offload: format.can_be_offloaded()
            && matches!(rq.opcode, READ | WRITE)
            && place != Place::Inline,
        is_renumbered: false,
    });
    Ok(route)
}

/// Routes a request of the block layer's. The core has built the command from the format that all
/// paths share, so every field that depends on the format is replaced.
#[inline]
fn build(
    rq: &RequestSnapshot,
    format: Format,
    metadata: Option<Metadata>,
    constraints: &Constraints,
) -> Result<Route, Refusal> {
    let (start, bytes, shift) = (
        rq.sector << 9,
        rq.bytes as usize,
        format.block_size.trailing_zeros(),
    );
    let (slba, blocks, is_read) = (start >> shift, bytes >> shift, rq.opcode == READ);
    let last_block = u16::try_from(blocks.wrapping_sub(1)).ok();
    let is_aligned = (start | bytes as u64).trailing_zeros() >= shift;
    let is_sequenced = format.has_pi() && !format.is_type3();
    let mut command = Command {
        last_block: last_block
            .filter(|_| is_aligned)
            .ok_or(Refusal::DataLength)?,
        control: rq.command.control & !Command::PRINFO,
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
    let owned = metadata.filter(|metadata| !metadata.from_block_layer);
    // Linux's target takes a Zone Append only without tuples. Nor can a Zone Append be cut, and the
    // block layer makes some so long that they leave no room for tuples.
    let is_bare_append = rq.opcode == ZONE_APPEND
        && format.has_pi()
        && !format.is_wide()
        && (constraints.rejects_append_tuples || blocks > constraints.max_blocks(format));
    command.control |= match (format.has_pi(), owned) {
        _ if is_bare_append && constraints.is_strict => return Err(Refusal::Strict),
        (has_pi, Some(owned))
            if (!has_pi || is_bare_append) && owned.checks & Command::CHECK_APP_TAG != 0 =>
        {
            return Err(Refusal::NoTuples)
        }
        (false, _) => 0,
        _ if rq.opcode == WRITE_ZEROES || is_bare_append => Command::PRACT,
        // The payload's checks may have been cleared on another path, by
        // `transfer::prepare_failover` in the module, so ask for them all.
        (_, Some(owned)) if rq.disk_tuple_size == 0 => owned.checks | all_checks,
        (_, Some(owned)) => owned.checks,
        // The stock drivers leave wrong reference tags, but right guards.
        _ if !constraints.has_engine && is_read => Command::PRACT | Command::CHECK_GUARD,
        // Only with this check does a stock target give each block its own reference tag.
        _ if !constraints.has_engine && rq.opcode == WRITE => Command::PRACT | check_ref_tag,
        _ if !constraints.has_engine => Command::PRACT,
        _ if is_read && rq.skips_verify => 0,
        _ => all_checks,
    };
    if let Some(owned) = owned.filter(|owned| owned.checks & Command::CHECK_APP_TAG != 0) {
        (command.app_tag, command.app_tag_mask) = (owned.app_tag, u16::MAX);
    }
    if rq.opcode == ZONE_APPEND {
        command.control &= !REMAP_APPEND;
        command.control |= if is_sequenced && !command.has_pract() {
            REMAP_APPEND
        } else {
            0
        };
    }
    // On a path without PI, a file system's tuples are dropped, and made again when it reads.
    let owned = owned.filter(|_| format.has_pi() || is_read);
    let has_metadata = owned.is_some() || constraints.sends_metadata(format);
    // A plain request that is over the target's limit needs a plan too, because only `plan` cuts a
    // request.
    let is_too_long =
        !format.has_pi() && bytes > constraints.max_wire && matches!(rq.opcode, READ | WRITE);
    let plan = match (has_metadata || is_too_long) && rq.opcode != WRITE_ZEROES && !is_bare_append {
        true => Some(plan(rq, &mut command, slba, format, metadata, constraints)?),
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
    rq: &RequestSnapshot,
    command: &mut Command,
    slba: u64,
    format: Format,
    metadata: Option<Metadata>,
    constraints: &Constraints,
) -> Result<TransferPlan, Refusal> {
    let (is_read, has_profile) = (rq.opcode == READ, rq.path_tuple_size != 0);
    // With PRACT, the target checks the tuples of a wide format. The target should also fill in the
    // tuples of a write, but SPDK stores what it gets, so the host makes them all the same.
    let pi = format.pi.filter(|_| !(command.has_pract() && is_read));
    let mut layout = command.layout(Format { pi, ..format });
    (layout.scheme.ref_tag, layout.scheme.checks.app_tag_mask) =
        (if pi.is_some() { command.ref_tag } else { slba }, 0);
    if pi.is_none() && metadata.is_some_and(|metadata| metadata.len > layout.tuples_len()) {
        layout.scheme.width = Width::Guard64;
    }
    let fits = |metadata: Metadata| {
        metadata.len == layout.tuples_len() && (pi.is_none() || !format.is_wide())
    };
    let place = match metadata {
        Some(metadata) if metadata.from_block_layer && (pi.is_none() || !fits(metadata)) => {
            Place::Absent
        }
        Some(metadata) if metadata.from_block_layer && (is_read || !constraints.is_strict) => {
            Place::BlockLayer
        }
        Some(_) if pi.is_none() && !is_read => Place::Absent,
        Some(metadata) if fits(metadata) => Place::Apart,
        Some(_) => return Err(Refusal::MetadataLength),
        None => Place::Absent,
    };
    // The stock target offers PI only in 8 bytes of metadata.
    let is_stock_format = format.metadata_size == Width::Guard16.size();
    if is_read && constraints.accepts_stock_tags && is_stock_format && place != Place::Apart {
        layout.accepts_stock_tags = true;
        command.control &= !Command::CHECK_REF_TAG;
    }
    // On a disk that has a profile, the application tags belong to the programs that use the disk,
    // so only other disks get `MARK`.
    if !is_read
        && constraints.marks_tuples
        && pi.is_some()
        && metadata.is_none()
        && rq.disk_tuple_size == 0
    {
        (command.app_tag, layout.scheme.app_tag) = (MARK, MARK);
    }

    // `max_sectors` may have fallen since this request was built, so send its first part and
    // requeue the rest. A request that has an integrity payload is cut only if the path has a
    // profile, which the block layer needs in order to advance the payload.
    let is_read_or_write = is_read || rq.opcode == WRITE;
    let is_cut = layout.wire_len() > constraints.max_wire
        && is_read_or_write
        && !rq.is_atomic
        && (has_profile || metadata.is_none());
    if is_cut {
        layout.blocks = layout.blocks.min(constraints.max_blocks(format));
        command.last_block = layout.blocks.wrapping_sub(1) as u16;
    }
    Ok(TransferPlan {
        layout,
        place,
        can_offload: format.can_be_offloaded()
            && is_read_or_write
            && !is_cut
            && (metadata.is_none() || has_profile && place != Place::Absent),
        is_renumbered: layout.scheme.ref_increment && !(is_read && has_profile),
    })
}
