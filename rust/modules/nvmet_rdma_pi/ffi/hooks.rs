// SPDX-License-Identifier: GPL-2.0

//! The hooks of `include/linux/nvmet-rdma-pi.h` for devices and queues. That header states what the
//! caller promises. The hooks only convert arguments and results.
//!
//! A `dev` or a `queue` is *live* from when [`nvmet_rdma_pi_pd_alloc`] or
//! [`nvmet_rdma_pi_queue_create`] makes it with `into_foreign` until it is passed to the hook that
//! frees it. Where a hook requires a live `dev` or `queue`, the pointer must stay live until the
//! hook returns.

use super::{
    command::Driver,
    header::{
        self,
        nvmet_rdma_pi_dev,
        nvmet_rdma_pi_queue,
        nvmet_rdma_pi_queue_attr,
        nvmet_req,
        nvmet_sq, //
    },
    nvmet::{
        admin_info,
        connect,
        ActiveRequest, //
    }, //
};
use crate::{
    admin,
    params::SHARED,
    queue::{
        Adapter,
        Queue,
        TARGET, //
    },
    wait_list::WaitList, //
};
use core::ptr::NonNull;
use kernel::{
    error::from_result,
    prelude::*,
    types::ForeignOwnable, //
};
use kernel_ext::work::Worker;
use pi_settings::Engine;
use pi_target::grant::Grant;
use verbs::{
    bindings::{
        ib_device,
        ib_pd,
        ib_qp_cap,
        IB_QP_CREATE_INTEGRITY_EN, //
    },
    device::Device,
    rw::{
        self,
        Qp, //
    }, //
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
/// `device` stays registered during the call, and has the port `port`. `cap`, `create_flags` and
/// `attr` point to initialised values that nothing else is using.
#[no_mangle]
unsafe extern "C" fn nvmet_rdma_pi_qp_prepare(
    device: *mut ib_device,
    port: u32,
    cap: *mut ib_qp_cap,
    create_flags: *mut u32,
    attr: *mut nvmet_rdma_pi_queue_attr,
) {
    // SAFETY: By the safety requirements `device` stays registered, and the other references are
    // unique. None of them outlasts the call.
    let (device, cap, flags, attr) = unsafe {
        (
            Device::from_raw(device),
            &mut *cap,
            &mut *create_flags,
            &mut *attr,
        )
    };
    let engine = SHARED
        .pi_engine
        .get()
        .engine(device.has_integrity_handover());
    if attr.may_have_pi && engine == Engine::Offload {
        *flags |= IB_QP_CREATE_INTEGRITY_EN as u32;
    }
    // SAFETY: By the safety requirements `device` has that port.
    attr.contexts = unsafe { rw::keep_core_from_making_mrs(device, port, cap, *flags) };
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
        .and_then(|target| Ok(KBox::new(Adapter::new(&target, device)?, GFP_KERNEL)?));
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

/// What a pointer to a `nvmet_rdma_pi_queue` owns.
type OwnedWaitList = Pin<KBox<Worker<WaitList>>>;

/// Borrows the wait list, and with it the [`Queue`], that the driver knows as `queue`.
///
/// # Safety
///
/// `queue` is live for `'a`.
#[inline]
pub(super) unsafe fn wait_list<'a>(queue: *mut nvmet_rdma_pi_queue) -> &'a Worker<WaitList> {
    // SAFETY: By the safety requirements `queue` is from `into_foreign` on an `OwnedWaitList`, and
    // is not taken back during `'a`.
    unsafe { OwnedWaitList::borrow(queue.cast()) }.get_ref()
}

/// # Safety
///
/// `dev` is live, and `attr` is as the header describes it.
#[no_mangle]
unsafe extern "C" fn nvmet_rdma_pi_queue_create(
    dev: *mut nvmet_rdma_pi_dev,
    attr: *const nvmet_rdma_pi_queue_attr,
) -> *mut nvmet_rdma_pi_queue {
    // SAFETY: `dev` is live by the safety requirements, so it is a foreign `KBox<Adapter>` that is
    // not taken back during this borrow. `attr` is initialised, and the caller keeps it.
    let (adapter, attr) = unsafe { (KBox::<Adapter>::borrow(dev.cast()), &*attr) };
    // SAFETY: By the safety requirements `attr.qp` is a QP of this PD, so not null.
    // `nvmet_rdma_pi_qp_prepare` set `max_rdma_ctxs` to 0, so the core adds no MRs. The QP and
    // `attr.sq` outlive the result.
    let (qp, driver) = unsafe {
        (
            Qp::from_raw(NonNull::new_unchecked(attr.qp), adapter.pd.clone()),
            Driver::new(attr.driver, attr.sq),
        )
    };
    Queue::new(
        adapter,
        qp,
        attr.depth as usize,
        attr.contexts as usize,
        attr.may_have_pi,
    )
    .and_then(|queue| WaitList::new(queue, driver, attr.commands as usize, &adapter.wait_list_wq))
    .map_or_else(Error::to_ptr, |wait_list| wait_list.into_foreign().cast())
}

/// # Safety
///
/// `queue` is live.
#[no_mangle]
unsafe extern "C" fn nvmet_rdma_pi_queue_stop(queue: *mut nvmet_rdma_pi_queue) {
    // SAFETY: By the safety requirements `queue` is live.
    WaitList::stop(unsafe { wait_list(queue) });
}

/// # Safety
///
/// `queue` came from [`nvmet_rdma_pi_queue_create`], and is not used again.
#[no_mangle]
unsafe extern "C" fn nvmet_rdma_pi_queue_destroy(queue: *mut nvmet_rdma_pi_queue) {
    // SAFETY: By the safety requirements `queue` is from `into_foreign` on an `OwnedWaitList`, and
    // is neither borrowed nor taken back again.
    drop(unsafe { OwnedWaitList::from_foreign(queue.cast()) });
}

/// # Safety
///
/// `queue` is live, and `sq` has a controller during the call.
#[no_mangle]
unsafe extern "C" fn nvmet_rdma_pi_queue_join(
    queue: *mut nvmet_rdma_pi_queue,
    sq: *mut nvmet_sq,
) -> c_int {
    // SAFETY: By the safety requirements `queue` is live and `sq` has a controller. Neither result
    // outlasts the call.
    let (wait_list, connect) = unsafe { (wait_list(queue), connect(sq)) };
    from_result(|| wait_list.job().queue.join(&connect).map(c_int::from))
}

/// # Safety
///
/// `queue` is live.
#[no_mangle]
unsafe extern "C" fn nvmet_rdma_pi_queue_has_long_commands(
    queue: *mut nvmet_rdma_pi_queue,
) -> bool {
    // SAFETY: By the safety requirements `queue` is live.
    unsafe { wait_list(queue) }.job().queue.grant() == Grant::Full
}

/// # Safety
///
/// `queue` is live.
#[no_mangle]
unsafe extern "C" fn nvmet_rdma_pi_queue_withdraw(queue: *mut nvmet_rdma_pi_queue) {
    // SAFETY: By the safety requirements `queue` is live.
    unsafe { wait_list(queue) }
        .job()
        .queue
        .mark_disconnected_for_good();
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
    // `admin_info` needs. So the backing has finished with it, and its memory, its controller and
    // its namespace are let go only after the response, as `ActiveRequest` needs.
    let (queue, info, req) = unsafe {
        (
            &wait_list(queue).job().queue,
            admin_info(req),
            ActiveRequest::new(req),
        )
    };
    if info.is_shut_down {
        queue.mark_disconnected_for_good();
    }
    if let Some(what) = info.identify {
        admin::correct(&req, what, queue.config(), inline_size);
    }
}

kernel_ext::check_hooks!(
    header,
    nvmet_rdma_pi_attach(_),
    nvmet_rdma_pi_qp_prepare(_, _, _, _, _),
    nvmet_rdma_pi_pd_alloc(_, _),
    nvmet_rdma_pi_pd_free(_, _),
    nvmet_rdma_pi_queue_create(_, _),
    nvmet_rdma_pi_queue_stop(_),
    nvmet_rdma_pi_queue_destroy(_),
    nvmet_rdma_pi_queue_join(_, _),
    nvmet_rdma_pi_queue_has_long_commands(_),
    nvmet_rdma_pi_queue_withdraw(_),
    nvmet_rdma_pi_admin_done(_, _, _),
);
