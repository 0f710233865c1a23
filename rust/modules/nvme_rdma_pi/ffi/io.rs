// SPDX-License-Identifier: GPL-2.0

//! The hooks of `include/linux/nvme-rdma-pi.h` that a request passes through.
//!
//! The driver calls each with a request that its thread holds. That gives the thread sole use of
//! the request's `io`, whose `state` holds a [`State`] exactly while `started` is set, and whose
//! `attempt` holds an [`Attempt`] once `has_attempt` is.

use super::{
    header::{
        self,
        nvme_rdma_pi_ctrl,
        nvme_rdma_pi_io,
        nvme_rdma_pi_outcome,
        nvme_rdma_pi_queue, //
    },
    hooks::{
        controller,
        open_queue, //
    },
    nvme::Request, //
};
use crate::{
    identify,
    transfer::{
        self,
        Outcome,
        Transfer,
        TransferMethod, //
    }, //
};
use core::ptr;
use kernel::{
    bindings::{
        request,
        work_struct, //
    },
    container_of,
    error::from_result,
    prelude::*, //
};
use pi_host::attempt::{
    Attempt,
    Next, //
};
use verbs::bindings::{
    ib_mr,
    IB_MR_CHECK_SIG_STATUS, //
};

/// What the `state` of a request holds while `started` is set.
///
/// # Invariants
///
/// The pointers are the arguments of [`nvme_rdma_pi_io_start`]. They stay valid until the request
/// is completed or requeued, since the driver closes no queue before that.
struct State {
    transfer: Transfer,
    ctrl: *mut nvme_rdma_pi_ctrl,
    queue: *mut nvme_rdma_pi_queue,
    rq: *mut request,
}

/// The place in `io` for a [`State`], which holds one only while `started` is set.
fn state(io: &mut nvme_rdma_pi_io) -> *mut State {
    const { assert!(size_of::<State>() <= size_of::<[u64; 24]>() && align_of::<State>() <= 8) };
    let state: &mut [u64; 24] = &mut io.state;
    ptr::from_mut(state).cast()
}

/// The place that keeps an [`Attempt`] from one attempt at a request to the next. `is_new` resets
/// the `Attempt`, for a new request.
///
/// # Safety
///
/// Only this function has set `has_attempt` in `io`, or written to its `attempt`.
unsafe fn attempt(io: &mut nvme_rdma_pi_io, is_new: bool) -> &mut Attempt {
    const { assert!(size_of::<Attempt>() <= size_of::<[u64; 10]>() && align_of::<Attempt>() <= 8) };
    let place: &mut [u64; 10] = &mut io.attempt;
    let place = ptr::from_mut(place).cast::<Attempt>();
    let is_empty = !core::mem::replace(&mut io.has_attempt, true);
    // SAFETY: The place is large enough and aligned, as asserted, and stays borrowed with `io`.
    // By the safety requirements only this function sets `has_attempt`, and it fills the place if
    // that was clear.
    unsafe {
        if is_new || is_empty {
            place.write(Attempt::default());
        }
        &mut *place
    }
}

/// Tells the driver how to map the request, through the public fields of `io`.
#[inline]
fn describe(io: &mut nvme_rdma_pi_io, method: &mut TransferMethod) {
    // The driver maps these pages, and the transfer leaves them alone until it ends.
    let none = (ptr::null_mut(), 0);
    let ((bounce, nents), (tuples, tuple_nents)) = match method {
        TransferMethod::AsIs | TransferMethod::Offload(_, None) => (none, none),
        TransferMethod::Offload(_, Some(tuples)) => (none, tuples.pages.as_raw()),
        TransferMethod::Software(_, bounce) => (bounce.pages.as_raw(), none),
    };
    (io.bounce, io.tuples, io.nents) = (bounce, tuples, nents.max(tuple_nents) as c_int);
    io.offload = matches!(method, TransferMethod::Offload(..));
    if let Some(layout) = method.plan().map(|plan| &plan.layout) {
        io.wire_len = layout.wire_len() as u32;
        io.block_shift = layout.wire.block_size.trailing_zeros() as u8;
        io.pi_type = layout.wire.pi.map_or(0, |pi| pi.pi_type as u8);
    }
}

/// Runs [`Transfer::start`], and keeps the result in `io` until the request ends.
///
/// # Safety
///
/// This thread holds `rq`, which `io` is part of. The request belongs to `queue`, an open queue of
/// the live `ctrl`, and both stay so until it has ended.
#[no_mangle]
unsafe extern "C" fn nvme_rdma_pi_io_start(
    ctrl: *mut nvme_rdma_pi_ctrl,
    queue: *mut nvme_rdma_pi_queue,
    io: *mut nvme_rdma_pi_io,
    rq: *mut request,
) -> c_int {
    // SAFETY: By the safety requirements `ctrl` and `queue` outlast this call, and this thread
    // holds `rq`, which makes the reference to `io` unique.
    let (own_ctrl, own_queue, io, own_rq) = unsafe {
        (
            controller(ctrl),
            open_queue(queue),
            &mut *io,
            Request::new(rq),
        )
    };
    from_result(|| {
        // The core clears the status of a new request, and a request that is tried again still has
        // its error. So status 0 means a first attempt.
        // SAFETY: The driver leaves `attempt` and `has_attempt`, which start as zeros, to this
        // file.
        let attempt = unsafe { attempt(io, own_rq.status() == 0) };
        let started = Transfer::start(&own_ctrl, &own_queue, &own_rq, attempt);
        let mut transfer = started.inspect_err(|_| transfer::prepare_failover(&own_rq))?;
        describe(io, &mut transfer.method);
        (io.mr_status.fail_status, io.started) = (0, true);
        // INVARIANT: The pointers are this call's arguments, which the safety requirements keep.
        // SAFETY: The place is large enough and aligned, as `state` asserts.
        unsafe {
            state(io).write(State {
                transfer,
                ctrl,
                queue,
                rq,
            })
        };
        Ok(0)
    })
}

/// Runs [`Transfer::copy`] for a request whose own memory the driver could not map.
///
/// # Safety
///
/// `io` is started, and is part of a request that this thread holds.
#[no_mangle]
unsafe extern "C" fn nvme_rdma_pi_io_copy(io: *mut nvme_rdma_pi_io) -> c_int {
    // SAFETY: By the safety requirements this thread holds the request that `io` is part of, so the
    // reference is unique.
    let io = unsafe { &mut *io };
    // SAFETY: `io` is started by the safety requirements, so the place holds a `State`. The `State`
    // is written back below, and nothing reads the place before then.
    let mut own = unsafe { state(io).read() };
    // SAFETY: `own.ctrl`, `own.queue` and `own.rq` are valid by the state's invariants, and this
    // thread holds the request.
    let (ctrl, queue, rq) = unsafe {
        (
            controller(own.ctrl),
            open_queue(own.queue),
            Request::new(own.rq),
        )
    };
    let copied = own.transfer.copy(&ctrl, &queue, &rq);
    describe(io, &mut own.transfer.method);
    // SAFETY: The place is large enough and aligned, as `state` asserts. Its value was moved out
    // above, so none is lost.
    unsafe { state(io).write(own) };
    from_result(|| copied.map(|()| 0))
}

/// Returns the request's MR, or null if the request must wait for one.
///
/// # Safety
///
/// `queue` is open, and `io` is part of one of its requests, which this thread holds.
#[no_mangle]
unsafe extern "C" fn nvme_rdma_pi_io_mr(
    queue: *mut nvme_rdma_pi_queue,
    io: *mut nvme_rdma_pi_io,
) -> *mut ib_mr {
    // SAFETY: By the safety requirements `queue` stays open during the call, and this thread holds
    // the request, so the reference to `io` is unique.
    let (queue, io) = unsafe { (open_queue(queue), &mut *io) };
    // SAFETY: The place holds a state while `started` is set.
    let state = io.started.then(|| unsafe { &mut *state(io) });
    let mr = state.and_then(|state| state.transfer.mr(&queue));
    mr.map_or(ptr::null_mut(), |mr| mr.as_raw())
}

/// Ends a request. Returns whether it is to be completed, and requeues it if not.
///
/// # Safety
///
/// `io` is started, and is part of `rq`. This thread holds `rq`, and gives it up unless the result
/// is true.
unsafe fn end(io: *mut nvme_rdma_pi_io, rq: &Request, outcome: Outcome) -> bool {
    // SAFETY: This thread has sole use of `io`, and the reference is last used before the requeue.
    let io = unsafe { &mut *io };
    io.started = false;
    // SAFETY: The place held a state, and is not read again now that `started` is clear.
    let state = unsafe { state(io).read() };
    // SAFETY: `state.ctrl` and `state.queue` are valid by the invariants of the state, until the
    // requeue.
    let (ctrl, queue) = unsafe { (controller(state.ctrl), open_queue(state.queue)) };
    if outcome == Outcome::Answered && identify::intercepted_cns(rq.info()).is_some() {
        identify::receive(&ctrl.path, &ctrl.bounce_reserve, rq);
    }
    let has_error = io.mr_status.fail_status & IB_MR_CHECK_SIG_STATUS != 0;
    let sig_error = has_error.then_some(io.mr_status.sig_err);
    // SAFETY: The driver leaves `attempt` and `has_attempt`, which start as zeros, to this file.
    let attempt = unsafe { attempt(io, false) };
    let done = match state
        .transfer
        .end((&ctrl, &queue), rq, attempt, outcome, sig_error)
    {
        Next::Complete => return true,
        Next::Continue(done) => done,
        Next::Retry(_) => 0,
    };
    // SAFETY: The request was answered and has nothing mapped, and the caller gives it up.
    unsafe { header::rust_nvme_rq_requeue(state.rq, done) };
    false
}

/// The work function that ends and completes a request which [`nvme_rdma_pi_io_end`] has left to a
/// worker.
///
/// # Safety
///
/// `work` is that of an `io` which is started, and whose answered request is left to this call.
unsafe extern "C" fn end_later(work: *mut work_struct) {
    // SAFETY: `work` lies in an `io`, which only this thread uses. Its state names the request.
    unsafe {
        let io = container_of!(work, nvme_rdma_pi_io, work);
        let rq = (*state(&mut *io)).rq;
        if end(io, &Request::new(rq), Outcome::Answered) {
            header::rust_nvme_rq_complete(rq);
        }
    }
}

/// Ends the request with [`end`], either at once or in a worker.
///
/// # Safety
///
/// This thread holds `rq`, which `io` is part of, and nothing of it is mapped for DMA. If the
/// result is false, the caller does not touch either again.
#[no_mangle]
unsafe extern "C" fn nvme_rdma_pi_io_end(
    io: *mut nvme_rdma_pi_io,
    rq: *mut request,
    outcome: nvme_rdma_pi_outcome,
) -> bool {
    // SAFETY: Holding the request gives this thread sole use of it and of `io`, whose place holds a
    // state while `started` is set.
    let (rq, state) = unsafe { (Request::new(rq), (*io).started.then(|| &*state(&mut *io))) };
    let Some(state) = state else {
        if outcome == header::NVME_RDMA_PI_UNSENT {
            transfer::prepare_failover(&rq);
        }
        return true;
    };
    let outcome = match outcome {
        header::NVME_RDMA_PI_UNSENT => Outcome::Unsent,
        header::NVME_RDMA_PI_ANSWERED => Outcome::Answered,
        _ => Outcome::Abandoned,
    };
    // `identify::receive` sleeps, so a worker always ends an Identify that it must see.
    let is_reply = identify::intercepted_cns(rq.info()).is_some();
    if outcome != Outcome::Answered || !is_reply && !state.transfer.is_slow_to_end(&rq) {
        // SAFETY: `io` is started, and the driver completes the request only if this returns true.
        return unsafe { end(io, &rq, outcome) };
    }
    // SAFETY: The controller is valid by the invariants of the state, until the worker ends the
    // request. The workqueue is cloned from the controller before that worker can start.
    let completions = &unsafe { controller(state.ctrl) }.completions;
    let workers = if is_reply {
        &completions.replies
    } else {
        &completions.reads
    }
    .clone();
    // SAFETY: The driver leaves the request and its `work` alone once this hook has returned
    // false, and any thread may end a request.
    unsafe { workers.run(&raw mut (*io).work, end_later) };
    false
}

kernel_ext::check_hooks!(
    header,
    nvme_rdma_pi_io_start(_, _, _, _),
    nvme_rdma_pi_io_copy(_),
    nvme_rdma_pi_io_mr(_, _),
    nvme_rdma_pi_io_end(_, _, _),
);
