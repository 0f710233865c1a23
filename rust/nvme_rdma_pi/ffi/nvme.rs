// SPDX-License-Identifier: GPL-2.0

//! The NVMe core's controllers and requests.

use super::header::*;
use kernel::{
    bindings::request,
    prelude::*, //
};
use kernel_ext::bio::Bio;

pub(crate) use super::header::{
    rust_nvme_ctrl_info as CtrlInfo,
    rust_nvme_rq_info as RequestInfo, //
};

/// The disk that users see for a namespace. The default has an empty name.
#[derive(Clone, Copy, Default)]
pub(crate) struct Disk {
    name: [u8; 32],
    /// A number that tells it from an earlier disk of that name, and is never 0.
    pub(crate) sequence: u64,
}

impl Disk {
    fn new(raw: rust_nvme_disk) -> Self {
        let (name, sequence) = (raw.name, raw.diskseq);
        Self { name, sequence }
    }

    pub(crate) fn name(&self) -> &CStr {
        CStr::from_bytes_until_nul(&self.name).unwrap_or_default()
    }
}

/// A `struct nvme_ctrl` of a fabrics driver.
///
/// # Invariants
///
/// This holds a reference on the controller, which has its options.
pub(crate) struct Ctrl(*mut nvme_ctrl);

// SAFETY: The reference may be dropped by any thread.
unsafe impl Send for Ctrl {}
// SAFETY: The helpers only read fields, or use the core's own locking.
unsafe impl Sync for Ctrl {}

impl Ctrl {
    /// # Safety
    ///
    /// `raw` is an initialised controller, whose options stay for as long as the result does.
    pub(super) unsafe fn new(raw: *mut nvme_ctrl) -> Self {
        // SAFETY: By the caller's promise.
        unsafe { rust_nvme_ctrl_get(raw) };
        Self(raw)
    }

    /// The driver data of its device in sysfs.
    pub(crate) fn address(&self) -> usize {
        self.0.addr()
    }

    /// Its fields as they are now. Any context.
    pub(crate) fn info(&self) -> CtrlInfo {
        let mut info = CtrlInfo::default();
        // SAFETY: By the invariants, and `info` can be written.
        unsafe { rust_nvme_ctrl_info(self.0, &mut info) };
        info
    }

    /// The subsystem that it was asked to connect to.
    pub(crate) fn nqn(&self) -> &CStr {
        // SAFETY: By the invariants. The options always have this string, and it never changes.
        unsafe { CStr::from_char_ptr(self.info().subsysnqn) }
    }

    /// Lowers the size of requests that the next scan gives to its disks. Any context.
    pub(crate) fn lower_max_sectors(&self, sectors: u32) {
        // SAFETY: By the invariants.
        unsafe { rust_nvme_ctrl_lower_max_hw_sectors(self.0, sectors) };
    }

    /// Sets the size of Write Zeroes that the present scan gives to its disks. Any context.
    pub(crate) fn set_max_zeroes_sectors(&self, sectors: u32) {
        // SAFETY: By the invariants.
        unsafe { rust_nvme_ctrl_set_max_zeroes_sectors(self.0, sectors) };
    }

    /// Has its namespaces scanned again, if it is live.
    pub(crate) fn queue_scan(&self) {
        // SAFETY: By the invariants.
        unsafe { rust_nvme_ctrl_queue_scan(self.0) };
    }

    /// Waits for a scan that is under way.
    pub(crate) fn flush_scan(&self) {
        // SAFETY: By the invariants.
        unsafe { rust_nvme_ctrl_flush_scan(self.0) };
    }

    pub(crate) fn find_disk(&self, nsid: u32) -> Option<Disk> {
        let mut disk = rust_nvme_disk::default();
        // SAFETY: By the invariants, and `disk` can be written.
        unsafe { rust_nvme_ctrl_find_disk(self.0, nsid, &mut disk) }.then(|| Disk::new(disk))
    }

    /// Tells udev of a change to a namespace. It sleeps.
    pub(crate) fn send_uevent(&self, event: &CStr, nsid: u32, disk: &Disk) {
        // SAFETY: By the invariants, and both are C strings.
        unsafe {
            rust_nvme_ctrl_uevent(self.0, event.as_char_ptr(), nsid, disk.name().as_char_ptr())
        };
    }
}

impl Drop for Ctrl {
    fn drop(&mut self) {
        // A scan from `queue_scan` must not outlast the controller.
        self.flush_scan();
        // SAFETY: The reference is ours.
        unsafe { rust_nvme_ctrl_put(self.0) };
    }
}

/// A request whose command has been set up.
///
/// # Invariants
///
/// While this lives, its thread holds the request as the driver does in `queue_rq` or `complete`.
/// `info` was read from the request.
pub(crate) struct Request {
    raw: *mut request,
    info: RequestInfo,
}

impl Request {
    /// # Safety
    ///
    /// `raw` meets the invariants for as long as the result lives.
    #[inline]
    pub(super) unsafe fn new(raw: *mut request) -> Self {
        let mut info = RequestInfo::default();
        // SAFETY: By the caller's promise, and `info` can be written.
        unsafe { rust_nvme_rq_info(raw, &mut info) };
        Self { raw, info }
    }

    pub(crate) fn info(&self) -> &RequestInfo {
        &self.info
    }

    /// Its bios, if it has data.
    pub(crate) fn bios(&self) -> impl Iterator<Item = &Bio> {
        // SAFETY: By the invariants. The helper gives only a bio that carries data.
        unsafe { Bio::from_raw(self.info.bio) }
            .into_iter()
            .flat_map(Bio::chain)
    }

    pub(crate) fn disk(&self) -> Disk {
        let mut disk = rust_nvme_disk::default();
        // SAFETY: By the invariants, and `disk` can be written.
        unsafe { rust_nvme_rq_disk(self.raw, &mut disk) };
        Disk::new(disk)
    }

    /// Changes the control field of a read or a write.
    pub(crate) fn set_control(&self, control: u16) {
        // SAFETY: By the invariants.
        unsafe { rust_nvme_rq_set_control(self.raw, control) };
    }

    /// The NVMe status that it is completing with.
    pub(crate) fn status(&self) -> u16 {
        // SAFETY: By the invariants.
        unsafe { *rust_nvme_rq_status(self.raw) }
    }

    pub(crate) fn set_status(&self, status: u16) {
        // SAFETY: By the invariants.
        unsafe { *rust_nvme_rq_status(self.raw) = status };
    }
}
