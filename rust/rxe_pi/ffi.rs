// SPDX-License-Identifier: GPL-2.0

//! The hooks of `rxe_pi.h`, which states what the caller promises. They only convert arguments
//! and results.

use crate::device::{
    Account,
    Device, //
};
use header::{
    rxe_pi_dev,
    rxe_pi_mr, //
};
use kernel::{
    error::from_result,
    prelude::*,
    types::ForeignOwnable, //
};
use rdma::{
    bindings::ib_device_attr,
    device::DeviceAttr,
    mr::MrKind, //
};

#[allow(dead_code, non_camel_case_types, unreachable_pub)]
mod header {
    use rdma::bindings::*;

    include!(env!("RUST_BINDINGS"));
}

/// # Safety
///
/// `attr` belongs to a device that is not registered yet.
#[no_mangle]
unsafe extern "C" fn rxe_pi_dev_create(attr: *mut ib_device_attr) -> *mut rxe_pi_dev {
    // SAFETY: Until the device is registered, only the caller knows it.
    Device::new(unsafe { DeviceAttr::from_raw(attr) })
        .and_then(|dev| Ok(KBox::new(dev, GFP_KERNEL)?))
        .map_or_else(Error::to_ptr, |dev| dev.into_foreign().cast())
}

/// # Safety
///
/// `dev` is a live device, and `name` is a C string.
#[no_mangle]
unsafe extern "C" fn rxe_pi_dev_publish(dev: *mut rxe_pi_dev, name: *const c_char) -> c_int {
    // SAFETY: By the caller's promise.
    let (dev, name) = unsafe {
        (
            KBox::<Device>::borrow(dev.cast()),
            CStr::from_char_ptr(name),
        )
    };
    // SAFETY: This is a hook, and the reference does not leave it.
    let parent = unsafe { crate::DEBUGFS.get() };
    from_result(|| dev.publish(parent?, name).map(|()| 0))
}

/// # Safety
///
/// `dev` is null or a live device, which is not used again.
#[no_mangle]
unsafe extern "C" fn rxe_pi_dev_destroy(dev: *mut rxe_pi_dev) {
    // SAFETY: By the caller's promise.
    drop(unsafe { KBox::<Device>::try_from_foreign(dev.cast()) });
}

/// # Safety
///
/// `dev` is a live device.
#[no_mangle]
unsafe extern "C" fn rxe_pi_mr_create(
    dev: *mut rxe_pi_dev,
    integrity: bool,
    max_data: u32,
    max_meta: u32,
) -> *mut rxe_pi_mr {
    // SAFETY: By the caller's promise.
    let dev = unsafe { KBox::<Device>::borrow(dev.cast()) };
    dev.create_mr(MrKind::new(integrity), max_data.max(max_meta))
        .and_then(|mr| Ok(KBox::new(mr, GFP_KERNEL)?))
        .map_or_else(Error::to_ptr, |mr| mr.into_foreign().cast())
}

/// # Safety
///
/// `mr` is null or a live MR, which is not used again.
#[no_mangle]
unsafe extern "C" fn rxe_pi_mr_destroy(mr: *mut rxe_pi_mr) {
    // SAFETY: By the caller's promise.
    drop(unsafe { KBox::<Account>::try_from_foreign(mr.cast()) });
}

/// # Safety
///
/// None: the MR is not used.
#[no_mangle]
unsafe extern "C" fn rxe_pi_mr_map(_mr: *mut rxe_pi_mr) -> c_int {
    kernel::pr_err_once!("integrity MRs cannot be mapped: there is no PI data path\n");
    EOPNOTSUPP.to_errno()
}

rdma::check_hooks!(
    header,
    rxe_pi_dev_create(_),
    rxe_pi_dev_publish(_, _),
    rxe_pi_dev_destroy(_),
    rxe_pi_mr_create(_, _, _, _),
    rxe_pi_mr_destroy(_),
    rxe_pi_mr_map(_),
);
