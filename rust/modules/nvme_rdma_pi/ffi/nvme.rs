// SPDX-License-Identifier: GPL-2.0

//! Safe wrappers for the NVMe core's controllers and requests, over the helpers of `helpers.c`.

use super::header::*;
use core::ptr::NonNull;
use kernel::{
    bindings::{
        self,
        request, //
    },
    error::to_result,
    prelude::*, //
};
use kernel_ext::{
    bio::Bio,
    task::without_io, //
};
use pi_engine::Command;
use pi_host::{
    request::Sender,
    Probe, //
};

pub(crate) use super::header::{
    rust_nvme_ctrl_info as CtrlInfo,
    rust_nvme_ns_info as NamespaceInfo,
    rust_nvme_rq_info as RequestInfo, //
};

/// The name of the disk that users see for a namespace.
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

/// The admin queue of a controller that the core may have yet to identify.
///
/// # Invariants
///
/// The controller has its `admin_q` while this value lives.
pub(crate) struct AdminQueue<'a>(&'a Ctrl);

impl AdminQueue<'_> {
    /// Sends a command whose dwords 10 to 15 are `dwords`, and returns its NVMe status. It sleeps.
    pub(crate) fn send(
        &self,
        opcode: u8,
        dwords: [u32; 6],
        reply: Option<&mut [u8; 4096]>,
    ) -> Result<c_int> {
        let buffer = reply.map_or(core::ptr::null_mut(), |reply| reply.as_mut_ptr().cast());
        // SAFETY: By the type invariants the queue exists. The helper has finished with `dwords`
        // and with `buffer`, which is null or has the size of Identify data, when it returns.
        let status = unsafe { rust_nvme_admin(self.0 .0, opcode, dwords.as_ptr(), buffer) };
        to_result(status).map(|()| status)
    }

    /// Sends an Identify and drops the reply, which `identify::receive` has seen on its way back.
    /// An NVMe error status is no error here: only a command that gets no answer is.
    ///
    /// This is for `nvme_rdma_pi_ctrl_admit`, and fails with `ENODEV` until the core has identified
    /// the controller.
    pub(crate) fn identify(&self, nsid: u32, cns: u8) -> Result {
        let mut buffer = KVec::from_elem(0u8, 4096, GFP_KERNEL)?;
        // SAFETY: By the type invariants the controller and its admin queue exist. `buffer` has the
        // size of Identify data, and the helper has finished with it when it returns.
        to_result(unsafe { rust_nvme_identify(self.0 .0, nsid, cns, buffer.as_mut_ptr().cast()) })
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

    /// The address of the `struct nvme_ctrl`, which is also the driver data of its device in sysfs.
    pub(crate) fn address(&self) -> usize {
        self.0.addr()
    }

    /// A copy of the controller's present fields. Any context.
    pub(crate) fn info(&self) -> CtrlInfo {
        let mut info = CtrlInfo::default();
        // SAFETY: By the type invariants the controller and its options, which the helper reads,
        // are valid. It writes only to `info`.
        unsafe { rust_nvme_ctrl_info(self.0, &mut info) };
        info
    }

    /// The NQN of the subsystem that the controller was asked to connect to.
    pub(crate) fn nqn(&self) -> &CStr {
        // SAFETY: By the type invariants the options stay while `self` is borrowed. Their
        // `subsysnqn` is always a C string, and never changes.
        unsafe { CStr::from_char_ptr(self.info().subsysnqn) }
    }

    /// Has the core scan the namespaces again, if the controller is live. Any context.
    pub(crate) fn queue_scan(&self) {
        // SAFETY: By the type invariants the controller is valid and its `scan_work` is
        // initialised. `drop` flushes that work before it gives up the reference.
        unsafe { rust_nvme_ctrl_queue_scan(self.0) };
    }

    /// Runs `work` under `scan_lock`. Returns `None`, without waiting, if a scan is under way or
    /// queued.
    pub(crate) fn between_scans<T>(&self, work: impl FnOnce() -> T) -> Option<T> {
        // SAFETY: By the type invariants the controller is valid, and its `scan_work` and
        // `scan_lock` are initialised.
        let lock = NonNull::new(unsafe { rust_nvme_ctrl_lock_scans(self.0) })?;
        let result = work();
        // SAFETY: The helper has locked `scan_lock` for this thread, and the lock stays while
        // `self` is borrowed.
        unsafe { bindings::mutex_unlock(lock.as_ptr()) };
        Some(result)
    }

    /// Gives access to the admin queue.
    ///
    /// # Safety
    ///
    /// The controller has its admin queue for as long as the result lives.
    pub(super) unsafe fn admin_queue(&self) -> AdminQueue<'_> {
        // INVARIANT: The safety requirements are the invariants.
        AdminQueue(self)
    }

    /// Replaces the `max_hw_sectors` that the core has taken from MDTS. The next scan gives the new
    /// limit to each disk.
    pub(crate) fn set_max_hw_sectors(&self, sectors: u32) {
        // SAFETY: By the type invariants the controller is valid. Any value of `sectors` is safe:
        // the block layer validates a disk's limits, and a request that is too long for an MR fails
        // when it is mapped.
        unsafe { rust_nvme_ctrl_set_max_hw_sectors(self.0, sectors) };
    }

    /// Sends the read down this path, and returns the NVMe status if there is an answer. It sleeps.
    pub(crate) fn probe(
        &self,
        Probe {
            nsid,
            block,
            last_block,
            control,
            len,
        }: Probe,
    ) -> Option<u16> {
        without_io(|| {
            let mut buffer = KVVec::from_elem(0u8, len, GFP_KERNEL | __GFP_NOWARN).ok()?;
            let (start, len) = (buffer.as_mut_ptr().cast(), len.try_into().ok()?);
            // SAFETY: By the type invariants the controller is valid, and the helper finds the
            // namespace under the core's SRCU. `buffer` has `len` bytes, and outlasts the command.
            // `len` need not fit `last_block`: the driver maps, and the command's descriptor offers
            // the target, no more than the request's own length.
            let status =
                unsafe { rust_nvme_ns_probe(self.0, nsid, block, last_block, control, start, len) };
            status.try_into().ok()
        })
    }

    /// A namespace that the core has finished making. Any context.
    pub(crate) fn namespace(&self, nsid: u32) -> Option<NamespaceInfo> {
        let mut ns = NamespaceInfo::default();
        // SAFETY: The helper finds the namespace under the core's SRCU, and `ns` can be written.
        unsafe { rust_nvme_ns_info(self.0, nsid, &mut ns) }.then_some(ns)
    }

    /// As [`Ctrl::namespace`], but this also finds a namespace that a scan is still making. Such a
    /// namespace's disk gets `max_sectors` as its limit, before anything can see the disk or be
    /// stacked on it. It sleeps, and may fail if a reset has begun.
    pub(crate) fn namespace_in_scan(
        &self,
        nsid: u32,
        max_sectors: u32,
    ) -> Result<Option<NamespaceInfo>> {
        if let Some(ns) = self.namespace(nsid) {
            return Ok(Some(ns));
        }
        let mut ns = NamespaceInfo::default();
        // SAFETY: By the type invariants the controller is valid. The helper checks that it has a
        // subsystem, and finds the namespace under the subsystem's lock. It leaves a valid value in
        // `ns`, and the block layer validates `max_sectors`.
        to_result(unsafe { rust_nvme_ns_adopt(self.0, nsid, max_sectors, &mut ns) })?;
        Ok(ns.is_new.then_some(ns))
    }

    /// Sets the `max_dev_sectors` of one namespace, or with 0 lifts that limit. This freezes the
    /// namespace's queue, and so waits for its I/O.
    pub(crate) fn set_max_sectors(&self, nsid: u32, sectors: u32) {
        // SAFETY: The helper finds the namespace under the core's SRCU, and takes the queue's
        // `limits_lock`. The block layer validates `sectors`.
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
    /// The fields of the request's command that a read or a write has.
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

impl From<&RequestInfo> for pi_host::request::RequestSnapshot {
    #[inline]
    fn from(info: &RequestInfo) -> Self {
        // dm-multipath claims a disk that the core's own multipath does not manage, and marks its
        // requests to fail fast.
        let is_from_dm = !info.has_multipath_disk && info.is_claimed && info.fails_fast;
        Self {
            sender: match (info.is_passthrough, info.is_multipath, is_from_dm) {
                (true, ..) => Sender::Passthrough,
                (_, true, _) => Sender::Multipath,
                (.., true) => Sender::DeviceMapper,
                _ => Sender::Direct,
            },
            sector: info.sector,
            bytes: info.bytes,
            is_atomic: info.is_atomic,
            opcode: info.opcode,
            nsid: info.nsid,
            slba: info.slba,
            command: info.command(),
            lba_shift: info.lba_shift,
            path_tuple_size: info.path_tuple_size,
            disk_tuple_size: info.disk_tuple_size,
            skips_verify: info.path_tuple_size != 0 && info.has_no_verify,
            is_zoned: info.is_zoned,
        }
    }
}

impl From<&NamespaceInfo> for pi_host::NamespaceSnapshot {
    fn from(ns: &NamespaceInfo) -> Self {
        Self {
            block_size: ns.block_size,
            disk_block_size: ns.disk_block_size,
            max_dev_sectors: ns.max_dev_sectors,
            path_tuple_size: ns.path_tuple_size,
            disk_tuple_size: ns.disk_tuple_size,
            disk_has_ref_tag: ns.disk_has_ref_tag,
            is_claimed: ns.is_claimed,
            has_capacity: ns.has_capacity,
            has_foreign_path: ns.has_foreign_path,
            is_usable: ns.is_usable,
            has_other_path: ns.has_other_path,
            is_multipath: ns.is_multipath,
            is_new: ns.is_new,
            is_ready: ns.is_ready,
            is_shared: ns.is_shared,
            forbids_profile: ns.is_multipath && !kernel_ext::compat::CAN_CLEAR_CHECKS,
        }
    }
}

/// A `struct request` of the driver's. `pi_host` sees only a `RequestSnapshot` of it.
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
        // SAFETY: By the safety requirements this thread holds the request, so the request and its
        // command, queue and namespace are valid. The helper writes only to `info`.
        unsafe { rust_nvme_rq_info(raw, &mut info) };
        // INVARIANT: `info` was just read, and the safety requirements give the rest.
        Self { raw, info }
    }

    /// The request's fields, as they were when [`Request::new`] was called.
    pub(crate) fn info(&self) -> &RequestInfo {
        &self.info
    }

    /// The request's bios, if it has data.
    pub(crate) fn bios(&self) -> impl Iterator<Item = &Bio> {
        // SAFETY: By the type invariants this thread holds the request, as `Bio` needs, and
        // `info.bio` is from it. The helper gives null or a bio that carries data.
        unsafe { Bio::from_raw(self.info.bio) }
            .into_iter()
            .flat_map(Bio::chain)
    }

    /// The request's bios, if they have integrity payloads.
    #[inline]
    pub(crate) fn payloads(&self) -> impl Iterator<Item = &Bio> {
        self.bios().take_while(|_| self.info.has_payload)
    }

    /// The disk that users see. Its name is empty for a request that has no namespace.
    pub(crate) fn disk(&self) -> Disk {
        let mut disk = rust_nvme_disk::default();
        // SAFETY: By the type invariants this thread holds the request, which keeps its namespace
        // and the namespace's disks. The helper's copy is bounded by `disk.name`.
        unsafe { rust_nvme_rq_disk(self.raw, &mut disk) };
        Disk::new(disk)
    }

    /// Sets the first block and the other [`Command`] fields of the request's NVMe command.
    /// [`Request::info`] keeps the old values.
    pub(crate) fn set_command(&self, slba: u64, command: Command) {
        let (length, app_tag, mask) = (command.last_block, command.app_tag, command.app_tag_mask);
        // SAFETY: This thread holds the request, whose command is not being sent. None of these
        // fields describes memory: the driver takes the data descriptor from what it maps.
        unsafe {
            rust_nvme_rq_set_command(
                self.raw,
                slba,
                length,
                command.control,
                command.ref_tag,
                app_tag,
                mask,
            )
        };
    }

    /// The NVMe status that the request is completing with.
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
