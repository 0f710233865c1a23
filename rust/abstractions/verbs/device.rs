// SPDX-License-Identifier: GPL-2.0

//! RDMA devices.
//!
//! # Examples
//!
//! ```
//! let kind = if device.has_integrity_handover() { MrKind::Integrity } else { MrKind::Plain };
//! ```

use crate::bindings;
use kernel::{
    prelude::*,
    types::Opaque, //
};

/// An RDMA device, `struct ib_device`.
///
/// # Invariants
///
/// The device is registered for as long as a reference to it lives.
#[repr(transparent)]
pub struct Device(Opaque<bindings::ib_device>);

impl Device {
    /// Borrows a device from C.
    ///
    /// # Safety
    ///
    /// `ptr` points to a device that stays registered for `'a`.
    pub unsafe fn from_raw<'a>(ptr: *mut bindings::ib_device) -> &'a Self {
        // SAFETY: `Self` is transparent, and the caller keeps `ptr` valid for `'a`.
        unsafe { &*ptr.cast() }
    }

    pub(crate) fn as_raw(&self) -> *mut bindings::ib_device {
        self.0.get()
    }

    /// A number that no other registered device has.
    pub fn id(&self) -> usize {
        self.as_raw().addr()
    }

    pub(crate) fn attr(&self) -> &bindings::ib_device_attr {
        // SAFETY: The device is registered, so its attributes are set and no longer change.
        unsafe { &*bindings::rust_verbs_device_attr(self.as_raw()) }
    }

    /// The most pages that a plain MR can map.
    pub fn max_mr_pages(&self) -> u32 {
        self.attr().max_fast_reg_page_list_len
    }

    /// Whether the device's DMA may go through swiotlb, which limits the size of a mapping.
    pub fn may_bounce(&self) -> bool {
        // SAFETY: The device is registered, so it keeps its DMA device.
        unsafe { bindings::rust_verbs_device_may_bounce(self.as_raw()) }
    }

    /// Whether the device's DMA is coherent with the CPU's caches. If not, swiotlb copies each
    /// short buffer.
    pub fn is_coherent(&self) -> bool {
        // SAFETY: The device is registered, so it keeps its DMA device.
        unsafe { bindings::rust_verbs_device_is_coherent(self.as_raw()) }
    }

    /// Whether the device can generate and check protection information.
    pub fn has_integrity_handover(&self) -> bool {
        self.attr().kernel_cap_flags & u64::from(bindings::IBK_INTEGRITY_HANDOVER) != 0
    }
}

/// The limits of an adapter that a software provider imitates. See [`DeviceAttr::set_limits`].
pub struct Limits {
    /// The pages in a plain MR.
    pub mr_pages: u32,
    /// The segments in a SEND or an RDMA WRITE.
    pub send_segments: u8,
    /// The segments in a receive buffer.
    pub receive_segments: u8,
    /// The segments in an RDMA READ.
    pub read_segments: u8,
    /// Unless 0, an RDMA READ of more segments than this is faster through an MR.
    pub short_read_segments: u8,
}

/// The attributes of a device that its provider has yet to register.
#[repr(transparent)]
pub struct DeviceAttr(bindings::ib_device_attr);

impl DeviceAttr {
    /// Borrows the attributes from C.
    ///
    /// # Safety
    ///
    /// `ptr` is valid, and nothing else reads or writes through it for `'a`.
    pub unsafe fn from_raw<'a>(ptr: *mut bindings::ib_device_attr) -> &'a mut Self {
        // SAFETY: `Self` is transparent, and the caller grants exclusive access for `'a`.
        unsafe { &mut *ptr.cast() }
    }

    /// Reports an adapter's limits in place of the provider's own. The numbers of segments can only
    /// fall, because the provider sizes its work requests by its own limits.
    pub fn set_limits(&mut self, limits: &Limits) {
        self.0.max_fast_reg_page_list_len = limits.mr_pages;
        self.0.max_send_sge = self.0.max_send_sge.min(limits.send_segments.into());
        self.0.max_recv_sge = self.0.max_recv_sge.min(limits.receive_segments.into());
        self.0.max_srq_sge = self.0.max_srq_sge.min(limits.receive_segments.into());
        self.0.max_sge_rd = self.0.max_sge_rd.min(limits.read_segments.into());
        self.0.max_sgl_rd = limits.short_read_segments.into();
    }

    /// Sets `IBK_INTEGRITY_HANDOVER`, and offers every PI type and kind of guard. An integrity MR
    /// may have up to `max_segments` segments of data, and as many of metadata.
    pub fn offer_integrity_handover(&mut self, max_segments: u32) {
        self.0.kernel_cap_flags |= u64::from(bindings::IBK_INTEGRITY_HANDOVER);
        self.0.sig_prot_cap = (bindings::IB_PROT_T10DIF_TYPE_1
            | bindings::IB_PROT_T10DIF_TYPE_2
            | bindings::IB_PROT_T10DIF_TYPE_3) as c_int;
        self.0.sig_guard_cap =
            (bindings::IB_GUARD_T10DIF_CRC | bindings::IB_GUARD_T10DIF_CSUM) as c_int;
        self.0.max_pi_fast_reg_page_list_len = max_segments;
    }
}
