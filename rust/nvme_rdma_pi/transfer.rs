// SPDX-License-Identifier: GPL-2.0

//! One request, from just before it is sent until it ends.
//!
//! A protected request takes an integrity MR if one is free. If none is, it goes by software at
//! once, through bounce pages and a plain MR, and the integrity pool grows behind it. Both of
//! those have a reserve from the connect on, so a request only ever waits for others to end.

use crate::{
    controller::Controller,
    damage::Finding,
    ffi::nvme::Request,
    queue::Queue,
    route::{
        self,
        Metadata,
        Place,
        Plan,
        Route, //
    }, //
};
use kernel::{
    prelude::*,
    sync::atomic::Relaxed, //
};
use kernel_ext::{
    bio::Bio,
    cursor::Cursor,
    pages::Pages, //
};
use pi_engine::{
    status,
    Bounce,
    Converter,
    Damage,
    KernelCrc,
    Memory,
    TooShort,
    Tuples, //
};
use t10pi::Mismatch;
use verbs::{
    mr::Mr,
    signature::SigError, //
};

/// A longer read is checked and copied by a worker, and not in the softirq that completes it.
const MAX_INLINE_READ: usize = 32 << 10;
/// The status that sends a request to another path.
const HOST_PATH_ERROR: u16 = 0x370;

/// How a request ended. See `enum nvme_rdma_pi_outcome`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Outcome {
    Unsent,
    Abandoned,
    Answered,
}

fn metadata(rq: &Request) -> Option<Metadata> {
    let payloads = rq.bios().filter_map(Bio::payload);
    payloads.fold(None, |sum: Option<Metadata>, it| {
        Some(Metadata {
            len: sum.map_or(0, |sum| sum.len).saturating_add(it.size),
            from_block_layer: it.from_block_layer && sum.is_none_or(|sum| sum.from_block_layer),
        })
    })
}

/// Calls `convert` for each bio, with its number of blocks and its memory.
fn for_each_bio(
    rq: &Request,
    plan: &Plan,
    mut convert: impl FnMut(usize, Memory<Cursor<'_>>) -> Result<(), TooShort>,
) -> Result<(), TooShort> {
    let stride = match plan.place {
        Place::Inline => plan
            .layout
            .block_size
            .saturating_add(plan.layout.scheme.width.size()),
        _ => plan.layout.block_size,
    };
    rq.bios().try_for_each(|bio| {
        let blocks = bio.size().checked_div(stride).ok_or(TooShort)?;
        let tuples = match plan.place {
            _ if blocks.saturating_mul(stride) != bio.size() => return Err(TooShort),
            Place::Absent => Tuples::Absent,
            Place::Inline => Tuples::Inline,
            Place::Apart => {
                let payload = bio.payload().ok_or(TooShort)?;
                let is_renumbered = plan.is_renumbered && (plan.is_read || !payload.is_mapped);
                Tuples::Apart(payload.cursor, is_renumbered.then_some(payload.seed))
            }
        };
        convert(
            blocks,
            Memory {
                data: bio.data(),
                tuples,
            },
        )
    })
}

/// Fills the bounce pages with a write's blocks, or with blocks that would fail as a read's.
fn prepare(rq: &Request, plan: &Plan, pages: &mut Pages) -> Result<(), TooShort> {
    let mut layout = plan.layout;
    // The target checks a write, and the block layer has just computed its guards.
    layout.scheme.checks = Default::default();
    let mut converter = Converter::<KernelCrc, _>::new(layout, pages.chunks_mut());
    match plan.is_read {
        true => converter.spoil(),
        false => for_each_bio(rq, plan, |blocks, memory| converter.gather(blocks, memory)),
    }
}

/// Checks a read's blocks, and copies them to its memory.
fn deliver(rq: &Request, plan: &Plan, pages: &mut Pages) -> Result<Option<Damage>, TooShort> {
    let mut converter = Converter::<KernelCrc, _>::new(plan.layout, pages.chunks_mut());
    for_each_bio(rq, plan, |blocks, memory| converter.scatter(blocks, memory))?;
    if converter.damage().is_none() {
        // The block layer need not compute every guard again. A file system may check its own, but
        // would look for the integrity profile on this path's disk, so that must have one.
        let has_profile = rq.info().profile_tuple_size != 0;
        let is_done = |bio: &&Bio| {
            bio.payload()
                .is_some_and(|it| it.from_block_layer || !has_profile)
        };
        rq.bios().filter(is_done).for_each(Bio::skip_checks);
    }
    Ok(converter.damage())
}

/// What an integrity MR found, in the engine's terms.
fn offloaded_damage(error: SigError, plan: &Plan) -> Option<Damage> {
    let stride = plan
        .layout
        .block_size
        .saturating_add(plan.layout.scheme.width.size());
    let field = match error.err_type {
        verbs::signature::IB_SIG_BAD_GUARD => t10pi::Field::Guard,
        verbs::signature::IB_SIG_BAD_REFTAG => t10pi::Field::RefTag,
        _ => t10pi::Field::AppTag,
    };
    let (expected, actual) = (error.expected.into(), error.actual.into());
    Some(Damage {
        block: (error.sig_err_offset as usize).checked_div(stride)?,
        mismatch: Mismatch {
            field,
            expected,
            actual,
        },
    })
}

pub(crate) struct Transfer {
    route: Route,
    mr: Option<Mr>,
    /// Present if it goes by software.
    bounce: Option<Bounce>,
    /// The control field as it came. A passthrough command that is tried again is not set up anew.
    control: u16,
    /// Whether ending it is work for a worker.
    pub(crate) is_slow_to_end: bool,
}

impl Transfer {
    /// Fails with `EAGAIN` or `ENOBUFS` if the request must wait for an MR or for bounce pages.
    pub(crate) fn start(ctrl: &Controller, queue: &Queue, rq: &Request) -> Result<Self> {
        let (info, has_engine) = (rq.info(), ctrl.has_engine.load(Relaxed));
        let refuse = |(error, reason): (Error, &str)| {
            if ctrl.refusals.allows() {
                pr_err!(
                    "nvme{}: {}: command {:#04x} refused: {}\n",
                    ctrl.path.instance,
                    rq.disk().name(),
                    info.opcode,
                    reason
                );
            }
            error
        };
        let route = match info.has_ns {
            true => route::choose(info, metadata(rq), has_engine, ctrl.is_strict),
            false => Ok(Route::Plain),
        };
        let mut this = Self {
            route: route.map_err(|refusal| refuse(refusal.explain()))?,
            mr: None,
            bounce: None,
            control: info.control,
            is_slow_to_end: false,
        };
        let Route::Protected(plan) = this.route else {
            return Ok(this);
        };

        let integrity = queue.integrity.as_ref().filter(|_| plan.can_offload);
        this.mr = integrity.and_then(|pool| pool.take());
        if this.mr.is_none() {
            if let Err(error) = this.start_software(ctrl, queue, rq, &plan) {
                this.release(ctrl, queue);
                return Err(match error {
                    EINVAL => refuse((error, "its buffers are not whole blocks, or are too long")),
                    _ => error,
                });
            }
        }
        Ok(this)
    }

    fn start_software(
        &mut self,
        ctrl: &Controller,
        queue: &Queue,
        rq: &Request,
        plan: &Plan,
    ) -> Result {
        let len = plan.layout.wire_len();
        if len > (queue.shape.pages as usize).saturating_mul(4096) {
            return Err(EINVAL);
        }
        self.mr(queue).ok_or(EAGAIN)?;
        // Old bytes would be valid blocks, and the target can read the pages as well as write them.
        let bounce = ctrl.bounce_reserve.take(len, plan.is_read);
        let bounce = self
            .bounce
            .insert(bounce.inspect_err(|_| queue.count_wait())?);
        prepare(rq, plan, &mut bounce.pages).or(Err(EINVAL))?;
        rq.set_control(plan.control);
        // Whoever polls for a read would not notice that a worker has completed it.
        self.is_slow_to_end =
            plan.is_read && plan.layout.data_len() > MAX_INLINE_READ && !rq.info().is_polled;
        Ok(())
    }

    /// The pages that take the place of the request's own.
    pub(crate) fn pages(&mut self) -> Option<&mut Pages> {
        self.bounce.as_mut().map(|bounce| &mut bounce.pages)
    }

    pub(crate) fn is_offloaded(&self) -> bool {
        matches!(self.route, Route::Protected(_)) && self.bounce.is_none()
    }

    /// Its MR, or else a plain one if any is free.
    pub(crate) fn mr(&mut self, queue: &Queue) -> Option<&Mr> {
        self.mr = self.mr.take().or_else(|| queue.plain.take());
        if self.mr.is_none() {
            queue.count_wait();
        }
        self.mr.as_ref()
    }

    /// Gives back what a request holds whose key is invalid.
    fn release(&mut self, ctrl: &Controller, queue: &Queue) {
        self.mr.take().into_iter().for_each(|mr| queue.give(mr));
        self.bounce
            .take()
            .into_iter()
            .for_each(|it| ctrl.bounce_reserve.give(it));
    }

    /// Ends the request. `sig_error` is what its integrity MR found, with the status that the
    /// target had given.
    pub(crate) fn end(
        mut self,
        ctrl: &Controller,
        queue: &Queue,
        rq: &Request,
        outcome: Outcome,
        sig_error: Option<(SigError, u16)>,
    ) {
        if matches!(self.route, Route::Protected(_)) {
            rq.set_control(self.control);
        }
        match (outcome, self.mr.take()) {
            (Outcome::Abandoned, Some(mr)) => queue.give_dirty(mr, self.bounce.take()),
            (_, mr) => self.mr = mr,
        }
        if outcome == Outcome::Answered {
            match rq.info() {
                info if info.has_ns => self.conclude(ctrl, rq, sig_error),
                info if info.is_admin && rq.status() == 0 && ctrl.path.inspect(rq) => {
                    ctrl.announcer.kick();
                }
                _ => {}
            }
        }
        self.release(ctrl, queue);
    }

    /// Delivers a read, settles the status, and reports any damage.
    fn conclude(&mut self, ctrl: &Controller, rq: &Request, sig_error: Option<(SigError, u16)>) {
        let (info, from_target) = (rq.info(), sig_error.map_or(rq.status(), |it| it.1));
        let by_target = status::field(from_target).is_some();
        let damage = match (&self.route, &mut self.bounce) {
            (Route::Protected(plan), Some(Bounce { pages, .. })) => {
                ctrl.status.software_requests.add(1, Relaxed);
                match from_target {
                    0 if plan.is_read => deliver(rq, plan, pages).unwrap_or_else(|TooShort| {
                        rq.set_status(status::INTERNAL | status::DO_NOT_RETRY);
                        None
                    }),
                    _ if by_target => {
                        Converter::<KernelCrc, _>::new(plan.layout, pages.chunks_mut()).locate()
                    }
                    _ => None,
                }
            }
            (Route::Protected(plan), None) => sig_error.and_then(|it| offloaded_damage(it.0, plan)),
            (Route::PlainWithoutTuples, _) if from_target == 0 => {
                rq.bios().for_each(Bio::skip_checks);
                None
            }
            _ => None,
        };
        if let Some(damage) = damage {
            rq.set_status(status::of(damage.mismatch.field));
        }

        let with_pi = self.route != Route::PlainWithoutTuples && info.ms != 0;
        let is_misfit = status::code(from_target) == status::BAD_LENGTH && !info.is_passthrough;
        if is_misfit && ctrl.path.is_in_doubt(info.nsid, with_pi) {
            // The scan that is under way will drop this path, or adopt its format.
            rq.set_status(HOST_PATH_ERROR);
        }

        let Some(field) = status::field(rq.status()) else {
            return;
        };
        let (first, count) = damage.map_or((0, u64::from(info.length).saturating_add(1)), |it| {
            (it.block as u64, 1)
        });
        let start = info.slba.saturating_add(first);
        let finding = Finding {
            disk: rq.disk(),
            nsid: info.nsid,
            blocks: start..start.saturating_add(count),
            field,
            values: damage.map(|it| (it.mismatch.expected, it.mismatch.actual)),
            by_target,
        };
        ctrl.damage.record(ctrl.path.instance, finding);
    }
}
