// SPDX-License-Identifier: GPL-2.0

//! The NVMe core's controllers and requests.

use super::header::*;
use kernel::{
    bindings::{
        self,
        request, //
    },
    error::to_result,
    prelude::*, //
};
use kernel_ext::bio::Bio;
use pi_engine::Command;

pub(crate) use super::header::{
    rust_nvme_ctrl_info as CtrlInfo,
    rust_nvme_ns_info as Namespace,
    rust_nvme_rq_info as RequestInfo, //
};

/// The disk that users see for a namespace.
#[derive(Clone, Copy)]
pub(crate) struct Disk([u8; 32]);

impl Disk {
    pub(crate) fn new(raw: rust_nvme_disk) -> Self {
        Self(raw.name)
    }

    pub(crate) fn name(&self) -> &CStr {
        CStr::from_bytes_until_nul(&self.0).unwrap_or_default()
    }
}

/// A `struct nvme_ctrl` of a fabrics driver.
///
/// # Invariants
///
/// This holds a reference on the controller, which is initialised and keeps its options.
pub(crate) struct Ctrl(*mut nvme_ctrl);

// SAFETY: The reference may be dropped by any thread.
unsafe impl Send for Ctrl {}
// SAFETY: A helper changes the core's state only under the core's lock for it, or with an atomic
// operation. The fields that one reads without a lock are numbers, and any value is safe.
unsafe impl Sync for Ctrl {}

impl Ctrl {
    /// # Safety
    ///
    /// `raw` is an initialised controller, whose options stay for as long as the result does.
    pub(super) unsafe fn new(raw: *mut nvme_ctrl) -> Self {
        // SAFETY: The controller is initialised, so its device has a reference count.
        unsafe { rust_nvme_ctrl_get(raw) };
        // INVARIANT: The reference was just taken, and the safety requirements give the rest.
        Self(raw)
    }

    /// The driver data of its device in sysfs.
    pub(crate) fn address(&self) -> usize {
        self.0.addr()
    }

    /// Its fields as they are now. Any context.
    pub(crate) fn info(&self) -> CtrlInfo {
        let mut info = CtrlInfo::default();
        // SAFETY: By the type invariants the controller and its options, which the helper reads,
        // are valid. It writes only to `info`.
        unsafe { rust_nvme_ctrl_info(self.0, &mut info) };
        info
    }

    /// The subsystem that it was asked to connect to.
    pub(crate) fn nqn(&self) -> &CStr {
        // SAFETY: By the type invariants the options stay while `self` is borrowed. They always
        // have this C string, and it never changes.
        unsafe { CStr::from_char_ptr(self.info().subsysnqn) }
    }

    /// Has its namespaces scanned again, if it is live. Any context.
    pub(crate) fn queue_scan(&self) {
        // SAFETY: By the type invariants the controller is valid and its `scan_work` is
        // initialised. `drop` flushes that work before it gives up the reference.
        unsafe { rust_nvme_ctrl_queue_scan(self.0) };
    }

    /// Waits for a scan that is under way, and runs `work` before another can start.
    pub(crate) fn between_scans(&self, work: impl FnOnce()) {
        // SAFETY: By the type invariants the controller is valid. The helper only takes an address.
        let lock = unsafe { rust_nvme_ctrl_scan_lock(self.0) };
        // SAFETY: `lock` is the controller's `scan_lock`, which by the type invariants is
        // initialised and stays while `self` is borrowed.
        unsafe { bindings::mutex_lock(lock) };
        work();
        // SAFETY: This thread has just locked it.
        unsafe { bindings::mutex_unlock(lock) };
    }

    /// Sends an Identify and drops the answer. Only a command that gets none is an error.
    ///
    /// It is for the hook that admits a connection, and fails until the core has identified the
    /// controller.
    pub(crate) fn identify(&self, nsid: u32, cns: u8) -> Result {
        let mut buffer = KVec::from_elem(0u8, 4096, GFP_KERNEL)?;
        // SAFETY: By the type invariants the controller is valid. The helper uses its admin queue
        // only once that exists, and the reference then keeps it. `buffer` has the size of Identify
        // data.
        to_result(unsafe { rust_nvme_identify(self.0, nsid, cns, buffer.as_mut_ptr().cast()) })
    }

    /// Reads a namespace's first block with PRACT, and returns the status if there is an answer.
    pub(crate) fn try_pract(&self, nsid: u32, block_size: usize) -> Option<u16> {
        let mut buffer = KVec::from_elem(0u8, block_size, GFP_KERNEL | __GFP_NOWARN).ok()?;
        let (start, len) = (buffer.as_mut_ptr().cast(), block_size.try_into().ok()?);
        // SAFETY: The helper finds the namespace under the core's SRCU, and `buffer` has that size.
        unsafe { rust_nvme_ns_try_pract(self.0, nsid, start, len) }
            .try_into()
            .ok()
    }

    /// A namespace that the core has finished making. Any context.
    pub(crate) fn namespace(&self, nsid: u32) -> Option<Namespace> {
        let mut ns = Namespace::default();
        // SAFETY: The helper finds the namespace under the core's SRCU, and `ns` can be written.
        unsafe { rust_nvme_ns_info(self.0, nsid, &mut ns) }.then_some(ns)
    }

    /// The same, or else one that a scan is making. Its disk then gets `max_sectors`, before
    /// anything can see it or be stacked on it. It sleeps, and may fail if a reset has begun.
    pub(crate) fn namespace_in_scan(
        &self,
        nsid: u32,
        max_sectors: u32,
    ) -> Result<Option<Namespace>> {
        if let Some(ns) = self.namespace(nsid) {
            return Ok(Some(ns));
        }
        let mut ns = Namespace::default();
        // SAFETY: By the type invariants the controller is valid. The helper checks that it has a
        // subsystem, and finds the namespace under that one's lock. It writes to `ns` as its type.
        to_result(unsafe { rust_nvme_ns_adopt(self.0, nsid, max_sectors, &mut ns) })?;
        Ok(ns.is_new.then_some(ns))
    }

    /// Limits the requests of one namespace, or with 0 lifts that. It waits for its I/O.
    pub(crate) fn set_max_sectors(&self, nsid: u32, sectors: u32) {
        // SAFETY: The helper finds the namespace under the core's SRCU, and takes the limits' lock.
        unsafe { rust_nvme_ns_set_max_sectors(self.0, nsid, sectors) };
    }

    /// Keeps multipath from choosing this path to a namespace, until the next scan. Any context.
    pub(crate) fn disable_path(&self, nsid: u32) {
        // SAFETY: The helper finds the namespace under the core's SRCU. Its change is atomic.
        unsafe { rust_nvme_ns_disable_path(self.0, nsid) };
    }

    /// Tells udev of a change to a namespace. It sleeps.
    pub(crate) fn send_uevent(&self, event: &CStr, nsid: u32, disk: &Disk) {
        // SAFETY: By the type invariants the controller, and so its device, is valid. The helper
        // copies the two C strings into buffers of its own, and cuts what does not fit.
        unsafe {
            rust_nvme_ctrl_uevent(self.0, event.as_char_ptr(), nsid, disk.name().as_char_ptr())
        };
    }
}

impl Drop for Ctrl {
    fn drop(&mut self) {
        // SAFETY: By the type invariants `self` holds a reference, which is put only here.
        unsafe { rust_nvme_ctrl_put(self.0) };
    }
}

impl RequestInfo {
    /// The fields of its command that a read or a write has.
    #[inline]
    pub(crate) fn command(&self) -> Command {
        Command {
            last_block: self.length,
            control: self.control,
            ref_tag: self.ref_tag,
            app_tag: self.lbat,
            app_tag_mask: self.lbatm,
        }
    }
}

/// A request of the driver's.
///
/// # Invariants
///
/// Whenever a method is called, this thread holds the request as the driver does in `queue_rq` or
/// `complete`, and does so until what the method returns has gone. `info` was read from the
/// request.
pub(crate) struct Request {
    raw: *mut request,
    info: RequestInfo,
}

impl Request {
    /// # Safety
    ///
    /// `raw` meets the invariants, now and for as long as the result is used.
    #[inline]
    pub(super) unsafe fn new(raw: *mut request) -> Self {
        let mut info = RequestInfo::default();
        // SAFETY: By the safety requirements this thread holds the request, so that and its
        // command, queue and namespace are valid. The helper writes only to `info`.
        unsafe { rust_nvme_rq_info(raw, &mut info) };
        // INVARIANT: `info` was just read, and the safety requirements give the rest.
        Self { raw, info }
    }

    pub(crate) fn info(&self) -> &RequestInfo {
        &self.info
    }

    /// Its bios, if it has data.
    pub(crate) fn bios(&self) -> impl Iterator<Item = &Bio> {
        // SAFETY: By the type invariants this thread holds the request, as `Bio` needs, and
        // `info.bio` is from it. The helper gives null or a bio that carries data.
        unsafe { Bio::from_raw(self.info.bio) }
            .into_iter()
            .flat_map(Bio::chain)
    }

    /// Its bios, if they have integrity payloads.
    #[inline]
    pub(crate) fn payloads(&self) -> impl Iterator<Item = &Bio> {
        self.bios().take_while(|_| self.info.has_payload)
    }

    pub(crate) fn disk(&self) -> Disk {
        let mut disk = rust_nvme_disk::default();
        // SAFETY: By the type invariants this thread holds the request, which keeps its namespace
        // and that one's disks. The helper's copy is bounded by `disk.name`.
        unsafe { rust_nvme_rq_disk(self.raw, &mut disk) };
        Disk::new(disk)
    }

    /// Changes those fields of a read or a write. [`Request::info`] keeps the old ones.
    pub(crate) fn set_command(&self, slba: u64, it: Command) {
        let (length, app_tag, mask) = (it.last_block, it.app_tag, it.app_tag_mask);
        // SAFETY: This thread holds the request, whose command is not being sent.
        unsafe {
            rust_nvme_rq_set_command(
                self.raw, slba, length, it.control, it.ref_tag, app_tag, mask,
            )
        };
    }

    /// The NVMe status that it is completing with.
    pub(crate) fn status(&self) -> u16 {
        // SAFETY: By the type invariants this thread holds the request, so the pointer to its
        // status is valid and nobody else writes through it.
        unsafe { *rust_nvme_rq_status(self.raw) }
    }

    pub(crate) fn set_status(&self, status: u16) {
        // SAFETY: By the type invariants this thread holds the request, so the pointer to its
        // status is valid and nobody else reads or writes through it.
        unsafe { *rust_nvme_rq_status(self.raw) = status };
    }
}
