// SPDX-License-Identifier: GPL-2.0

//! The hooks of `include/linux/nvmet-rdma-pi.h`, which states what the caller promises. They only
//! convert arguments and results.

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
        command_info,
        Request, //
    }, //
};
use crate::{
    queue::{
        Adapter,
        Queue,
        PARAMS,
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
        ib_pd,
        ib_qp, //
    },
    device::Device,
    rw::Qp, //
};

/// # Safety
///
/// `build` is a C string.
#[no_mangle]
unsafe extern "C" fn nvmet_rdma_pi_attach(build: *const c_char) -> c_int {
    // SAFETY: By the caller's promise.
    let build = unsafe { CStr::from_char_ptr(build) };
    from_result(|| kernel_ext::check_build!("nvmet-rdma", build, header::rdma_pi_build).map(|()| 0))
}

/// # Safety
///
/// `device` stays registered during the call.
#[no_mangle]
unsafe extern "C" fn nvmet_rdma_pi_engine_for(device: *mut ib_device) -> nvmet_rdma_pi_engine {
    // SAFETY: By the caller's promise.
    let device = unsafe { Device::from_raw(device) };
    match PARAMS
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
/// `device` stays registered during the call, and `dev` can be written.
#[no_mangle]
unsafe extern "C" fn nvmet_rdma_pi_pd_alloc(
    device: *mut ib_device,
    dev: *mut *mut nvmet_rdma_pi_dev,
) -> *mut ib_pd {
    // SAFETY: By the caller's promise. This is a hook, and no reference leaves it.
    let (device, dev, target) = unsafe { (Device::from_raw(device), &mut *dev, TARGET.get()) };
    let adapter = target.and_then(|it| Ok(KBox::new(Adapter::new(it, device)?, GFP_KERNEL)?));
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
    // SAFETY: By the caller's promise.
    drop(unsafe { KBox::<Adapter>::from_foreign(dev.cast()) });
}

/// # Safety
///
/// `dev` is live, and `qp` is as the header says and outlives the result.
#[no_mangle]
unsafe extern "C" fn nvmet_rdma_pi_queue_create(
    dev: *mut nvmet_rdma_pi_dev,
    qp: *mut ib_qp,
    depth: u32,
    contexts: u32,
) -> *mut nvmet_rdma_pi_queue {
    // SAFETY: By the caller's promise.
    let adapter = unsafe { KBox::<Adapter>::borrow(dev.cast()) };
    // SAFETY: By the caller's promise.
    let qp = unsafe { Qp::from_raw(NonNull::new_unchecked(qp), adapter.pd.clone()) };
    Queue::new(adapter, qp, depth as usize, contexts as usize)
        .and_then(|queue| Ok(KBox::new(queue, GFP_KERNEL)?))
        .map_or_else(Error::to_ptr, |queue| queue.into_foreign().cast())
}

/// # Safety
///
/// `queue` came from [`nvmet_rdma_pi_queue_create`], and is not used again.
#[no_mangle]
unsafe extern "C" fn nvmet_rdma_pi_queue_destroy(queue: *mut nvmet_rdma_pi_queue) {
    // SAFETY: By the caller's promise.
    drop(unsafe { KBox::<Queue>::from_foreign(queue.cast()) });
}

/// The place in a command for its [`Transfer`], which is there if `started` is set.
fn slot(io: &mut nvmet_rdma_pi_io) -> *mut Transfer {
    const { assert!(size_of::<Transfer>() <= size_of::<[u64; 20]>()) };
    const { assert!(align_of::<Transfer>() <= 8) };
    let state: &mut [u64; 20] = &mut io.state;
    ptr::from_mut(state).cast()
}

/// # Safety
///
/// The arguments are as the header says.
#[no_mangle]
unsafe extern "C" fn nvmet_rdma_pi_io_start(
    queue: *mut nvmet_rdma_pi_queue,
    io: *mut nvmet_rdma_pi_io,
    req: *mut nvmet_req,
) -> c_int {
    // SAFETY: By the caller's promise.
    let (queue, io, info) = unsafe {
        (
            KBox::<Queue>::borrow(queue.cast()),
            &mut *io,
            command_info(req),
        )
    };
    let mut transfer = match Transfer::start(queue, &info) {
        Ok(transfer) => transfer,
        Err(Hindrance::Wait) => return EAGAIN.to_errno(),
        Err(Hindrance::Fail(status)) => return status.into(),
    };
    // The driver posts a transfer of these pages only between the hooks that touch them.
    let (bounce, nents) = transfer
        .pages()
        .map_or((ptr::null_mut(), 0), |it| it.as_raw());
    (io.bounce, io.nents, io.started) = (bounce, nents as c_int, true);
    // SAFETY: The slot is large enough and aligned, as `slot` asserts.
    unsafe { slot(io).write(transfer) };
    0
}

/// # Safety
///
/// The arguments are as the header says, and the command has its memory.
#[no_mangle]
unsafe extern "C" fn nvmet_rdma_pi_io_fill(
    queue: *mut nvmet_rdma_pi_queue,
    io: *mut nvmet_rdma_pi_io,
    req: *mut nvmet_req,
) {
    // SAFETY: By the caller's promise.
    let (queue, io, req) = unsafe {
        (
            KBox::<Queue>::borrow(queue.cast()),
            &mut *io,
            Request::new(req),
        )
    };
    if io.started {
        // SAFETY: The slot holds a transfer while `started` is set.
        unsafe { &mut *slot(io) }.fill(queue, &req);
    }
}

/// # Safety
///
/// The arguments are as the header says, and a command that has `transferred` has its memory.
#[no_mangle]
unsafe extern "C" fn nvmet_rdma_pi_io_end(
    queue: *mut nvmet_rdma_pi_queue,
    io: *mut nvmet_rdma_pi_io,
    req: *mut nvmet_req,
    transferred: bool,
) -> u16 {
    // SAFETY: By the caller's promise.
    let (queue, io) = unsafe { (KBox::<Queue>::borrow(queue.cast()), &mut *io) };
    if !core::mem::take(&mut io.started) {
        return 0;
    }
    io.bounce = ptr::null_mut();
    // SAFETY: The slot held a transfer while `started` was set, and is not read again.
    let transfer = unsafe { slot(io).read() };
    // SAFETY: By the caller's promise.
    let req = transferred.then(|| unsafe { Request::new(req) });
    transfer.end(queue, req.as_ref())
}

kernel_ext::check_hooks!(
    header,
    nvmet_rdma_pi_attach(_),
    nvmet_rdma_pi_engine_for(_),
    nvmet_rdma_pi_pd_alloc(_, _),
    nvmet_rdma_pi_pd_free(_, _),
    nvmet_rdma_pi_queue_create(_, _, _, _),
    nvmet_rdma_pi_queue_destroy(_),
    nvmet_rdma_pi_io_start(_, _, _),
    nvmet_rdma_pi_io_fill(_, _, _),
    nvmet_rdma_pi_io_end(_, _, _, _),
);
