// SPDX-License-Identifier: GPL-2.0

//! The hooks of `include/linux/nvme-rdma-pi.h`, which states what the caller promises. They only
//! convert arguments and results.

pub(crate) mod trace;

use crate::{
    controller::{
        Controller,
        Queue, //
    },
    params,
    WORK_QUEUES, //
};
use header::{
    nvme_rdma_pi_ctrl,
    nvme_rdma_pi_queue, //
};
use kernel::{
    error::from_result,
    prelude::*,
    sync::{
        atomic::Relaxed,
        Arc, //
    },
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
    },
    param::show_line, //
};

#[allow(
    dead_code,
    non_camel_case_types,
    non_upper_case_globals,
    unreachable_pub
)]
mod header {
    use rdma::bindings::*;

    include!(env!("RUST_BINDINGS"));
}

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

/// # Safety
///
/// `subsysnqn` is a C string.
#[no_mangle]
unsafe extern "C" fn nvme_rdma_pi_ctrl_create(
    instance: c_int,
    subsysnqn: *const c_char,
    io_timeout_ms: u32,
) -> *mut nvme_rdma_pi_ctrl {
    // SAFETY: By the caller's promise. This is a hook, and neither reference leaves it.
    let (nqn, queues) = unsafe { (CStr::from_char_ptr(subsysnqn), WORK_QUEUES.get()) };
    queues
        .and_then(|queues| Controller::new(queues, instance, nqn, io_timeout_ms))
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
) -> bool {
    // SAFETY: By the caller's promise.
    let (ctrl, device) = unsafe { (controller(ctrl), Device::from_raw(device)) };
    ctrl.connect(device)
}

/// # Safety
///
/// `ctrl` is a live controller, and `pd` stays allocated during the call.
#[no_mangle]
unsafe extern "C" fn nvme_rdma_pi_ctrl_admit(
    ctrl: *mut nvme_rdma_pi_ctrl,
    pd: *mut ib_pd,
) -> c_int {
    // SAFETY: By the caller's promise.
    let (ctrl, pd) = unsafe { (controller(ctrl), Pd::from_raw(pd)) };
    from_result(|| ctrl.admit(pd).map(|()| 0))
}

/// # Safety
///
/// `ctrl` is a live controller, and `disk` is a C string.
#[no_mangle]
unsafe extern "C" fn nvme_rdma_pi_ctrl_scanned(
    ctrl: *mut nvme_rdma_pi_ctrl,
    disk: *const c_char,
    diskseq: u64,
) {
    // SAFETY: By the caller's promise.
    let (ctrl, disk) = unsafe { (controller(ctrl), CStr::from_char_ptr(disk)) };
    ctrl.scanned(disk, diskseq);
}

/// # Safety
///
/// `ctrl` is a live controller.
#[no_mangle]
unsafe extern "C" fn nvme_rdma_pi_ctrl_failed(ctrl: *mut nvme_rdma_pi_ctrl, status: u16) {
    // SAFETY: By the caller's promise.
    let counters = &unsafe { controller(ctrl) }.status;
    match status.into() {
        header::NVME_SC_GUARD_CHECK => counters.guard_errors.add(1, Relaxed),
        header::NVME_SC_REFTAG_CHECK => counters.reftag_errors.add(1, Relaxed),
        header::NVME_SC_APPTAG_CHECK => counters.apptag_errors.add(1, Relaxed),
        _ => {}
    }
}

/// # Safety
///
/// `ctrl` is a live controller, `name` is a C string, and `page` is a sysfs read's zeroed page.
#[no_mangle]
unsafe extern "C" fn nvme_rdma_pi_ctrl_show(
    ctrl: *mut nvme_rdma_pi_ctrl,
    name: *const c_char,
    page: *mut c_char,
) -> c_int {
    // SAFETY: By the caller's promise.
    let (ctrl, name) = unsafe { (controller(ctrl), CStr::from_char_ptr(name)) };
    // SAFETY: By the caller's promise.
    unsafe { show_line(page, |out| ctrl.show(name, out)) }
}

/// # Safety
///
/// `ctrl` is a live controller, and `pd` stays allocated until the queue's `release` is called.
#[no_mangle]
unsafe extern "C" fn nvme_rdma_pi_queue_create(
    ctrl: *mut nvme_rdma_pi_ctrl,
    pd: *mut ib_pd,
    qid: u32,
    depth: u32,
    max_segments: u32,
) -> *mut nvme_rdma_pi_queue {
    // SAFETY: By the caller's promise. Only the queue keeps `pd` and the MRs made from it, and
    // the queue is dropped before its `Release`.
    let (ctrl, pd) = unsafe { (controller(ctrl), Pd::from_raw(pd)) };
    ctrl.create_queue(pd, qid, depth as usize, max_segments)
        .map_or_else(Error::to_ptr, |queue| queue.into_foreign().cast())
}

/// # Safety
///
/// `ctrl` is a live controller.
#[no_mangle]
unsafe extern "C" fn nvme_rdma_pi_ctrl_start_queues(ctrl: *mut nvme_rdma_pi_ctrl) {
    // SAFETY: By the caller's promise.
    unsafe { controller(ctrl) }.start_queues();
}

/// # Safety
///
/// `queue` is a live queue.
#[no_mangle]
unsafe extern "C" fn nvme_rdma_pi_queue_stop(queue: *mut nvme_rdma_pi_queue) {
    // SAFETY: By the caller's promise.
    unsafe { Arc::<Queue>::borrow(queue.cast()) }.stop();
}

/// The driver's hold on a queue's PD. Dropping it lets the PD go.
///
/// # Invariants
///
/// `function` may be called with `data` once, from any thread that can sleep.
pub(crate) struct Release {
    function: unsafe extern "C" fn(*mut c_void),
    data: *mut c_void,
}

// SAFETY: By the invariant.
unsafe impl Send for Release {}

impl Drop for Release {
    fn drop(&mut self) {
        // SAFETY: By the invariant.
        unsafe { (self.function)(self.data) }
    }
}

/// # Safety
///
/// `queue` is a live queue of the controller `ctrl`, and is not used again. Until `ctrl` is
/// destroyed, `release` may be called with `data` once, from any thread that can sleep.
#[no_mangle]
unsafe extern "C" fn nvme_rdma_pi_queue_destroy(
    ctrl: *mut nvme_rdma_pi_ctrl,
    queue: *mut nvme_rdma_pi_queue,
    release: Option<unsafe extern "C" fn(*mut c_void)>,
    data: *mut c_void,
) {
    let Some(function) = release else { return };
    // SAFETY: By the caller's promise.
    let (ctrl, queue) = unsafe { (controller(ctrl), Arc::from_foreign(queue.cast())) };
    // INVARIANT: By the caller's promise, since the controller owns it from here on.
    ctrl.io_queues.destroy(queue, Release { function, data });
}

/// # Safety
///
/// `ctrl` is a live controller.
#[no_mangle]
unsafe extern "C" fn nvme_rdma_pi_ctrl_flush(ctrl: *mut nvme_rdma_pi_ctrl) {
    // SAFETY: By the caller's promise.
    unsafe { controller(ctrl) }.io_queues.flush();
}

/// # Safety
///
/// `queue` is a live queue of the controller `ctrl`.
#[no_mangle]
unsafe extern "C" fn nvme_rdma_pi_mr_get(
    ctrl: *mut nvme_rdma_pi_ctrl,
    queue: *mut nvme_rdma_pi_queue,
    integrity: bool,
) -> *mut ib_mr {
    // SAFETY: By the caller's promise.
    let (ctrl, queue) = unsafe { (controller(ctrl), Arc::<Queue>::borrow(queue.cast())) };
    ctrl.take(&queue, MrKind::new(integrity))
        .map_or_else(Error::to_ptr, Mr::into_raw)
}

/// # Safety
///
/// `queue` is a live queue that lent `mr`, which is not used again.
#[no_mangle]
unsafe extern "C" fn nvme_rdma_pi_mr_put(queue: *mut nvme_rdma_pi_queue, mr: *mut ib_mr) {
    // SAFETY: By the caller's promise.
    let (queue, mr) = unsafe { (Arc::<Queue>::borrow(queue.cast()), Mr::from_raw(mr)) };
    queue.give(mr.kind(), mr);
}

/// # Safety
///
/// Until this returns, `function` may be called with `data` and any index below `count`, from
/// many threads at once.
#[no_mangle]
unsafe extern "C" fn nvme_rdma_pi_for_each(
    count: u32,
    function: Option<unsafe extern "C" fn(*mut c_void, u32)>,
    data: *mut c_void,
) {
    let Some(function) = function else { return };
    let data = data.expose_provenance();
    let task = move |index| {
        // SAFETY: By the caller's promise, since both ways of running it wait for every call.
        unsafe { function(core::ptr::with_exposed_provenance_mut(data), index) }
    };
    // SAFETY: This is a hook, and the reference does not leave it.
    match unsafe { WORK_QUEUES.get() } {
        Ok(queues) => queues.teardown.for_each(count, task),
        Err(_) => (0..count).for_each(task),
    }
}

rdma::check_hooks!(
    header,
    nvme_rdma_pi_set_driver_switch(_),
    nvme_rdma_pi_enabled(),
    nvme_rdma_pi_ctrl_create(_, _, _),
    nvme_rdma_pi_ctrl_destroy(_),
    nvme_rdma_pi_ctrl_connect(_, _),
    nvme_rdma_pi_ctrl_admit(_, _),
    nvme_rdma_pi_ctrl_scanned(_, _, _),
    nvme_rdma_pi_ctrl_failed(_, _),
    nvme_rdma_pi_ctrl_show(_, _, _),
    nvme_rdma_pi_queue_create(_, _, _, _, _),
    nvme_rdma_pi_ctrl_start_queues(_),
    nvme_rdma_pi_queue_stop(_),
    nvme_rdma_pi_queue_destroy(_, _, _, _),
    nvme_rdma_pi_ctrl_flush(_),
    nvme_rdma_pi_mr_get(_, _, _),
    nvme_rdma_pi_mr_put(_, _),
    nvme_rdma_pi_for_each(_, _, _),
);
