// SPDX-License-Identifier: GPL-2.0

//! The NVMe target's commands.

use super::header::*;
use kernel_ext::cursor::Cursor;

pub(crate) use super::header::rust_nvmet_req_info as CommandInfo;

/// # Safety
///
/// `req` has been initialised and not completed, and this thread holds it.
pub(super) unsafe fn command_info(req: *mut nvmet_req) -> CommandInfo {
    let mut info = CommandInfo::default();
    // SAFETY: By the caller's promise, and `info` can be written.
    unsafe { rust_nvmet_req_info(req, &mut info) };
    info
}

/// A command whose memory has been allocated.
///
/// # Invariants
///
/// While this lives, its thread holds the command, whose two scatterlists stay as they are.
pub(crate) struct Request(*mut nvmet_req);

impl Request {
    /// # Safety
    ///
    /// `raw` meets the invariants for as long as the result lives.
    pub(super) unsafe fn new(raw: *mut nvmet_req) -> Self {
        Self(raw)
    }

    /// The start of its data, and of its tuples.
    pub(crate) fn memory(&self) -> (Cursor<'_>, Cursor<'_>) {
        // SAFETY: By the invariants. The target allocated both lists and their pages for it.
        let list = |metadata| unsafe {
            let first = rust_nvmet_req_sg(self.0, metadata);
            Cursor::over_scatterlist(first)
        };
        (list(false), list(true))
    }
}
