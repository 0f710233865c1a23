// SPDX-License-Identifier: GPL-2.0

//! The hooks of `include/linux/nvme-rdma-pi.h`, which states what the caller promises. They only
//! convert arguments and results.

use super::{
    header::{
        self,
        nvme_ctrl,
        nvme_rdma_pi_ctrl,
        nvme_rdma_pi_engine,
        nvme_rdma_pi_io,
        nvme_rdma_pi_outcome,
        nvme_rdma_pi_pd,
        nvme_rdma_pi_queue, //
    },
    nvme::{
        Ctrl,
        Request, //
    }, //
};
use crate::{
    adapter::PdRef,
    controller::Controller,
    files,
    host::{
        Host,
        HOST, //
    },
    params,
    queue::{
        Queue,
        Shape, //
    },
    transfer::{
        Outcome,
        Transfer, //
    }, //
};
use core::ptr;
use kernel::{
    bindings::request,
    error::from_result,
    prelude::*,
    sync::{
        Arc,
        ArcBorrow, //
    },
    types::ForeignOwnable, //
};
use kernel_ext::sysfs::{
    Group,
    Subject, //
};
use pi_settings::Engine;
use verbs::{
    bindings::{
        ib_device,
        ib_mr,
        ib_pd,
        IB_MR_CHECK_SIG_STATUS, //
    },
    client::Client,
    device::Device, //
};

/// Runs `work` on the module's state. It is private, since only the callers here are sure of that.
fn with_host<T>(work: impl FnOnce(&Host) -> Result<T>) -> Result<T> {
    // SAFETY: The hooks and the sysfs files are reached through nvme-rdma, which keeps this module
    // loaded. The RDMA client is unregistered before the host is dropped.
    work(unsafe { HOST.get() }?)
}

/// The module's client of the RDMA core.
pub(crate) struct Devices;

impl Client for Devices {
    fn add(device: &Device) -> Result {
        with_host(|host| host.add_device(device))
    }

    fn remove(device: &Device) {
        let _ = with_host(|host| host.remove_device(device));
    }
}

impl Subject for Controller {
    fn find(address: usize, access: &mut dyn FnMut(&Self) -> Result) -> Result {
        with_host(|host| host.with_controller(address, access))
    }
}

#[no_mangle]
#[allow(non_upper_case_globals)]
static nvme_rdma_pi_group: Group = Group::new(c"pi", &files::FILES);

/// # Safety
///
/// `ctrl` came from [`nvme_rdma_pi_ctrl_create`], and is not destroyed during `'a`.
unsafe fn controller<'a>(ctrl: *mut nvme_rdma_pi_ctrl) -> ArcBorrow<'a, Controller> {
    // SAFETY: By the caller's promise.
    unsafe { Arc::<Controller>::borrow(ctrl.cast()) }
}

/// # Safety
///
/// `queue` came from [`nvme_rdma_pi_queue_open`], and is not closed during `'a`.
unsafe fn open_queue<'a>(queue: *mut nvme_rdma_pi_queue) -> ArcBorrow<'a, Queue> {
    // SAFETY: By the caller's promise.
    unsafe { Arc::<Queue>::borrow(queue.cast()) }
}

/// # Safety
///
/// `build` is a C string, and `pi_enable` can be read and written.
#[no_mangle]
unsafe extern "C" fn nvme_rdma_pi_attach(build: *const c_char, pi_enable: *mut bool) -> c_int {
    // SAFETY: By the caller's promise.
    let (build, pi_enable) = unsafe { (CStr::from_char_ptr(build), &mut *pi_enable) };
    from_result(|| {
        kernel_ext::check_build!("nvme-rdma", build, header::rdma_pi_build)?;
        params::PI_ENABLE.set_by_driver(*pi_enable);
        *pi_enable = params::PI_ENABLE.get();
        Ok(0)
    })
}

#[no_mangle]
extern "C" fn nvme_rdma_pi_detach() {
    params::PI_ENABLE.set_by_driver(true);
}

/// # Safety
///
/// `device` stays registered during the call, and `hold` can be written.
#[no_mangle]
unsafe extern "C" fn nvme_rdma_pi_pd_get(
    device: *mut ib_device,
    flags: c_uint,
    hold: *mut *mut nvme_rdma_pi_pd,
) -> *mut ib_pd {
    // SAFETY: By the caller's promise.
    let (device, hold) = unsafe { (Device::from_raw(device), &mut *hold) };
    let pd_ref = with_host(|host| Ok(KBox::new(host.pd_ref(device, flags)?, GFP_KERNEL)?));
    pd_ref.map_or_else(Error::to_ptr, |pd_ref| {
        let pd = pd_ref.pd.as_raw();
        *hold = pd_ref.into_foreign().cast();
        pd
    })
}

/// # Safety
///
/// `hold` came from [`nvme_rdma_pi_pd_get`], and is not used again.
#[no_mangle]
unsafe extern "C" fn nvme_rdma_pi_pd_put(_pd: *mut ib_pd, hold: *mut nvme_rdma_pi_pd) {
    // SAFETY: By the caller's promise.
    drop(unsafe { KBox::<PdRef>::from_foreign(hold.cast()) });
}

/// # Safety
///
/// `ctrl` is initialised, and keeps its options until the result has been destroyed.
#[no_mangle]
unsafe extern "C" fn nvme_rdma_pi_ctrl_create(ctrl: *mut nvme_ctrl) -> *mut nvme_rdma_pi_ctrl {
    // SAFETY: By the caller's promise. Destroying the controller waits until this is dropped.
    let ctrl = unsafe { Ctrl::new(ctrl) };
    with_host(|host| host.add_controller(ctrl))
        .map_or_else(Error::to_ptr, |ctrl| ctrl.into_foreign().cast())
}

/// # Safety
///
/// `ctrl` is a live controller, which is not used again.
#[no_mangle]
unsafe extern "C" fn nvme_rdma_pi_ctrl_destroy(ctrl: *mut nvme_rdma_pi_ctrl) {
    // SAFETY: By the caller's promise.
    let ctrl = unsafe { Arc::from_foreign(ctrl.cast()) };
    let _ = with_host(|host| host.remove_controller(ctrl));
}

/// # Safety
///
/// `ctrl` is a live controller, and `device` stays registered during the call.
#[no_mangle]
unsafe extern "C" fn nvme_rdma_pi_ctrl_connect(
    ctrl: *mut nvme_rdma_pi_ctrl,
    device: *mut ib_device,
) -> nvme_rdma_pi_engine {
    // SAFETY: By the caller's promise.
    let (ctrl, device) = unsafe { (controller(ctrl), Device::from_raw(device)) };
    match ctrl.connect(device) {
        Engine::None => header::NVME_RDMA_PI_NONE,
        Engine::Software => header::NVME_RDMA_PI_SOFTWARE,
        Engine::Offload => header::NVME_RDMA_PI_OFFLOAD,
    }
}

/// # Safety
///
/// `ctrl` is a live controller.
#[no_mangle]
unsafe extern "C" fn nvme_rdma_pi_ctrl_admit(ctrl: *mut nvme_rdma_pi_ctrl) -> c_int {
    // SAFETY: By the caller's promise.
    let ctrl = unsafe { controller(ctrl) };
    from_result(|| ctrl.admit().map(|()| 0))
}

/// # Safety
///
/// `ctrl` is a live controller, and `hold` is a live reference to a PD.
#[no_mangle]
unsafe extern "C" fn nvme_rdma_pi_queue_open(
    ctrl: *mut nvme_rdma_pi_ctrl,
    hold: *mut nvme_rdma_pi_pd,
    qid: u32,
    depth: u32,
    pages: u32,
    integrity: bool,
) -> *mut nvme_rdma_pi_queue {
    // SAFETY: By the caller's promise.
    let (ctrl, pd_ref) = unsafe { (controller(ctrl), KBox::<PdRef>::borrow(hold.cast())) };
    let depth = depth as usize;
    ctrl.open_queue(
        pd_ref,
        Shape {
            qid,
            depth,
            pages,
            integrity,
        },
    )
    .map_or_else(Error::to_ptr, |queue| queue.into_foreign().cast())
}

/// # Safety
///
/// `queue` is an open queue of the controller `ctrl`, and is not used again.
#[no_mangle]
unsafe extern "C" fn nvme_rdma_pi_queue_close(
    ctrl: *mut nvme_rdma_pi_ctrl,
    queue: *mut nvme_rdma_pi_queue,
) {
    // SAFETY: By the caller's promise.
    let (ctrl, queue) = unsafe { (controller(ctrl), Arc::from_foreign(queue.cast())) };
    ctrl.close_queue(queue);
}

/// The place in a request for its [`Transfer`], which is there if `started` is set.
fn slot(io: &mut nvme_rdma_pi_io) -> *mut Transfer {
    const { assert!(size_of::<Transfer>() <= size_of::<[u64; 16]>()) };
    const { assert!(align_of::<Transfer>() <= 8) };
    let state: &mut [u64; 16] = &mut io.state;
    ptr::from_mut(state).cast()
}

/// # Safety
///
/// The arguments are as the header says.
#[no_mangle]
unsafe extern "C" fn nvme_rdma_pi_io_start(
    ctrl: *mut nvme_rdma_pi_ctrl,
    queue: *mut nvme_rdma_pi_queue,
    io: *mut nvme_rdma_pi_io,
    rq: *mut request,
) -> c_int {
    // SAFETY: By the caller's promise.
    let (ctrl, queue, io, rq) = unsafe {
        (
            controller(ctrl),
            open_queue(queue),
            &mut *io,
            Request::new(rq),
        )
    };
    from_result(|| {
        let mut transfer = Transfer::start(&ctrl, &queue, &rq)?;
        // The driver maps these pages, and the transfer leaves them alone until it ends.
        let (bounce, nents) = transfer
            .pages()
            .map_or((ptr::null_mut(), 0), |it| it.as_raw());
        (io.bounce, io.nents, io.offload) = (bounce, nents as c_int, transfer.is_offloaded());
        (io.mr_status.fail_status, io.started) = (0, true);
        // SAFETY: The slot is large enough and aligned, as `slot` asserts.
        unsafe { slot(io).write(transfer) };
        Ok(0)
    })
}

/// # Safety
///
/// The arguments are as the header says.
#[no_mangle]
unsafe extern "C" fn nvme_rdma_pi_io_mr(
    queue: *mut nvme_rdma_pi_queue,
    io: *mut nvme_rdma_pi_io,
) -> *mut ib_mr {
    // SAFETY: By the caller's promise.
    let (queue, io) = unsafe { (open_queue(queue), &mut *io) };
    // SAFETY: The slot holds a transfer while `started` is set.
    let transfer = io.started.then(|| unsafe { &mut *slot(io) });
    let mr = transfer.and_then(|transfer| transfer.mr(&queue));
    mr.map_or(ptr::null_mut(), |mr| mr.as_raw())
}

/// The arguments of [`nvme_rdma_pi_io_end`].
///
/// # Invariants
///
/// They are as the header says, and `io` is started. They stay so until the request is completed:
/// the driver closes no queue before that.
#[derive(Clone, Copy)]
struct Ending {
    ctrl: *mut nvme_rdma_pi_ctrl,
    queue: *mut nvme_rdma_pi_queue,
    io: *mut nvme_rdma_pi_io,
    rq: *mut request,
}

// SAFETY: Any thread may complete a request, and controllers and queues are `Sync`.
unsafe impl Send for Ending {}

impl Ending {
    /// # Safety
    ///
    /// It is called once for the request.
    unsafe fn end(self, outcome: Outcome) {
        // SAFETY: By the invariants. Clearing `started` below gives up the slot's copy.
        let (ctrl, queue, io, rq, transfer) = unsafe {
            let (io, rq) = (&mut *self.io, Request::new(self.rq));
            let transfer = slot(io).read();
            (
                controller(self.ctrl),
                open_queue(self.queue),
                io,
                rq,
                transfer,
            )
        };
        io.started = false;
        let has_error = io.mr_status.fail_status & IB_MR_CHECK_SIG_STATUS != 0;
        let sig_error = has_error.then_some((io.mr_status.sig_err, io.target_status));
        transfer.end(&ctrl, &queue, &rq, outcome, sig_error);
    }
}

/// # Safety
///
/// The arguments are as the header says.
#[no_mangle]
unsafe extern "C" fn nvme_rdma_pi_io_end(
    ctrl: *mut nvme_rdma_pi_ctrl,
    queue: *mut nvme_rdma_pi_queue,
    io: *mut nvme_rdma_pi_io,
    rq: *mut request,
    outcome: nvme_rdma_pi_outcome,
) -> bool {
    // SAFETY: By the caller's promise, and the slot holds a transfer while `started` is set.
    let Some(is_slow) = (unsafe { (*io).started.then(|| (*slot(&mut *io)).is_slow_to_end) }) else {
        return true;
    };
    let outcome = match outcome {
        header::NVME_RDMA_PI_UNSENT => Outcome::Unsent,
        header::NVME_RDMA_PI_ANSWERED => Outcome::Answered,
        _ => Outcome::Abandoned,
    };
    // INVARIANT: By the caller's promise.
    let ending = Ending {
        ctrl,
        queue,
        io,
        rq,
    };
    // SAFETY: Either this runs or the call below does, and the driver leaves the request to it.
    let later = move || unsafe {
        ending.end(outcome);
        header::rust_nvme_rq_complete(ending.rq);
    };
    if is_slow && outcome == Outcome::Answered && with_host(|it| it.reads.try_spawn(later)).is_ok()
    {
        return false;
    }
    // SAFETY: No worker was given the request.
    unsafe { ending.end(outcome) };
    true
}

kernel_ext::check_hooks!(
    header,
    nvme_rdma_pi_attach(_, _),
    nvme_rdma_pi_detach(),
    nvme_rdma_pi_pd_get(_, _, _),
    nvme_rdma_pi_pd_put(_, _),
    nvme_rdma_pi_ctrl_create(_),
    nvme_rdma_pi_ctrl_destroy(_),
    nvme_rdma_pi_ctrl_connect(_, _),
    nvme_rdma_pi_ctrl_admit(_),
    nvme_rdma_pi_queue_open(_, _, _, _, _, _),
    nvme_rdma_pi_queue_close(_, _),
    nvme_rdma_pi_io_start(_, _, _, _),
    nvme_rdma_pi_io_mr(_, _),
    nvme_rdma_pi_io_end(_, _, _, _, _),
);
