// SPDX-License-Identifier: GPL-2.0

//! The hooks of `include/linux/nvme-rdma-pi.h` for the module, PDs, controllers and queues. Those
//! for requests are in [`super::io`]. The header says what each hook does and what its caller
//! promises, and the functions here only convert arguments and results.
//!
//! A controller, a reference to a PD or a queue is *live* (a queue: *open*) from when its hook
//! makes it with `into_foreign` until it is passed to the hook that gives it up. Where a hook
//! requires a live object and does not give it up, the object must stay live until the hook
//! returns.

use super::{
    header::{
        self,
        nvme_ctrl,
        nvme_rdma_pi_ctrl,
        nvme_rdma_pi_pd,
        nvme_rdma_pi_queue, //
    },
    nvme::Ctrl, //
};
use crate::{
    adapter::PdRef,
    controller::Controller,
    files,
    host::HOST,
    identify,
    params,
    queue::{
        Queue,
        Shape, //
    }, //
};
use kernel::{
    error::from_result,
    prelude::*,
    sync::{
        Arc,
        ArcBorrow, //
    },
    types::ForeignOwnable, //
};
use kernel_ext::sysfs::Group;
use pi_settings::Engine;
use verbs::{
    bindings::{
        ib_device,
        ib_pd, //
    },
    device::Device,
    pd::PdFlags, //
};

#[no_mangle]
#[allow(non_upper_case_globals)]
static nvme_rdma_pi_group: Group = Group::new(c"pi", &files::FILES);

/// Borrows the [`Controller`] behind the driver's opaque pointer.
///
/// # Safety
///
/// `ctrl` came from [`nvme_rdma_pi_ctrl_create`], and is not destroyed during `'a`.
pub(super) unsafe fn controller<'a>(ctrl: *mut nvme_rdma_pi_ctrl) -> ArcBorrow<'a, Controller> {
    // SAFETY: By the safety requirements `ctrl` is from `into_foreign` on an `Arc<Controller>`, and
    // `from_foreign` does not take it back during `'a`.
    unsafe { Arc::<Controller>::borrow(ctrl.cast()) }
}

/// Borrows the [`Queue`] behind the driver's opaque pointer.
///
/// # Safety
///
/// `queue` came from [`nvme_rdma_pi_queue_open`], and is not closed during `'a`.
pub(super) unsafe fn open_queue<'a>(queue: *mut nvme_rdma_pi_queue) -> ArcBorrow<'a, Queue> {
    // SAFETY: By the safety requirements `queue` is from `into_foreign` on an `Arc<Queue>`, and
    // `from_foreign` does not take it back during `'a`.
    unsafe { Arc::<Queue>::borrow(queue.cast()) }
}

/// # Safety
///
/// `build` is a C string, and `pi_enable` is a variable that nothing else changes during the call.
#[no_mangle]
unsafe extern "C" fn nvme_rdma_pi_attach(build: *const c_char, pi_enable: *mut bool) -> c_int {
    // SAFETY: By the safety requirements `build` is a C string, which is read only during the call,
    // and `pi_enable` is initialised and does not change.
    let (build, by_driver) = unsafe { (CStr::from_char_ptr(build), pi_enable.read()) };
    from_result(|| {
        kernel_ext::check_build!("nvme-rdma", build, header::rdma_pi_build)?;
        params::PI_ENABLE.set_by_driver(by_driver);
        // SAFETY: By the safety requirements this is the variable's only writer. sysfs may be
        // reading it, so no reference is made, and the store is like `WRITE_ONCE()`.
        unsafe { pi_enable.write_volatile(params::PI_ENABLE.get()) };
        Ok(0)
    })
}

#[no_mangle]
extern "C" fn nvme_rdma_pi_detach() {
    params::PI_ENABLE.set_by_driver(true);
}

/// # Safety
///
/// `device` stays registered during the call, and `hold` is a variable that nothing else is using.
/// `flags` has `IB_PD_UNSAFE_GLOBAL_RKEY` only if the administrator has chosen to trust the
/// targets, by turning the driver's `register_always` off.
#[no_mangle]
unsafe extern "C" fn nvme_rdma_pi_pd_get(
    device: *mut ib_device,
    flags: c_uint,
    hold: *mut *mut nvme_rdma_pi_pd,
) -> *mut ib_pd {
    // SAFETY: By the safety requirements `device` stays registered, and the reference to `hold` is
    // unique. Neither reference outlasts the call.
    let (device, hold) = unsafe { (Device::from_raw(device), &mut *hold) };
    // SAFETY: By the safety requirements the peers are trusted if `flags` gives them all memory.
    let flags = unsafe { PdFlags::from_raw(flags) };
    let pd_ref = HOST
        .get()
        .and_then(|host| Ok(KBox::new(host.pd_ref(device, flags)?, GFP_KERNEL)?));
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
    // SAFETY: By the safety requirements `hold` is from `into_foreign` on a `KBox<PdRef>`, and is
    // neither borrowed nor taken back again.
    drop(unsafe { KBox::<PdRef>::from_foreign(hold.cast()) });
}

/// # Safety
///
/// `ctrl` is initialised, and keeps its options until the result has been destroyed.
#[no_mangle]
unsafe extern "C" fn nvme_rdma_pi_ctrl_create(ctrl: *mut nvme_ctrl) -> *mut nvme_rdma_pi_ctrl {
    // SAFETY: By the safety requirements `ctrl` is initialised, and keeps its options until
    // `nvme_rdma_pi_ctrl_destroy` returns. That hook waits until this `Ctrl` has been dropped.
    let ctrl = unsafe { Ctrl::new(ctrl) };
    HOST.get()
        .and_then(|host| host.add_controller(ctrl))
        .map_or_else(Error::to_ptr, |ctrl| ctrl.into_foreign().cast())
}

/// # Safety
///
/// `ctrl` is a live controller, which is not used again.
#[no_mangle]
unsafe extern "C" fn nvme_rdma_pi_ctrl_destroy(ctrl: *mut nvme_rdma_pi_ctrl) {
    // SAFETY: By the safety requirements `ctrl` is live, so a foreign `Arc<Controller>`, and is
    // neither borrowed nor taken back again.
    let ctrl = unsafe { Arc::from_foreign(ctrl.cast()) };
    let _ = HOST.get().and_then(|host| host.remove_controller(ctrl));
}

/// # Safety
///
/// `ctrl` is a live controller, and `device` stays registered during the call.
#[no_mangle]
unsafe extern "C" fn nvme_rdma_pi_ctrl_connect(
    ctrl: *mut nvme_rdma_pi_ctrl,
    device: *mut ib_device,
) -> c_uint {
    // SAFETY: By the safety requirements `ctrl` stays live and `device` stays registered during the
    // call, which neither borrow outlasts.
    let (ctrl, device) = unsafe { (controller(ctrl), Device::from_raw(device)) };
    let policy = ctrl.connect(device);
    let flag = |is_set, flag| if is_set { flag } else { 0 };
    flag(
        policy.decision().0 == Engine::Offload,
        header::NVME_RDMA_PI_OFFLOAD,
    ) | flag(policy.gives_profiles(), header::NVME_RDMA_PI_PROFILES)
}

/// # Safety
///
/// `ctrl` is a live controller, which has its admin queue during the call.
#[no_mangle]
unsafe extern "C" fn nvme_rdma_pi_ctrl_greet(ctrl: *mut nvme_rdma_pi_ctrl) -> c_int {
    // SAFETY: By the safety requirements `ctrl` stays live during the call, which the borrow does
    // not outlast.
    let ctrl = unsafe { controller(ctrl) };
    // SAFETY: By the safety requirements the admin queue lasts as long as the result.
    let admin = unsafe { ctrl.path.ctrl.admin_queue() };
    from_result(|| identify::greet(&ctrl.path, &admin).map(|()| 0))
}

/// # Safety
///
/// `ctrl` is a live controller, which has its admin queue during the call.
#[no_mangle]
unsafe extern "C" fn nvme_rdma_pi_ctrl_admit(ctrl: *mut nvme_rdma_pi_ctrl) -> c_int {
    // SAFETY: By the safety requirements `ctrl` stays live during the call, which the borrow does
    // not outlast.
    let ctrl = unsafe { controller(ctrl) };
    // SAFETY: By the safety requirements the admin queue lasts as long as the result.
    let admin = unsafe { ctrl.path.ctrl.admin_queue() };
    from_result(|| ctrl.admit(&admin).map(|()| 0))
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
    // SAFETY: By the safety requirements `ctrl` and `hold` stay live during the call, which neither
    // borrow outlasts. A live `hold` is a foreign `KBox<PdRef>`.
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
/// `queue` is an open queue of the live controller `ctrl`, and is not used again.
#[no_mangle]
unsafe extern "C" fn nvme_rdma_pi_queue_close(
    ctrl: *mut nvme_rdma_pi_ctrl,
    queue: *mut nvme_rdma_pi_queue,
) {
    // SAFETY: By the safety requirements `ctrl` stays live during the call. `queue` is open, so a
    // foreign `Arc<Queue>`, and is neither borrowed nor taken back again.
    let (ctrl, queue) = unsafe { (controller(ctrl), Arc::from_foreign(queue.cast())) };
    ctrl.close_queue(queue);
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
    nvme_rdma_pi_ctrl_greet(_),
    nvme_rdma_pi_ctrl_admit(_),
    nvme_rdma_pi_queue_open(_, _, _, _, _, _),
    nvme_rdma_pi_queue_close(_, _),
);
