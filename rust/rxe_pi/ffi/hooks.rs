// SPDX-License-Identifier: GPL-2.0

//! The hooks of `include/rdma/rxe_pi.h`, which states what the caller promises. They only convert
//! arguments and results.

use super::header::{
    self,
    rxe_pi_dev,
    rxe_pi_mr, //
};
use crate::{
    device::Device,
    integrity::{
        Mapping,
        Packet, //
    },
    mr::Mr, //
};
use core::{
    ptr,
    slice, //
};
use kernel::{
    bindings::device,
    error::from_result,
    prelude::*,
    types::ForeignOwnable, //
};
use verbs::{
    bindings::{
        ib_device_attr,
        ib_mr,
        ib_mr_status,
        scatterlist,
        IB_MR_CHECK_SIG_STATUS, //
    },
    device::DeviceAttr,
    mr::{
        Access,
        MrKind, //
    },
    segments::Scatterlist,
    signature::SigAttrs, //
};

/// # Safety
///
/// `build` is a C string.
#[no_mangle]
unsafe extern "C" fn rxe_pi_attach(build: *const c_char) -> c_int {
    // SAFETY: By the caller's promise.
    let build = unsafe { CStr::from_char_ptr(build) };
    from_result(|| kernel_ext::check_build!("rdma_rxe", build, header::rdma_pi_build).map(|()| 0))
}

/// # Safety
///
/// `attr` belongs to a device that is not registered yet.
#[no_mangle]
unsafe extern "C" fn rxe_pi_dev_alloc(attr: *mut ib_device_attr) -> *mut rxe_pi_dev {
    // SAFETY: Until the device is registered, only the caller knows it.
    Device::new(unsafe { DeviceAttr::from_raw(attr) })
        .and_then(|dev| Ok(KBox::new(dev, GFP_KERNEL)?))
        .map_or_else(Error::to_ptr, |dev| dev.into_foreign().cast())
}

/// # Safety
///
/// `dev` is a live device.
#[no_mangle]
unsafe extern "C" fn rxe_pi_dev_dma(dev: *mut rxe_pi_dev) -> *mut device {
    // SAFETY: By the caller's promise.
    let dma = unsafe { KBox::<Device>::borrow(dev.cast()) }.dma.as_ref();
    dma.map_or(ptr::null_mut(), |dma| dma.device.as_raw())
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
unsafe extern "C" fn rxe_pi_dev_charge_qp(dev: *mut rxe_pi_dev, destroy: bool) {
    // SAFETY: By the caller's promise.
    let dev = unsafe { KBox::<Device>::borrow(dev.cast()) };
    dev.firmware.charge_qp(destroy);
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
    Mr::new(dev, MrKind::new(integrity), max_data, max_meta)
        .and_then(|mr| Ok(KBox::new(mr, GFP_KERNEL)?))
        .map_or_else(Error::to_ptr, |mr| mr.into_foreign().cast())
}

/// # Safety
///
/// `mr` is null or a live MR, which is not used again.
#[no_mangle]
unsafe extern "C" fn rxe_pi_mr_destroy(mr: *mut rxe_pi_mr) {
    // SAFETY: By the caller's promise.
    drop(unsafe { KBox::<Mr>::try_from_foreign(mr.cast()) });
}

/// Runs a hook on an MR, and turns its result into an errno.
///
/// # Safety
///
/// `mr` is a live MR, or null for one of rxe's that has no companion.
unsafe fn with_mr(mr: *mut rxe_pi_mr, hook: impl FnOnce(&Mr) -> Result) -> c_int {
    if mr.is_null() {
        return EINVAL.to_errno();
    }
    // SAFETY: By the caller's promise.
    let mr = unsafe { KBox::<Mr>::borrow(mr.cast()) };
    from_result(|| hook(mr).map(|()| 0))
}

/// Takes one list of `ib_map_mr_sg_pi()`. All of it gets mapped, so no offset remains.
///
/// # Safety
///
/// The arguments are as `rxe_pi_mr_map()` defines them. Those of an empty list are not looked at.
unsafe fn list<'a>(
    sg: *mut scatterlist,
    nents: c_int,
    offset: *mut c_uint,
    base: *mut c_void,
) -> Scatterlist<'a> {
    let count = usize::try_from(nents).unwrap_or(0);
    let offset = if count == 0 {
        None
    } else {
        // SAFETY: With a list, `offset` is null or the consumer's variable.
        unsafe { offset.as_mut() }
    };
    // SAFETY: `base` is the device's, and the consumer leaves the list alone while it is mapped.
    unsafe { Scatterlist::from_raw(sg, count, offset.map_or(0, core::mem::take), base.addr()) }
}

/// # Safety
///
/// `mr` is the companion of the integrity MR `ibmr`, which only the caller is preparing. The
/// other arguments are as the header says.
#[no_mangle]
unsafe extern "C" fn rxe_pi_mr_map(
    mr: *mut rxe_pi_mr,
    ibmr: *mut ib_mr,
    dma_base: *mut c_void,
    data_sg: *mut scatterlist,
    data_nents: c_int,
    data_offset: *mut c_uint,
    meta_sg: *mut scatterlist,
    meta_nents: c_int,
    meta_offset: *mut c_uint,
) -> c_int {
    // SAFETY: By the caller's promise.
    let data = unsafe { list(data_sg, data_nents, data_offset, dma_base) };
    // SAFETY: By the caller's promise.
    let meta = unsafe { list(meta_sg, meta_nents, meta_offset, dma_base) };
    let hook = |mr: &Mr| {
        let (data, meta) = mr.integrity()?.map(&data, &meta)?;
        // SAFETY: These fields are the mapper's to write, and an integrity MR has `sig_attrs`.
        unsafe {
            (*(*ibmr).sig_attrs).meta_length = meta.try_into()?;
            (*ibmr).length = data.saturating_add(meta) as u64;
            (*ibmr).iova = 0;
        }
        Ok(())
    };
    // SAFETY: By the caller's promise.
    unsafe { with_mr(mr, hook) }
}

/// # Safety
///
/// `mr` is as for [`with_mr`] and belongs to `ibmr`, whose attributes do not change during the
/// call. `why` can be written.
#[no_mangle]
unsafe extern "C" fn rxe_pi_mr_post(
    mr: *mut rxe_pi_mr,
    ibmr: *const ib_mr,
    access: c_int,
    integrity_qp: bool,
    why: *mut *const c_char,
) -> c_int {
    let mut reason = c"it is not for a T10-DIF integrity MR";
    let hook = |mr: &Mr| {
        let mut state = mr.integrity()?;
        // SAFETY: `ibmr` is an integrity MR, so it has `sig_attrs`.
        let attrs = SigAttrs::new(unsafe { &*(*ibmr).sig_attrs })?;
        let posted = state.post(&attrs, Access(access as u32), integrity_qp);
        posted.inspect_err(|text| reason = text).or(Err(EINVAL))
    };
    // SAFETY: By the caller's promise.
    let status = unsafe { with_mr(mr, hook) };
    // SAFETY: By the caller's promise.
    unsafe { why.write(reason.as_char_ptr()) };
    status
}

/// # Safety
///
/// `mr` is as for [`with_mr`].
#[no_mangle]
unsafe extern "C" fn rxe_pi_mr_register(mr: *mut rxe_pi_mr, key: u32) -> c_int {
    // SAFETY: By the caller's promise.
    unsafe { with_mr(mr, |mr| mr.integrity()?.register(key)) }
}

/// # Safety
///
/// `mr` is as for [`with_mr`].
#[no_mangle]
unsafe extern "C" fn rxe_pi_mr_invalidate(mr: *mut rxe_pi_mr) -> c_int {
    // SAFETY: By the caller's promise.
    unsafe { with_mr(mr, |mr| mr.integrity().map(|mut state| state.invalidate())) }
}

/// # Safety
///
/// `mr` is as for [`with_mr`].
#[no_mangle]
unsafe extern "C" fn rxe_pi_mr_check_range(mr: *mut rxe_pi_mr, iova: u64, length: usize) -> c_int {
    let hook = |mr: &Mr| {
        let inside = mr.integrity()?.contains(iova.try_into()?, length);
        inside.then_some(()).ok_or(EINVAL)
    };
    // SAFETY: By the caller's promise.
    unsafe { with_mr(mr, hook) }
}

/// # Safety
///
/// `mr` is as for [`with_mr`], and `payload` is `length` bytes that only the caller is using. The
/// caller has checked the request's key, PD and access against the MR.
#[no_mangle]
unsafe extern "C" fn rxe_pi_mr_copy(
    mr: *mut rxe_pi_mr,
    iova: u64,
    payload: *mut c_void,
    length: u32,
    to_mr: bool,
) -> c_int {
    // SAFETY: By the caller's promise.
    let packet = unsafe {
        if to_mr {
            Packet::Incoming(slice::from_raw_parts(payload.cast(), length as usize))
        } else {
            // A new packet's payload is not initialised.
            payload.write_bytes(0, length as usize);
            Packet::Outgoing(slice::from_raw_parts_mut(payload.cast(), length as usize))
        }
    };
    let hook = |mr: &Mr| {
        let mut state = mr.integrity()?;
        let (Mapping { data, meta }, registration) = state.registration()?;
        // SAFETY: These are the addresses that the request's key stands for, and a consumer keeps
        // such memory until it has invalidated the key. That would wait for the lock held here.
        let (data, meta) = unsafe { (data.memory(), meta.memory()) };
        if registration.transfer(Mapping { data, meta }, iova.try_into()?, packet)? {
            mr.account.count_sig_error();
        }
        Ok(())
    };
    // SAFETY: By the caller's promise.
    unsafe { with_mr(mr, hook) }
}

/// # Safety
///
/// `mr` is as for [`with_mr`], and `status` can be written.
#[no_mangle]
unsafe extern "C" fn rxe_pi_mr_check_status(
    mr: *mut rxe_pi_mr,
    check_mask: u32,
    status: *mut ib_mr_status,
) -> c_int {
    let hook = |mr: &Mr| {
        let error = match check_mask {
            0 => None,
            IB_MR_CHECK_SIG_STATUS => mr.integrity()?.check_status(),
            _ => return Err(EINVAL),
        };
        let result = ib_mr_status {
            fail_status: error.map_or(0, |_| IB_MR_CHECK_SIG_STATUS),
            sig_err: error.unwrap_or_default(),
        };
        // SAFETY: By the caller's promise.
        unsafe { status.write(result) };
        Ok(())
    };
    // SAFETY: By the caller's promise.
    unsafe { with_mr(mr, hook) }
}

kernel_ext::check_hooks!(
    header,
    rxe_pi_attach(_),
    rxe_pi_dev_alloc(_),
    rxe_pi_dev_dma(_),
    rxe_pi_dev_publish(_, _),
    rxe_pi_dev_destroy(_),
    rxe_pi_dev_charge_qp(_, _),
    rxe_pi_mr_create(_, _, _, _),
    rxe_pi_mr_destroy(_),
    rxe_pi_mr_map(_, _, _, _, _, _, _, _, _),
    rxe_pi_mr_post(_, _, _, _, _),
    rxe_pi_mr_register(_, _),
    rxe_pi_mr_invalidate(_),
    rxe_pi_mr_check_range(_, _, _),
    rxe_pi_mr_copy(_, _, _, _, _),
    rxe_pi_mr_check_status(_, _, _),
);
