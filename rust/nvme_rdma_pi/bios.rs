// SPDX-License-Identifier: GPL-2.0

//! A request's bios, as the memory that the engine converts.

use crate::{
    ffi::nvme::Request,
    route::{
        Metadata,
        Place,
        Plan,
        READ, //
    }, //
};
use kernel_ext::{
    bio::Bio,
    cursor::Cursor, //
};
use pi_engine::{
    Bounce,
    Command,
    Damage,
    Findings,
    Memory,
    TooShort,
    Tuples, //
};
use t10pi::Width;

#[inline]
pub(crate) fn metadata(rq: &Request) -> Option<Metadata> {
    let payloads = rq.payloads().filter_map(Bio::payload);
    // The block layer merges only bios that ask for the same checks.
    payloads.fold(None, |sum: Option<Metadata>, it| {
        let bit = |is_set, bit| if is_set { bit } else { 0 };
        Some(Metadata {
            len: sum.map_or(0, |sum| sum.len).saturating_add(it.size),
            from_block_layer: it.from_block_layer && sum.is_none_or(|sum| sum.from_block_layer),
            checks: bit(it.checks_guard, Command::CHECK_GUARD)
                | bit(it.checks_ref_tag, Command::CHECK_REF_TAG)
                | bit(it.app_tag.is_some(), Command::CHECK_APP_TAG),
            app_tag: it.app_tag.unwrap_or(0),
        })
    })
}

/// Tells the block layer not to check a read, and with `all` a file system too.
///
/// Either would look for the profile on the disk of the path that completes the read, and crash if
/// that has none.
pub(crate) fn skip_checks(rq: &Request, all: bool) {
    let is_skipped = |bio: &&Bio| bio.payload().is_some_and(|it| all || it.from_block_layer);
    rq.payloads().filter(is_skipped).for_each(Bio::skip_checks);
}

/// Calls `convert` for each bio, with the number of its blocks that the plan covers.
fn for_each_bio(
    rq: &Request,
    plan: &Plan,
    mut convert: impl FnMut(usize, Memory<Cursor<'_>>) -> Result<(), TooShort>,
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
            Place::BlockLayer => Tuples::Replaced(payload()?.cursor),
            Place::Apart => {
                let (payload, is_read) = (payload()?, rq.info().opcode == READ);
                let is_renumbered = plan.is_renumbered && (is_read || !payload.is_mapped);
                Tuples::Apart(payload.cursor, is_renumbered.then_some(payload.seed))
            }
        };
        let (blocks, data) = (blocks.min(left), bio.data());
        left = left.saturating_sub(blocks);
        convert(blocks, Memory { data, tuples })
    })
}

/// Copies a write's blocks to the bounce pages. Returns whether they had changed in flight.
pub(crate) fn gather(rq: &Request, plan: &Plan, bounce: &mut Bounce) -> Result<bool, TooShort> {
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
    plan: &Plan,
    bounce: &mut Bounce,
) -> Result<Findings, TooShort> {
    if bounce.converter(plan.layout).is_cut_short() {
        return bounce.converter(plan.layout).inspect();
    }
    let mut converter = bounce.converter(plan.layout);
    for_each_bio(rq, plan, |blocks, memory| converter.scatter(blocks, memory))?;
    rq.bios().for_each(Bio::flush_dcache);
    Ok(converter.findings())
}

/// Checks the guards of an offloaded read against its memory. The block layer would do that only
/// after the request has ended, when it can be neither counted nor tried again.
pub(crate) fn verify(rq: &Request, plan: &Plan) -> Result<Option<Damage>, TooShort> {
    let (mut scheme, mut block, mut damage) = (plan.layout.scheme, 0, None);
    scheme.checks.ref_tag = false;
    for_each_bio(rq, plan, |blocks, Memory { mut data, tuples }| {
        let Tuples::Replaced(mut tuples) = tuples else {
            return Ok(());
        };
        for _ in 0..blocks {
            let mut tuple = [0; Width::MAX_SIZE];
            tuples.read(&mut tuple[..8]).or(Err(TooShort))?;
            let guard = data
                .crc_t10dif(plan.layout.wire.block_size)
                .or(Err(TooShort))?;
            let mismatch = scheme.check(
                scheme.generate(block, guard.into()),
                Width::Guard16.load(tuple),
            );
            damage = damage.or(mismatch.map(|mismatch| Damage { block, mismatch }));
            block = block.wrapping_add(1);
        }
        Ok(())
    })?;
    Ok(damage)
}
