// SPDX-License-Identifier: GPL-2.0

//! Memory regions for fast registration.

use crate::{
    bindings,
    device::Pd,
    task::without_io, //
};
use core::{
    marker::PhantomData,
    mem::ManuallyDrop,
    ptr::NonNull, //
};
use kernel::{
    error::from_err_ptr,
    prelude::*, //
};

/// What an MR can do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MrKind {
    /// It maps data.
    Plain,
    /// It maps data and metadata, and the device handles their protection information.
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
    /// Local writes, and remote reads and writes.
    pub const READ_WRITE: Self = Self(
        bindings::IB_ACCESS_LOCAL_WRITE
            | bindings::IB_ACCESS_REMOTE_READ
            | bindings::IB_ACCESS_REMOTE_WRITE,
    );

    /// Whether it asks for nothing beyond `allowed` and the flags that a device may ignore.
    pub fn is_within(self, allowed: Self) -> bool {
        self.0 & !(allowed.0 | bindings::IB_ACCESS_OPTIONAL) == 0
    }
}

/// An owned MR, which cannot outlive its PD. Dropping it destroys it, and may sleep.
///
/// A driver allocates memory both to make an MR and to destroy one. Neither waits for I/O,
/// which may itself be waiting for the caller.
///
/// # Invariants
///
/// `ptr` is a live MR from [`Mr::new`], and nothing else will destroy it.
pub struct Mr<'pd> {
    ptr: NonNull<bindings::ib_mr>,
    _pd: PhantomData<&'pd Pd>,
}

// SAFETY: An MR may be used and destroyed by any thread.
unsafe impl Send for Mr<'_> {}

impl<'pd> Mr<'pd> {
    /// Makes an MR for up to `max_segments` segments of data, and as many of metadata if it is
    /// an integrity MR. Sleeps for as long as the device takes.
    pub fn new(pd: &'pd Pd, kind: MrKind, max_segments: u32) -> Result<Self> {
        let pd = pd.as_raw();
        // SAFETY: `pd` is allocated, by its invariant. Both verbs check the other arguments.
        let ptr = from_err_ptr(without_io(|| unsafe {
            match kind {
                MrKind::Plain => {
                    bindings::ib_alloc_mr(pd, bindings::IB_MR_TYPE_MEM_REG, max_segments)
                }
                MrKind::Integrity => {
                    bindings::ib_alloc_mr_integrity(pd, max_segments, max_segments)
                }
            }
        }))?;
        // INVARIANT: The MR was just made, and no one else has it.
        Ok(Self {
            ptr: NonNull::new(ptr).ok_or(ENOMEM)?,
            _pd: PhantomData,
        })
    }

    /// The kind that the MR was made as.
    pub fn kind(&self) -> MrKind {
        // SAFETY: The MR is live, and its type never changes.
        MrKind::new(unsafe { (*self.ptr.as_ptr()).type_ } == bindings::IB_MR_TYPE_INTEGRITY)
    }

    /// The MR, for a verb that has no wrapper.
    pub fn as_raw(&self) -> *mut bindings::ib_mr {
        self.ptr.as_ptr()
    }

    /// Hands the MR to C. It leaks unless it comes back through [`Mr::from_raw`].
    pub fn into_raw(self) -> *mut bindings::ib_mr {
        ManuallyDrop::new(self).as_raw()
    }

    /// Takes an MR back from C.
    ///
    /// # Safety
    ///
    /// `ptr` came from [`Mr::into_raw`] of an `Mr<'pd>`, and is taken back only once.
    pub unsafe fn from_raw(ptr: *mut bindings::ib_mr) -> Self {
        // INVARIANT: The caller returns the ownership that `into_raw` gave away.
        Self {
            // SAFETY: `into_raw` never returns null.
            ptr: unsafe { NonNull::new_unchecked(ptr) },
            _pd: PhantomData,
        }
    }
}

impl Drop for Mr<'_> {
    fn drop(&mut self) {
        // SAFETY: The MR is live and ours to destroy, and is not used again.
        let status = without_io(|| unsafe { bindings::rust_rdma_dereg_mr(self.ptr.as_ptr()) });
        // mlx5 can fail for want of memory, silently and half-way, so a second try is not safe.
        if status != 0 {
            pr_err!(
                "the device did not destroy an MR (error {}); it is lost\n",
                status
            );
        }
    }
}
