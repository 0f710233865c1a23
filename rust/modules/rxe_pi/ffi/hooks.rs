// SPDX-License-Identifier: GPL-2.0

//! The hooks of `include/rdma/rxe_pi.h`, which says what each hook does and what its caller
//! promises. The functions here only convert arguments and results.
//!
//! A device or an MR is *live* from when [`rxe_pi_dev_alloc`] or [`rxe_pi_mr_create`] makes it with
//! `into_foreign` until it is passed to [`rxe_pi_dev_destroy`] or [`rxe_pi_mr_destroy`]. Where
//! another hook requires a live device or MR, the object must stay live until that hook returns.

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
    // SAFETY: By the safety requirements `build` is a C string, and it is read only during the
    // call.
    let build = unsafe { CStr::from_char_ptr(build) };
    from_result(|| kernel_ext::check_build!("rdma_rxe", build, header::rdma_pi_build).map(|()| 0))
}

/// # Safety
///
/// `attr` belongs to a device that is not registered yet.
#[no_mangle]
unsafe extern "C" fn rxe_pi_dev_alloc(attr: *mut ib_device_attr) -> *mut rxe_pi_dev {
    // SAFETY: By the safety requirements the device is not registered yet, so nothing but the
    // caller can reach `attr`.
    Device::new(unsafe { DeviceAttr::from_raw(attr) })
        .and_then(|dev| Ok(KBox::new(dev, GFP_KERNEL)?))
        .map_or_else(Error::to_ptr, |dev| dev.into_foreign().cast())
}

/// # Safety
///
/// `dev` is a live device.
#[no_mangle]
unsafe extern "C" fn rxe_pi_dev_dma(dev: *mut rxe_pi_dev) -> *mut device {
    // SAFETY: `dev` is live by the safety requirements, so it is a foreign `KBox<Device>` that is
    // not taken back during this borrow.
    let dma = unsafe { KBox::<Device>::borrow(dev.cast()) }.dma.as_ref();
    dma.map_or(ptr::null_mut(), |dma| dma.device.as_raw())
}

/// # Safety
///
/// `dev` is a live device, and `name` is a C string.
#[no_mangle]
unsafe extern "C" fn rxe_pi_dev_publish(dev: *mut rxe_pi_dev, name: *const c_char) -> c_int {
    // SAFETY: By the safety requirements `name` is a C string, and `dev` is live, so a foreign
    // `KBox<Device>` that is not taken back during this borrow.
    let (dev, name) = unsafe {
        (
            KBox::<Device>::borrow(dev.cast()),
            CStr::from_char_ptr(name),
        )
    };
    from_result(|| dev.publish(crate::DEBUGFS.get()?, name).map(|()| 0))
}

/// # Safety
///
/// `dev` is null or a live device, which is not used again.
#[no_mangle]
unsafe extern "C" fn rxe_pi_dev_destroy(dev: *mut rxe_pi_dev) {
    // SAFETY: By the safety requirements `dev` is null or a foreign `KBox<Device>`, which is
    // neither borrowed nor taken back again.
    drop(unsafe { KBox::<Device>::try_from_foreign(dev.cast()) });
}

/// # Safety
///
/// `dev` is a live device.
#[no_mangle]
unsafe extern "C" fn rxe_pi_dev_charge_qp(dev: *mut rxe_pi_dev, destroy: bool) {
    // SAFETY: `dev` is live by the safety requirements, so it is a foreign `KBox<Device>` that is
    // not taken back during this borrow.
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
    // SAFETY: `dev` is live by the safety requirements, so it is a foreign `KBox<Device>` that is
    // not taken back during this borrow.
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
    // SAFETY: By the safety requirements `mr` is null or a foreign `KBox<Mr>`, which is neither
    // borrowed nor taken back again.
    drop(unsafe { KBox::<Mr>::try_from_foreign(mr.cast()) });
}

/// Runs a hook on an MR, and turns its result into an errno.
///
/// # Safety
///
/// `mr` is a live MR, or null for an MR of rxe's that has no companion.
unsafe fn with_mr(mr: *mut rxe_pi_mr, hook: impl FnOnce(&Mr) -> Result) -> c_int {
    if mr.is_null() {
        return EINVAL.to_errno();
    }
    // SAFETY: `mr` is not null, so by the safety requirements it is live: a foreign `KBox<Mr>` that
    // is not taken back during this borrow.
    let mr = unsafe { KBox::<Mr>::borrow(mr.cast()) };
    from_result(|| hook(mr).map(|()| 0))
}

/// Borrows one of the two scatterlists of `ib_map_mr_sg_pi()`. The whole list gets mapped, so this
/// function resets `*offset` to 0.
///
/// # Safety
///
/// Unless `nents` is 0 or less, `sg` has that many mapped entries, which stay as they are for `'a`
/// and whose DMA addresses count from `base`, and `offset` is null or a variable that nothing else
/// is using.
unsafe fn borrow_list<'a>(
    sg: *mut scatterlist,
    nents: c_int,
    offset: *mut c_uint,
    base: *mut c_void,
) -> Scatterlist<'a> {
    let count = usize::try_from(nents).unwrap_or(0);
    let offset = if count == 0 {
        None
    } else {
        // SAFETY: The list is not empty, so by the safety requirements `offset` is null or unique.
        unsafe { offset.as_mut() }
    };
    // SAFETY: By the safety requirements the `count` entries are mapped, count from `base` and stay
    // as they are for `'a`, which are the invariants of `Scatterlist`.
    unsafe { Scatterlist::from_raw(sg, count, offset.map_or(0, core::mem::take), base.addr()) }
}

/// # Safety
///
/// `mr` is the live companion of the integrity MR `ibmr`, which only the caller is preparing.
/// During the call each list, with its count, its offset and `dma_base`, is as [`borrow_list`]
/// requires.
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
    // SAFETY: The safety requirements include those of `borrow_list` for the data, during this
    // call, which `data` does not outlast.
    let data = unsafe { borrow_list(data_sg, data_nents, data_offset, dma_base) };
    // SAFETY: The safety requirements include those of `borrow_list` for the metadata, during this
    // call, which `meta` does not outlast.
    let meta = unsafe { borrow_list(meta_sg, meta_nents, meta_offset, dma_base) };
    let hook = |mr: &Mr| {
        let (data, meta) = mr.integrity()?.map(&data, &meta)?;
        // SAFETY: By the safety requirements `ibmr` is an integrity MR, so it has `sig_attrs`, and
        // only the caller is preparing it. `ib_map_mr_sg_pi()` leaves these three fields for the
        // driver to write.
        unsafe {
            (*(*ibmr).sig_attrs).meta_length = meta.try_into()?;
            (*ibmr).length = data.saturating_add(meta) as u64;
            (*ibmr).iova = 0;
        }
        Ok(())
    };
    // SAFETY: By the safety requirements `mr` is live, as `with_mr` needs.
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
        // SAFETY: `mr.integrity()` has succeeded, so `ibmr` is an integrity MR and has `sig_attrs`.
        // By the safety requirements the attributes do not change during the call.
        let attrs = SigAttrs::new(unsafe { &*(*ibmr).sig_attrs })?;
        let posted = state.post(&attrs, Access(access as u32), integrity_qp);
        posted.inspect_err(|text| reason = text).or(Err(EINVAL))
    };
    // SAFETY: By the safety requirements `mr` is live or null, as `with_mr` needs.
    let status = unsafe { with_mr(mr, hook) };
    // SAFETY: By the safety requirements `why` can be written. The string is static, so the caller
    // may read it afterwards.
    unsafe { why.write(reason.as_char_ptr()) };
    status
}

/// # Safety
///
/// `mr` is as for [`with_mr`].
#[no_mangle]
unsafe extern "C" fn rxe_pi_mr_register(mr: *mut rxe_pi_mr, key: u32) -> c_int {
    // SAFETY: By the safety requirements `mr` is live or null, as `with_mr` needs.
    unsafe { with_mr(mr, |mr| mr.integrity()?.register(key)) }
}

/// # Safety
///
/// `mr` is as for [`with_mr`].
#[no_mangle]
unsafe extern "C" fn rxe_pi_mr_invalidate(mr: *mut rxe_pi_mr) -> c_int {
    // SAFETY: By the safety requirements `mr` is live or null, as `with_mr` needs.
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
    // SAFETY: By the safety requirements `mr` is live or null, as `with_mr` needs.
    unsafe { with_mr(mr, hook) }
}

/// # Safety
///
/// `mr` is as for [`with_mr`]. `payload` is not null, and is `length` bytes that only the caller is
/// using, initialised if `to_mr`. The caller has checked the request's key, PD and access against
/// the MR.
#[no_mangle]
unsafe extern "C" fn rxe_pi_mr_copy(
    mr: *mut rxe_pi_mr,
    iova: u64,
    payload: *mut c_void,
    length: u32,
    to_mr: bool,
) -> c_int {
    // SAFETY: By the safety requirements `payload` is `length` bytes that nothing else uses. They
    // are initialised if they are incoming, and are zeroed here if not.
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
        // SAFETY: By the safety requirements the request passed the MR's checks. A consumer keeps
        // the memory of a valid MR while a request can use the MR's key. For a peer's requests that
        // is until the invalidation, which waits for the lock that `state` holds. For the
        // consumer's own requests it is until they complete.
        let (data, meta) = unsafe { (data.memory(), meta.memory()) };
        if registration.transfer(Mapping { data, meta }, iova.try_into()?, packet)? {
            mr.in_firmware.count_sig_error();
        }
        Ok(())
    };
    // SAFETY: By the safety requirements `mr` is live or null, as `with_mr` needs.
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
        // SAFETY: By the safety requirements `status` can be written, and `write` does not read
        // what it held.
        unsafe { status.write(result) };
        Ok(())
    };
    // SAFETY: By the safety requirements `mr` is live or null, as `with_mr` needs.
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
