// SPDX-License-Identifier: GPL-2.0

//! Memory regions for fast registration.
//!
//! # Examples
//!
//! ```
//! let mr = Mr::new(&pd, MrKind::Plain, 257)?;
//! // The MR keeps the PD, and so the device.
//! drop(pd);
//! mr.destroy()?;
//! ```

use crate::{
    bindings,
    device::Device,
    pd::Pd, //
};
use core::ptr::NonNull;
use kernel::{
    error::{
        from_err_ptr,
        to_result, //
    },
    prelude::*, //
};
use kernel_ext::{
    log,
    task::without_io, //
};

/// What an MR can do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MrKind {
    /// The MR maps data.
    Plain,
    /// The MR maps data and metadata, and the device handles their protection information.
    Integrity,
}

impl MrKind {
    /// The kind that a hook's `integrity` argument names.
    pub fn new(integrity: bool) -> Self {
        if integrity {
            Self::Integrity
        } else {
            Self::Plain
        }
    }

    /// Whether a device that refuses an MR of this kind with `error` has run out of MRs or memory,
    /// and has not failed.
    ///
    /// qedr reports a shortage with `EINVAL`, and bnxt_re with `EIO`. Neither has integrity MRs,
    /// and for a plain MR within the device's limits those errors have no other likely cause.
    pub fn is_shortage(self, error: Error) -> bool {
        [ENOMEM, ENOSPC, EAGAIN].contains(&error)
            || self == Self::Plain && [EINVAL, EIO].contains(&error)
    }

    /// The kind as a word, for messages.
    pub fn name(self) -> &'static str {
        match self {
            Self::Plain => "plain",
            Self::Integrity => "integrity",
        }
    }
}

/// What a registration lets the device do with an MR's memory, `enum ib_access_flags`.
#[derive(Clone, Copy)]
pub struct Access(pub u32);

impl Access {
    /// Local writes, and no access for a peer.
    pub const LOCAL: Self = Self(bindings::IB_ACCESS_LOCAL_WRITE);

    /// Local writes, and remote reads and writes.
    pub const READ_WRITE: Self = Self(
        bindings::IB_ACCESS_LOCAL_WRITE
            | bindings::IB_ACCESS_REMOTE_READ
            | bindings::IB_ACCESS_REMOTE_WRITE,
    );

    /// Whether `self` has no flags beyond `allowed` and `IB_ACCESS_OPTIONAL`, which a device may
    /// ignore.
    pub fn is_within(self, allowed: Self) -> bool {
        self.0 & !(allowed.0 | bindings::IB_ACCESS_OPTIONAL) == 0
    }
}

/// An owned MR. Dropping it destroys it, and may sleep.
///
/// A provider allocates memory both to make an MR and to destroy one. `without_io` keeps those
/// allocations from waiting for I/O, which may itself be waiting for the caller.
///
/// # Invariants
///
/// `ptr` is a live MR of `pd` that is on no QP's list, and nothing else will destroy that MR. `ptr`
/// is `None` only inside [`Mr::destroy`] and `drop`.
pub struct Mr {
    pub(crate) ptr: Option<NonNull<bindings::ib_mr>>,
    pub(crate) pd: Pd,
}

// SAFETY: An MR may be used and destroyed by any thread.
unsafe impl Send for Mr {}

impl Mr {
    /// Makes an MR for up to `max_segments` segments of data, and as many of metadata if it is
    /// an integrity MR. Sleeps for as long as the device takes.
    pub fn new(pd: &Pd, kind: MrKind, max_segments: u32) -> Result<Self> {
        // SAFETY: By the invariants of `Pd` the PD is allocated. `max_segments` only tells the
        // provider how large an MR to allocate, and the new MR maps no memory.
        let ptr = from_err_ptr(without_io(|| unsafe {
            match kind {
                MrKind::Plain => {
                    bindings::ib_alloc_mr(pd.as_raw(), bindings::IB_MR_TYPE_MEM_REG, max_segments)
                }
                MrKind::Integrity => {
                    bindings::ib_alloc_mr_integrity(pd.as_raw(), max_segments, max_segments)
                }
            }
        }))?;
        // INVARIANT: The MR was just made, and no one else has it.
        Ok(Self {
            ptr: Some(NonNull::new(ptr).ok_or(ENOMEM)?),
            pd: pd.clone(),
        })
    }

    /// The kind that the MR was made as.
    pub fn kind(&self) -> MrKind {
        // SAFETY: The MR is live, and its type never changes.
        MrKind::new(unsafe { (*self.as_raw()).type_ } == bindings::IB_MR_TYPE_INTEGRITY)
    }

    /// The device that the MR is on.
    pub fn device(&self) -> &Device {
        self.pd.device()
    }

    /// The MR, for C to use while `self` lives.
    pub fn as_raw(&self) -> *mut bindings::ib_mr {
        self.ptr.map_or(core::ptr::null_mut(), NonNull::as_ptr)
    }

    /// Destroys the MR. After an error, its key may still reach the memory it was registered for.
    pub fn destroy(mut self) -> Result {
        self.deregister()
    }

    /// Calls `ib_dereg_mr()` unless it has been called already, and logs a failure.
    fn deregister(&mut self) -> Result {
        let Some(ptr) = self.ptr.take() else {
            return Ok(());
        };
        // SAFETY: The MR is live and ours to destroy, and is not used again.
        let status = without_io(|| unsafe { bindings::rust_verbs_dereg_mr(ptr.as_ptr()) });
        // mlx5 can fail for want of memory, silently and half-way, so a second `ib_dereg_mr()` is
        // not safe, and the MR is leaked.
        to_result(status).inspect_err(|_| {
            let message = "the device did not destroy an MR";
            log::error(
                self.pd.module(),
                fmt!("{} (error {}); it is lost\n", message, status),
            );
        })
    }
}

impl Drop for Mr {
    fn drop(&mut self) {
        // `deregister` has logged any failure, and nothing more can be done about one.
        let _ = self.deregister();
    }
}
