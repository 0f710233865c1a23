// SPDX-License-Identifier: GPL-2.0

//! A command that has yet to start, and the place in a command where its [`Transfer`] lives.
//!
//! An `io` is the `struct nvmet_rdma_pi_io` in one of the driver's commands. It is *held* by a
//! thread that has sole use of the `io` and of that command. Only this file and [`super::io`] write
//! to an `io`, and they set `started` only while its [`slot`] has a transfer. After
//! `nvmet_rdma_pi_io_submit`, `io.req` is the command, and `io.queue` is live in the sense of
//! [`super::hooks`] until the command has ended.

use super::{
    header::{
        self,
        nvmet_rdma_pi_driver,
        nvmet_rdma_pi_io,
        nvmet_sq, //
    },
    nvmet::command_info, //
};
use crate::{
    queue::Queue,
    transfer::{
        StartError,
        Transfer, //
    }, //
};
use core::{
    mem::offset_of,
    ptr, //
};
use kernel::prelude::*;

/// The functions of nvmet-rdma, for one of its queues.
///
/// # Invariants
///
/// `functions` do what `include/linux/nvmet-rdma-pi.h` says of them, and `sq` belongs to a queue
/// that outlives the `Driver`.
pub(crate) struct Driver {
    functions: nvmet_rdma_pi_driver,
    sq: *mut nvmet_sq,
}

// SAFETY: The header lets any thread call both functions.
unsafe impl Send for Driver {}
// SAFETY: The driver locks whatever the functions share.
unsafe impl Sync for Driver {}

impl Driver {
    /// # Safety
    ///
    /// The arguments meet the invariants.
    pub(super) unsafe fn new(functions: nvmet_rdma_pi_driver, sq: *mut nvmet_sq) -> Self {
        // INVARIANT: The safety requirements are the invariants.
        Self { functions, sq }
    }

    /// Sends the commands that wait for room in the send queue. Returns whether any still does.
    pub(crate) fn resume(&self) -> bool {
        let resume = self.functions.resume;
        // SAFETY: By the type invariants `sq` is valid.
        resume.is_some_and(|resume| unsafe { resume(self.sq) })
    }
}

/// A command that has yet to start. The owner must call [`Command::start`] or [`Command::fail`], or
/// else `nvmet_sq_destroy()` waits for the command for ever.
///
/// # Invariants
///
/// The owner holds the `io`, which is not started. The core has initialised its command.
#[must_use]
pub(crate) struct Command(*mut nvmet_rdma_pi_io);

// SAFETY: Any thread may hold a command.
unsafe impl Send for Command {}

impl Command {
    /// # Safety
    ///
    /// `io` meets the invariants, and the caller gives it up.
    pub(super) unsafe fn new(io: *mut nvmet_rdma_pi_io) -> Self {
        // INVARIANT: The safety requirements are the invariants.
        Self(io)
    }

    /// Completes the command with the NVMe `status`, without starting it.
    pub(crate) fn fail(self, status: u16) {
        // SAFETY: By the type invariants the command is held and not completed. `self` ends here.
        unsafe { header::rust_nvmet_req_complete((*self.0).req, status, -1) };
    }

    /// Makes the command's [`Transfer`] from the pools of `queue`, and has the driver map and send
    /// the command. A command that is not valid is completed with an error instead. Returns the
    /// command if it must wait for an MR or for pages.
    #[inline]
    pub(crate) fn start(self, queue: &Queue, driver: &Driver) -> Result<(), Self> {
        // SAFETY: By the type invariants the command is held, initialised and not completed.
        let info = unsafe { command_info((*self.0).req) };
        match Transfer::start(queue, info) {
            Ok(transfer) => {
                // SAFETY: `transfer` has just been made from this command's fields.
                unsafe { self.send(driver, transfer) }.map_err(|(command, mut transfer)| {
                    transfer.release(queue);
                    command
                })
            }
            Err(StartError::Wait) => Err(self),
            Err(StartError::Fail(status)) => {
                self.fail(status);
                Ok(())
            }
        }
    }

    /// Stores `transfer` in the command, and has the driver map and send the command. Returns both
    /// if there are no pages for the command.
    ///
    /// # Safety
    ///
    /// `transfer` was made from this command's fields, so that its lengths are those of the memory
    /// that the driver maps.
    #[inline]
    #[allow(
        clippy::result_large_err,
        reason = "a box would need memory when there is none"
    )]
    unsafe fn send(self, driver: &Driver, mut transfer: Transfer) -> Result<(), (Self, Transfer)> {
        let io = self.0;
        // SAFETY: By the type invariants `io` is held, and its slot is empty. If the driver's
        // `start` returns true, the command may have ended, and is not touched again. If `start`
        // returns false, `io` is still held. The driver frees the command's memory only after the
        // transfer has left the slot, or when `start` returns false, after which the transfer is
        // only released.
        unsafe {
            let req = (*io).req;
            let sent = header::rust_nvmet_req_pi_fields(req);
            let (metadata_len, control, ref_tag) = match transfer.blocks() {
                Some(blocks) => (
                    blocks.metadata_len(),
                    blocks.command.control,
                    blocks.command.ref_tag as u32,
                ),
                None => (0, sent.control, sent.ref_tag),
            };
            header::rust_nvmet_req_prepare(
                req,
                metadata_len,
                header::rust_nvmet_pi_fields { control, ref_tag },
            );
            let list = transfer
                .wire()
                .map_or(Ok((ptr::null_mut(), 0)), |(wire, layout)| {
                    wire.attach(req, &layout)
                });
            let Ok((bounce, nents)) = list else {
                header::rust_nvmet_req_prepare(req, 0, sent);
                return Err((self, transfer));
            };
            ((*io).bounce, (*io).nents) = (bounce, nents as c_int);
            ((*io).executes, (*io).has_work) = (transfer.executes(), transfer.has_work());
            slot(io).write(transfer);
            (*io).started = true;
            if driver.functions.start.is_some_and(|start| start(req)) {
                return Ok(());
            }
            // `nvmet_rdma_set_sig_attrs()` clears PRACT, and the next try may need other checks, so
            // put back the fields that the host sent.
            header::rust_nvmet_req_prepare(req, 0, sent);
            take(io).map_or(Ok(()), |transfer| Err((self, transfer)))
        }
    }
}

/// The address of `io.state`, where the command's [`Transfer`] is kept. `io` is not dereferenced.
pub(super) fn slot(io: *mut nvmet_rdma_pi_io) -> *mut Transfer {
    const STATE: usize = offset_of!(nvmet_rdma_pi_io, state);
    const { assert!(STATE + size_of::<Transfer>() <= size_of::<nvmet_rdma_pi_io>()) };
    const { assert!(align_of::<Transfer>() <= align_of::<u64>()) };
    io.wrapping_byte_add(STATE).cast()
}

/// Takes the transfer out of `io`, if `io` is started.
///
/// # Safety
///
/// This thread holds `io`, and nothing of its command is mapped for DMA.
pub(super) unsafe fn take(io: *mut nvmet_rdma_pi_io) -> Option<Transfer> {
    // SAFETY: By the safety requirements nothing else uses `io`. The slot has a transfer while
    // `started` is set, and is not read again.
    unsafe {
        ((*io).bounce, (*io).has_work) = (ptr::null_mut(), false);
        core::mem::take(&mut (*io).started).then(|| slot(io).read())
    }
}
