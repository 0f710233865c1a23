// SPDX-License-Identifier: GPL-2.0

//! The hooks of `nvme_rdma_pi.h`, which states what the caller promises. They only convert
//! arguments and results.

use crate::{
    controller::{
        Controller,
        DeviceSource, //
    },
    params, //
};
use header::{
    nvme_rdma_pi_ctrl,
    nvme_rdma_pi_queue, //
};
use kernel::{
    error::from_result,
    prelude::*,
    types::ForeignOwnable, //
};
use rdma::{
    bindings::{
        ib_device,
        ib_mr,
        ib_pd, //
    },
    device::{
        Device,
        Pd, //
    },
    mr::{
        Mr,
        MrKind, //
    }, //
};

#[allow(dead_code, non_camel_case_types, unreachable_pub)]
mod header {
    use rdma::bindings::*;

    include!(env!("RUST_BINDINGS"));
}

type Queue = crate::queue::Queue<DeviceSource>;

/// # Safety
///
/// `ctrl` came from [`nvme_rdma_pi_ctrl_create`], and is not destroyed during `'a`.
unsafe fn controller<'a>(ctrl: *mut nvme_rdma_pi_ctrl) -> &'a Controller {
    // SAFETY: By the caller's promise.
    unsafe { <Pin<KBox<Controller>>>::borrow(ctrl.cast()) }.get_ref()
}

#[no_mangle]
extern "C" fn nvme_rdma_pi_set_driver_switch(enable: bool) {
    params::PI_ENABLE.set_by_driver(enable);
}

#[no_mangle]
extern "C" fn nvme_rdma_pi_enabled() -> bool {
    params::PI_ENABLE.get()
}

#[no_mangle]
extern "C" fn nvme_rdma_pi_ctrl_create(instance: c_int) -> *mut nvme_rdma_pi_ctrl {
    KBox::pin_init(Controller::new(instance), GFP_KERNEL)
        .map_or_else(Error::to_ptr, |ctrl| ctrl.into_foreign().cast())
}

/// # Safety
///
/// `ctrl` is null or a live controller, which is not used again.
#[no_mangle]
unsafe extern "C" fn nvme_rdma_pi_ctrl_destroy(ctrl: *mut nvme_rdma_pi_ctrl) {
    // SAFETY: By the caller's promise.
    drop(unsafe { <Pin<KBox<Controller>>>::try_from_foreign(ctrl.cast()) });
}

/// # Safety
///
/// `ctrl` is a live controller, and `device` stays registered during the call.
#[no_mangle]
unsafe extern "C" fn nvme_rdma_pi_ctrl_connect(
    ctrl: *mut nvme_rdma_pi_ctrl,
    device: *mut ib_device,
) -> c_int {
    // SAFETY: By the caller's promise.
    let (ctrl, device) = unsafe { (controller(ctrl), Device::from_raw(device)) };
    from_result(|| ctrl.connect(device).map(c_int::from))
}

/// # Safety
///
/// `ctrl` is a live controller, and `pd` stays allocated until the queue is destroyed.
#[no_mangle]
unsafe extern "C" fn nvme_rdma_pi_queue_create(
    ctrl: *mut nvme_rdma_pi_ctrl,
    pd: *mut ib_pd,
    qid: u32,
    depth: u32,
    max_segments: u32,
) -> *mut nvme_rdma_pi_queue {
    // SAFETY: By the caller's promise. Only the queue keeps `pd` and the MRs made from it.
    let (ctrl, pd) = unsafe { (controller(ctrl), Pd::from_raw(pd)) };
    ctrl.create_queue(pd, qid, depth as usize, max_segments)
        .and_then(|queue| Ok(KBox::new(queue, GFP_KERNEL)?))
        .map_or_else(Error::to_ptr, |queue| queue.into_foreign().cast())
}

/// # Safety
///
/// `queue` is a live queue, which is not used again.
#[no_mangle]
unsafe extern "C" fn nvme_rdma_pi_queue_destroy(queue: *mut nvme_rdma_pi_queue) {
    // SAFETY: By the caller's promise.
    drop(unsafe { KBox::<Queue>::from_foreign(queue.cast()) });
}

/// # Safety
///
/// `queue` is a live queue.
#[no_mangle]
unsafe extern "C" fn nvme_rdma_pi_mr_get(
    queue: *mut nvme_rdma_pi_queue,
    integrity: bool,
) -> *mut ib_mr {
    // SAFETY: By the caller's promise.
    let queue = unsafe { KBox::<Queue>::borrow(queue.cast()) };
    queue
        .pool(MrKind::new(integrity))
        .ok_or(EINVAL)
        .and_then(|pool| pool.take().ok_or(EAGAIN))
        .map_or_else(Error::to_ptr, Mr::into_raw)
}

/// # Safety
///
/// `queue` is a live queue that lent `mr`, which is not used again.
#[no_mangle]
unsafe extern "C" fn nvme_rdma_pi_mr_put(queue: *mut nvme_rdma_pi_queue, mr: *mut ib_mr) {
    // SAFETY: By the caller's promise.
    let (queue, mr) = unsafe { (KBox::<Queue>::borrow(queue.cast()), Mr::from_raw(mr)) };
    if let Some(pool) = queue.pool(mr.kind()) {
        pool.give(mr);
    }
}

rdma::check_hooks!(
    header,
    nvme_rdma_pi_set_driver_switch(_),
    nvme_rdma_pi_enabled(),
    nvme_rdma_pi_ctrl_create(_),
    nvme_rdma_pi_ctrl_destroy(_),
    nvme_rdma_pi_ctrl_connect(_, _),
    nvme_rdma_pi_queue_create(_, _, _, _, _),
    nvme_rdma_pi_queue_destroy(_),
    nvme_rdma_pi_mr_get(_, _),
    nvme_rdma_pi_mr_put(_, _),
);
