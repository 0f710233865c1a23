// SPDX-License-Identifier: GPL-2.0

//! The NVMe target's commands.

use super::header::*;
use kernel::bindings;
use kernel_ext::cursor::Cursor;

pub(crate) use super::header::{
    rust_nvmet_backing as Backing,
    rust_nvmet_req_info as CommandInfo, //
};

/// The guard of an integrity profile.
pub(crate) enum Guard {
    None,
    Crc16,
    Crc64,
    /// An IP checksum, which a SCSI adapter turns into a CRC.
    Other,
}

impl Backing {
    pub(crate) fn guard(&self) -> Guard {
        match self.csum_type {
            bindings::blk_integrity_checksum_BLK_INTEGRITY_CSUM_NONE => Guard::None,
            bindings::blk_integrity_checksum_BLK_INTEGRITY_CSUM_CRC => Guard::Crc16,
            bindings::blk_integrity_checksum_BLK_INTEGRITY_CSUM_CRC64 => Guard::Crc64,
            _ => Guard::Other,
        }
    }
}

/// What an Identify command asks about.
pub(crate) enum Identify {
    Controller,
    Namespace(Backing),
    /// The part of a namespace's format that is in the NVM command set's own reply.
    Guard(Backing),
}

/// An admin command that has succeeded.
pub(crate) struct AdminInfo {
    pub(crate) identify: Option<Identify>,
    /// Whether its controller has PI, and namespaces of the target's own.
    pub(crate) has_pi: bool,
    pub(crate) is_shut_down: bool,
}

/// # Safety
///
/// `req` has been initialised and not completed, and this thread holds it.
pub(super) unsafe fn command_info(req: *mut nvmet_req) -> CommandInfo {
    let mut info = CommandInfo::default();
    // SAFETY: Until it completes, the command keeps its queue, controller and namespace.
    unsafe { rust_nvmet_req_info(req, &mut info) };
    info
}

/// # Safety
///
/// The core is completing `req` in this thread, on an admin queue that has a controller.
pub(super) unsafe fn admin_info(req: *mut nvmet_req) -> AdminInfo {
    let mut info = rust_nvmet_admin_info::default();
    // SAFETY: The core lets go of the controller and the namespace only after the response.
    unsafe { rust_nvmet_admin_info(req, &mut info) };
    AdminInfo {
        identify: match info.identify {
            RUST_NVMET_ID_CTRL => Some(Identify::Controller),
            RUST_NVMET_ID_NS => Some(Identify::Namespace(info.backing)),
            RUST_NVMET_ID_NS_NVM => Some(Identify::Guard(info.backing)),
            _ => None,
        },
        has_pi: info.has_pi,
        is_shut_down: info.is_shut_down,
    }
}

/// A command whose memory, if it has any, has been allocated.
///
/// # Invariants
///
/// While this lives, its thread holds the command. Each of its two scatterlists is null or
/// terminated, and stays as it is, with its pages. The backing is not at work on it.
pub(crate) struct Request(*mut nvmet_req);

impl Request {
    /// # Safety
    ///
    /// `raw` meets the invariants for as long as the result lives.
    pub(super) unsafe fn new(raw: *mut nvmet_req) -> Self {
        // INVARIANT: The safety requirements are the invariants.
        Self(raw)
    }

    /// The start of its data, and of its metadata.
    pub(crate) fn memory(&self) -> (Cursor<'_>, Cursor<'_>) {
        // SAFETY: By the type invariants the command is valid, and each list is null or is
        // terminated and stays, with its pages, while `self` is borrowed. Only cursors and copies
        // reach those pages, so no reference points into them.
        let list = |metadata| unsafe {
            let first = rust_nvmet_req_sg(self.0, metadata);
            Cursor::over_scatterlist(first)
        };
        (list(false), list(true))
    }

    /// Lets `change` alter some bytes of its data, if it has that many.
    pub(crate) fn edit<const N: usize>(&self, offset: usize, change: impl FnOnce(&mut [u8; N])) {
        // SAFETY: By the invariants the list is valid, and the copy stays within it and `bytes`.
        let copy = |bytes: &mut [u8; N], is_read| unsafe {
            rust_nvmet_req_copy(self.0, offset, bytes.as_mut_ptr(), N, is_read)
        };
        let mut bytes = [0; N];
        if copy(&mut bytes, true) {
            change(&mut bytes);
            copy(&mut bytes, false);
        }
    }

    /// Has the core send a write to the backing without its metadata, which stays allocated.
    pub(crate) fn leave_metadata(&self) {
        // SAFETY: By the invariants, nobody else reads the lengths. With less the core does less.
        unsafe { rust_nvmet_req_leave_metadata(self.0) };
    }
}
