// SPDX-License-Identifier: GPL-2.0

//! A request's bios, as the memory that the engine converts.

use crate::ffi::nvme::Request;
use kernel_ext::{
    bio::Bio,
    compat::CAN_CLEAR_CHECKS, //
};
use pi_engine::{
    Bounce,
    Command,
    Findings,
    InPlace,
    Memory,
    TooShort,
    Tuples, //
};
use pi_host::{
    request::{
        Metadata,
        READ, //
    },
    route::{
        Place,
        TransferPlan, //
    }, //
};

/// Sums up the integrity payloads of the request's bios, if they have any.
#[inline]
pub(crate) fn metadata(rq: &Request) -> Option<Metadata> {
    let payloads = rq.payloads().filter_map(Bio::payload);
    // The block layer merges only bios that ask for the same checks.
    payloads.fold(None, |sum: Option<Metadata>, payload| {
        let bit = |is_set, bit| if is_set { bit } else { 0 };
        Some(Metadata {
            len: sum.map_or(0, |sum| sum.len).saturating_add(payload.size),
            // A block layer that cannot be kept from checking a read needs the real tuples, as a
            // file system does.
            from_block_layer: CAN_CLEAR_CHECKS
                && payload.from_block_layer
                && sum.is_none_or(|sum| sum.from_block_layer),
            checks: bit(payload.checks_guard, Command::CHECK_GUARD)
                | bit(payload.checks_ref_tag, Command::CHECK_REF_TAG)
                | bit(payload.app_tag.is_some(), Command::CHECK_APP_TAG),
            app_tag: payload.app_tag.unwrap_or(0),
        })
    })
}

/// Tells the block layer not to check a read, and with `all` a file system too.
///
/// Either of them would look for the profile on the disk of the path that completes the read, and
/// crash if that disk has none.
pub(crate) fn skip_checks(rq: &Request, all: bool) {
    let is_skipped = |bio: &&Bio| {
        bio.payload()
            .is_some_and(|payload| all || payload.from_block_layer)
    };
    rq.payloads().filter(is_skipped).for_each(Bio::skip_checks);
}

/// Calls `convert` for each bio, with the number of its blocks that the plan covers.
fn for_each_bio<'a>(
    rq: &'a Request,
    plan: &TransferPlan,
    mut convert: impl FnMut(usize, Memory<'a>) -> Result<(), TooShort>,
) -> Result<(), TooShort> {
    let (format, mut left) = (plan.layout.wire, plan.layout.blocks);
    let stride = if plan.place == Place::Inline {
        format.stride()
    } else {
        format.block_size
    };
    rq.bios().try_for_each(|bio| {
        let blocks = bio.size().checked_div(stride).ok_or(TooShort)?;
        let payload = || bio.payload().ok_or(TooShort);
        let tuples = match plan.place {
            _ if blocks.saturating_mul(stride) != bio.size() => return Err(TooShort),
            Place::Absent => Tuples::Absent,
            Place::Inline => Tuples::Inline,
            Place::BlockLayer => Tuples::Replaced(payload()?.runs.into()),
            Place::Apart => {
                let (payload, is_read) = (payload()?, rq.info().opcode == READ);
                let is_renumbered = plan.is_renumbered && (is_read || !payload.is_mapped);
                Tuples::Apart(payload.runs.into(), is_renumbered.then_some(payload.seed))
            }
        };
        let (blocks, data) = (blocks.min(left), bio.data().into());
        left = left.saturating_sub(blocks);
        convert(blocks, Memory { data, tuples })
    })
}

/// Copies a write's blocks to the bounce pages. Returns whether they had changed in flight.
pub(crate) fn gather(
    rq: &Request,
    plan: &TransferPlan,
    bounce: &mut Bounce,
) -> Result<bool, TooShort> {
    let mut layout = plan.layout;
    // The target checks the tuples that are passed on.
    layout.scheme.checks = Default::default();
    let mut converter = bounce.converter(layout);
    for_each_bio(rq, plan, |blocks, memory| converter.gather(blocks, memory))?;
    Ok(converter.findings().has_changed)
}

/// Checks a read's blocks, and copies them to its memory.
pub(crate) fn scatter(
    rq: &Request,
    plan: &TransferPlan,
    bounce: &mut Bounce,
) -> Result<Findings, TooShort> {
    if plan.layout.is_cut_short(bounce.cursor()) {
        return bounce.converter(plan.layout).inspect();
    }
    let mut converter = bounce.converter(plan.layout);
    for_each_bio(rq, plan, |blocks, memory| converter.scatter(blocks, memory))?;
    rq.bios().for_each(Bio::flush_dcache);
    Ok(converter.findings())
}

/// Fills `own`, the driver's buffer of tuples, for an offloaded request. A write gets the tuples of
/// its data, and a read gets tuples that fail every check until the adapter replaces them.
pub(crate) fn stamp(rq: &Request, plan: &TransferPlan, own: &mut Bounce) -> Result<(), TooShort> {
    let (mut walk, mut tuples) = (InPlace::new(plan.layout), own.cursor());
    if rq.info().opcode == READ {
        return walk.await_peer(tuples);
    }
    for_each_bio(rq, plan, |blocks, memory| {
        walk.stamp(InPlace::WRITE_GUARD, blocks, memory.data, &mut tuples)
    })
}

/// Checks the memory of an offloaded read against its tuples, which are the driver's `own` or the
/// block layer's. The block layer would check its tuples only after the request has ended, when a
/// failure can be neither counted nor retried.
pub(crate) fn verify(
    rq: &Request,
    plan: &TransferPlan,
    own: Option<&mut Bounce>,
) -> Result<Findings, TooShort> {
    let (mut walk, mut own) = (InPlace::new(plan.layout), own.map(Bounce::cursor));
    for_each_bio(rq, plan, |blocks, mut memory| {
        match (&mut own, &mut memory.tuples) {
            (Some(tuples), _) => walk.verify(blocks, memory.data, tuples),
            (None, Tuples::Replaced(tuples)) => walk.verify(blocks, memory.data, tuples),
            (None, _) => Ok(()),
        }
    })?;
    Ok(walk.findings())
}
