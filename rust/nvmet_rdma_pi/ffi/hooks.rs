// SPDX-License-Identifier: GPL-2.0

//! The hooks of `include/linux/nvmet-rdma-pi.h`, which states what the caller promises. They only
//! convert arguments and results.
//!
//! A `dev` or a `queue` is *live* from when [`nvmet_rdma_pi_pd_alloc`] or
//! [`nvmet_rdma_pi_queue_create`] makes it with `into_foreign` until it is passed to the hook that
//! frees it. Where a hook requires a live one, that must hold until the hook returns.

use super::{
    header::{
        self,
        nvmet_rdma_pi_dev,
        nvmet_rdma_pi_engine,
        nvmet_rdma_pi_io,
        nvmet_rdma_pi_queue,
        nvmet_req, //
    },
    nvmet::{
        admin_info,
        command_info,
        Request, //
    }, //
};
use crate::{
    hosts::Role,
    offer,
    params::SHARED,
    queue::{
        Adapter,
        Queue,
        TARGET, //
    },
    transfer::{
        Hindrance,
        Transfer, //
    }, //
};
use core::ptr::{
    self,
    NonNull, //
};
use kernel::{
    error::from_result,
    prelude::*,
    types::ForeignOwnable, //
};
use pi_settings::Engine;
use verbs::{
    bindings::{
        ib_device,
        ib_mr_status,
        ib_pd,
        ib_qp,
        IB_MR_CHECK_SIG_STATUS, //
    },
    device::Device,
    rw::Qp, //
};

/// # Safety
///
/// `build` is a C string.
#[no_mangle]
unsafe extern "C" fn nvmet_rdma_pi_attach(build: *const c_char) -> c_int {
    // SAFETY: By the safety requirements `build` is a C string, and it is read only during the
    // call.
    let build = unsafe { CStr::from_char_ptr(build) };
    from_result(|| kernel_ext::check_build!("nvmet-rdma", build, header::rdma_pi_build).map(|()| 0))
}

/// # Safety
///
/// `device` stays registered during the call.
#[no_mangle]
unsafe extern "C" fn nvmet_rdma_pi_engine_for(device: *mut ib_device) -> nvmet_rdma_pi_engine {
    // SAFETY: By the safety requirements `device` stays registered during the call, which the
    // reference does not outlast.
    let device = unsafe { Device::from_raw(device) };
    match SHARED
        .pi_engine
        .get()
        .engine(device.has_integrity_handover())
    {
        Engine::None => header::NVMET_RDMA_PI_NONE,
        Engine::Software => header::NVMET_RDMA_PI_SOFTWARE,
        Engine::Offload => header::NVMET_RDMA_PI_OFFLOAD,
    }
}

/// # Safety
///
/// `device` stays registered during the call, and `dev` is a variable that nothing else is using.
#[no_mangle]
unsafe extern "C" fn nvmet_rdma_pi_pd_alloc(
    device: *mut ib_device,
    dev: *mut *mut nvmet_rdma_pi_dev,
) -> *mut ib_pd {
    // SAFETY: By the safety requirements `device` stays registered, and the reference to `dev` is
    // unique. Neither reference outlasts the call.
    let (device, dev) = unsafe { (Device::from_raw(device), &mut *dev) };
    let adapter = TARGET
        .get()
        .and_then(|it| Ok(KBox::new(Adapter::new(&it, device)?, GFP_KERNEL)?));
    adapter.map_or_else(Error::to_ptr, |adapter| {
        let pd = adapter.pd.as_raw();
        *dev = adapter.into_foreign().cast();
        pd
    })
}

/// # Safety
///
/// `dev` came from [`nvmet_rdma_pi_pd_alloc`], and is not used again.
#[no_mangle]
unsafe extern "C" fn nvmet_rdma_pi_pd_free(_pd: *mut ib_pd, dev: *mut nvmet_rdma_pi_dev) {
    // SAFETY: By the safety requirements `dev` is from `into_foreign` on a `KBox<Adapter>`, and is
    // neither borrowed nor taken back again.
    drop(unsafe { KBox::<Adapter>::from_foreign(dev.cast()) });
}

/// # Safety
///
/// `dev` is live. `qp` is a QP in its PD that was taken over, so that it has no MRs of its own, and
/// it outlives the result.
#[no_mangle]
unsafe extern "C" fn nvmet_rdma_pi_queue_create(
    dev: *mut nvmet_rdma_pi_dev,
    qp: *mut ib_qp,
    depth: u32,
    contexts: u32,
    may_have_pi: bool,
) -> *mut nvmet_rdma_pi_queue {
    // SAFETY: `dev` is live by the safety requirements, so it is a foreign `KBox<Adapter>` that is
    // not taken back during this borrow.
    let adapter = unsafe { KBox::<Adapter>::borrow(dev.cast()) };
    // SAFETY: By the safety requirements `qp` is a QP of this PD, so not null, and outlives the
    // queue that owns the result. Taking it over set `max_rdma_ctxs` to 0, so the core adds no MRs.
    let qp = unsafe { Qp::from_raw(NonNull::new_unchecked(qp), adapter.pd.clone()) };
    Queue::new(adapter, qp, depth as usize, contexts as usize, may_have_pi)
        .and_then(|queue| Ok(KBox::new(queue, GFP_KERNEL)?))
        .map_or_else(Error::to_ptr, |queue| queue.into_foreign().cast())
}

/// # Safety
///
/// `queue` came from [`nvmet_rdma_pi_queue_create`], and is not used again.
#[no_mangle]
unsafe extern "C" fn nvmet_rdma_pi_queue_destroy(queue: *mut nvmet_rdma_pi_queue) {
    // SAFETY: By the safety requirements `queue` is from `into_foreign` on a `KBox<Queue>`, and is
    // neither borrowed nor taken back again.
    drop(unsafe { KBox::<Queue>::from_foreign(queue.cast()) });
}

/// # Safety
///
/// `queue` is live, and both names are C strings.
#[no_mangle]
unsafe extern "C" fn nvmet_rdma_pi_queue_join(
    queue: *mut nvmet_rdma_pi_queue,
    subsystem: *const c_char,
    host: *const c_char,
    is_admin: bool,
    has_pi: bool,
) -> c_int {
    // SAFETY: By the safety requirements the names are C strings, and `queue` is live, so a foreign
    // `KBox<Queue>`. No reference outlasts the call.
    let (queue, subsystem, host) = unsafe {
        (
            KBox::<Queue>::borrow(queue.cast()),
            CStr::from_char_ptr(subsystem),
            CStr::from_char_ptr(host),
        )
    };
    let role = match (is_admin, has_pi) {
        (true, true) => Role::Admin,
        (true, false) => Role::Unprotected,
        (false, _) => Role::Io,
    };
    from_result(|| {
        queue
            .member
            .populate(TARGET.get()?.subsystems.join(subsystem, host, role)?);
        Ok(0)
    })
}

/// # Safety
///
/// `queue` is live.
#[no_mangle]
unsafe extern "C" fn nvmet_rdma_pi_queue_withdraw(queue: *mut nvmet_rdma_pi_queue) {
    // SAFETY: It came from `into_foreign`, and is not destroyed during the call.
    unsafe { KBox::<Queue>::borrow(queue.cast()) }.part();
}

/// # Safety
///
/// `queue` is live. `req` is an admin command of its controller, which the core is completing in
/// this thread.
#[no_mangle]
unsafe extern "C" fn nvmet_rdma_pi_admin_done(
    queue: *mut nvmet_rdma_pi_queue,
    req: *mut nvmet_req,
    inline_size: u32,
) {
    // SAFETY: By the safety requirements `queue` is live, and this thread is completing `req`, as
    // `admin_info` needs. So the backing has finished with it, and its memory is freed only after
    // the response, as `Request` needs.
    let (queue, info, req) = unsafe {
        (
            KBox::<Queue>::borrow(queue.cast()),
            admin_info(req),
            Request::new(req),
        )
    };
    if info.is_shut_down {
        queue.part();
    }
    if let Some(what) = info.identify {
        let terms = queue.terms().filter(|_| info.has_pi);
        offer::correct(&req, what, terms, inline_size, queue.has_handover());
    }
}

/// The place in a command for its [`Transfer`], which is there if `started` is set.
fn slot(io: &mut nvmet_rdma_pi_io) -> *mut Transfer {
    const { assert!(size_of::<Transfer>() <= size_of::<[u64; 26]>()) };
    const { assert!(align_of::<Transfer>() <= 8) };
    let state: &mut [u64; 26] = &mut io.state;
    ptr::from_mut(state).cast()
}

/// Runs one step of a command's transfer, and shows the driver what that leaves.
///
/// # Safety
///
/// `queue` is live, this thread has sole use of `io`, and only these hooks have written to that.
unsafe fn step(
    queue: *mut nvmet_rdma_pi_queue,
    io: *mut nvmet_rdma_pi_io,
    run: impl FnOnce(&mut Transfer, &Queue) -> u16,
) -> u16 {
    // SAFETY: By the safety requirements `queue` is live, so a foreign `KBox<Queue>`, and the
    // reference to `io` is unique. Neither reference leaves the call.
    let (queue, io) = unsafe { (KBox::<Queue>::borrow(queue.cast()), &mut *io) };
    if !io.started {
        return 0;
    }
    // SAFETY: By the safety requirements only these hooks have written to `io`, and they set
    // `started` only while the slot holds a transfer.
    let transfer = unsafe { &mut *slot(io) };
    let status = run(transfer, queue);
    // The driver posts a transfer of these pages only between the hooks that touch them.
    let pages = transfer.pages().map(|it| it.as_raw());
    let ((bounce, nents), has_work) = (pages.unwrap_or((ptr::null_mut(), 0)), transfer.has_work());
    (io.bounce, io.nents, io.has_work) = (bounce, nents as c_int, has_work);
    status
}

/// # Safety
///
/// `queue` and `io` are as [`step`] requires. `io` and `metadata_len` belong to `req`, which this
/// thread holds, and which is initialised and has not run yet.
#[no_mangle]
unsafe extern "C" fn nvmet_rdma_pi_io_start(
    queue: *mut nvmet_rdma_pi_queue,
    io: *mut nvmet_rdma_pi_io,
    req: *mut nvmet_req,
    metadata_len: *mut usize,
) -> c_int {
    // SAFETY: By the safety requirements `queue` is live, so a foreign `KBox<Queue>`, and this
    // thread holds `req`, which is initialised and not completed.
    let (own_queue, info) = unsafe { (KBox::<Queue>::borrow(queue.cast()), command_info(req)) };
    let transfer = match Transfer::start(own_queue, &info) {
        Ok(transfer) => transfer,
        Err(Hindrance::Wait) => return EAGAIN.to_errno(),
        Err(Hindrance::Fail(status)) => return status.into(),
    };
    // SAFETY: By the safety requirements this thread has sole use of `io` and of the length, as
    // parts of `req`, and may call `step`. The slot is large enough and aligned, as `slot` asserts,
    // and is filled before `started` is set.
    unsafe {
        metadata_len.write(transfer.metadata_len());
        slot(&mut *io).write(transfer);
        (*io).started = true;
        step(queue, io, |_, _| 0).into()
    }
}

/// # Safety
///
/// `queue` and `io` are as [`step`] requires. `io` belongs to `req`, which the backing has
/// completed, and which this thread holds with its memory.
#[no_mangle]
unsafe extern "C" fn nvmet_rdma_pi_io_executed(
    queue: *mut nvmet_rdma_pi_queue,
    io: *mut nvmet_rdma_pi_io,
    req: *mut nvmet_req,
) -> u16 {
    // SAFETY: The safety requirements include those of `step`. They also give this thread `req` and
    // its memory, with the backing done, as `Request` needs.
    unsafe {
        step(queue, io, |it, queue| {
            it.executed(queue, &Request::new(req))
        })
    }
}

/// # Safety
///
/// `queue` and `io` are as [`step`] requires, and `status` is initialised. `io` belongs to `req`,
/// which this thread holds with its memory, and which is not at the backing.
#[no_mangle]
unsafe extern "C" fn nvmet_rdma_pi_io_moved(
    queue: *mut nvmet_rdma_pi_queue,
    io: *mut nvmet_rdma_pi_io,
    req: *mut nvmet_req,
    status: *const ib_mr_status,
) -> u16 {
    // SAFETY: By the safety requirements `status` is initialised, and the caller keeps it.
    let status = unsafe { &*status };
    let error = (status.fail_status & IB_MR_CHECK_SIG_STATUS != 0).then_some(status.sig_err);
    // SAFETY: The safety requirements include those of `step`. They also give this thread `req` and
    // its memory, away from the backing, as `Request` needs.
    unsafe {
        step(queue, io, |it, queue| {
            it.moved(queue, &Request::new(req), error)
        })
    }
}

/// # Safety
///
/// `queue` and `io` are as [`step`] requires, and nothing of the command is mapped for DMA.
#[no_mangle]
unsafe extern "C" fn nvmet_rdma_pi_io_end(
    queue: *mut nvmet_rdma_pi_queue,
    io: *mut nvmet_rdma_pi_io,
) {
    // SAFETY: By the safety requirements `queue` is live, so a foreign `KBox<Queue>`, and the
    // reference to `io` is unique.
    let (queue, io) = unsafe { (KBox::<Queue>::borrow(queue.cast()), &mut *io) };
    if core::mem::take(&mut io.started) {
        (io.bounce, io.has_work) = (ptr::null_mut(), false);
        // SAFETY: The slot held a transfer while `started` was set, and is not read again.
        unsafe { slot(io).read() }.release(queue);
    }
}

kernel_ext::check_hooks!(
    header,
    nvmet_rdma_pi_attach(_),
    nvmet_rdma_pi_engine_for(_),
    nvmet_rdma_pi_pd_alloc(_, _),
    nvmet_rdma_pi_pd_free(_, _),
    nvmet_rdma_pi_queue_create(_, _, _, _, _),
    nvmet_rdma_pi_queue_destroy(_),
    nvmet_rdma_pi_queue_join(_, _, _, _, _),
    nvmet_rdma_pi_queue_withdraw(_),
    nvmet_rdma_pi_admin_done(_, _, _),
    nvmet_rdma_pi_io_start(_, _, _, _),
    nvmet_rdma_pi_io_executed(_, _, _),
    nvmet_rdma_pi_io_moved(_, _, _, _),
    nvmet_rdma_pi_io_end(_, _),
);
