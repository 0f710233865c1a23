// SPDX-License-Identifier: GPL-2.0

//! A device that exists only to have memory mapped for it.

use super::header;
use kernel::{
    bindings::device,
    error::{
        from_err_ptr,
        to_result, //
    },
    prelude::*,
    sync::Arc, //
};

/// A registered platform device, which is removed on drop.
///
/// # Invariants
///
/// The pointer is from `rust_rxe_dma_device_add()`, and nothing else removes that device.
pub(crate) struct DmaDevice(*mut device);

// SAFETY: Any thread may remove a platform device.
unsafe impl Send for DmaDevice {}
// SAFETY: The DMA API may be called for one device from many threads at once.
unsafe impl Sync for DmaDevice {}

impl DmaDevice {
    pub(crate) fn new() -> Result<Self> {
        // INVARIANT: The device is new, so no other code has a pointer with which to remove it.
        // SAFETY: The helper takes no argument, and returns a new device or an error.
        from_err_ptr(unsafe { header::rust_rxe_dma_device_add() }).map(Self)
    }

    /// Returns the `struct device`, which C may use while `self` lives.
    pub(crate) fn as_raw(&self) -> *mut device {
        self.0
    }
}

impl Drop for DmaDevice {
    fn drop(&mut self) {
        // SAFETY: By the type invariants the device is registered and is removed only here. Every
        // `DmaMapping` held a reference to `self`, so none is left.
        unsafe { header::rust_rxe_dma_device_remove(self.0) };
    }
}

/// One byte that is mapped for a device to read.
///
/// # Invariants
///
/// `address` is from `rust_rxe_dma_map()` for `device`, and nothing else unmaps it.
pub(crate) struct DmaMapping {
    device: Arc<DmaDevice>,
    address: u64,
}

impl DmaMapping {
    pub(crate) fn new(device: &Arc<DmaDevice>) -> Result<Self> {
        let mut address = 0;
        // SAFETY: The device is registered by its invariants, and the helper writes only to
        // `address`.
        to_result(unsafe { header::rust_rxe_dma_map(device.0, &mut address) })?;
        let device = device.clone();
        // INVARIANT: `address` was just mapped for this device.
        Ok(Self { device, address })
    }

    /// Returns the DMA address of the byte.
    pub(crate) fn address(&self) -> u64 {
        self.address
    }
}

impl Drop for DmaMapping {
    fn drop(&mut self) {
        // SAFETY: By the type invariants `address` is mapped for `device` and is unmapped only
        // here. The `Arc` keeps the device registered.
        unsafe { header::rust_rxe_dma_unmap(self.device.0, self.address) };
    }
}
