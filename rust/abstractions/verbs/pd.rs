// SPDX-License-Identifier: GPL-2.0

//! Protection domains. A key that is registered in one is valid on all of its queue pairs.
//!
//! # Examples
//!
//! ```
//! let pd = Pd::new(device, PdFlags::NONE, c"my_driver", c"my_module")?;
//! // The PD is freed, and the device can go, when the last handle has been dropped.
//! give_to_a_worker(pd.clone());
//! ```

use crate::{
    bindings,
    device::Device, //
};
use kernel::{
    error::from_err_ptr,
    prelude::*,
    sync::Arc, //
};

/// The PD and the reference on its device, which all clones of a [`Pd`] share.
///
/// # Invariants
///
/// `self` holds a reference on `device`, so the device stays registered. `raw` is null or is a PD
/// of that device, which nothing else frees.
struct Owned {
    device: *mut bindings::ib_device,
    raw: *mut bindings::ib_pd,
    /// The module in whose name trouble with the PD's MRs is logged.
    module: &'static CStr,
}

// SAFETY: A PD and a reference on a device may be given up by any thread.
unsafe impl Send for Owned {}
// SAFETY: The verbs that take a PD or a device may be called from many threads at once.
unsafe impl Sync for Owned {}

impl Drop for Owned {
    fn drop(&mut self) {
        if !self.raw.is_null() {
            // SAFETY: By the type invariants `raw`, not being null, is a PD that nothing else
            // frees. Every `Mr` holds a `Pd`, and so must whoever makes a QP from `Pd::as_raw`, so
            // no MR or QP of the PD is in use.
            unsafe { bindings::rust_verbs_dealloc_pd(self.raw) };
        }
        // SAFETY: By the type invariants `self` holds a reference on `device`, which is put only
        // here.
        unsafe { bindings::ib_device_put(self.device) };
    }
}

/// The `enum ib_pd_flags` of a new PD.
#[derive(Clone, Copy)]
pub struct PdFlags(u32);

impl PdFlags {
    /// The flags of a PD whose peers reach only the memory that an MR maps for them.
    pub const NONE: Self = Self(0);

    /// Takes the flags as C has them.
    ///
    /// # Safety
    ///
    /// With `IB_PD_UNSAFE_GLOBAL_RKEY` in `flags`, the peer of any QP in the PD can read and write
    /// all memory that the device can reach. The caller must then trust each such peer as it trusts
    /// the kernel.
    pub unsafe fn from_raw(flags: u32) -> Self {
        Self(flags)
    }
}

/// A counted handle on a PD. Dropping the last one may sleep.
///
/// The removal of a device waits until its PDs are gone.
///
/// # Invariants
///
/// `Owned::raw` is not null.
#[derive(Clone)]
pub struct Pd(Arc<Owned>);

impl Pd {
    /// Allocates a PD. `rdma res` shows the PD and its MRs as belonging to `owner`, and trouble
    /// with them is logged in the name of `module`.
    pub fn new(
        device: &Device,
        flags: PdFlags,
        owner: &'static CStr,
        module: &'static CStr,
    ) -> Result<Self> {
        let device = device.as_raw();
        // SAFETY: The device is registered, by its invariant.
        if !unsafe { bindings::rust_verbs_device_try_get(device) } {
            return Err(ENODEV);
        }
        // INVARIANT: `ib_device_try_get()` has just taken the reference on `device`.
        let mut owned = Owned {
            device,
            raw: core::ptr::null_mut(),
            module,
        };
        // SAFETY: The device is registered, and the name, which the PD keeps, is static.
        let raw = unsafe { bindings::__ib_alloc_pd(device, flags.0, owner.as_char_ptr()) };
        owned.raw = from_err_ptr(raw)?;
        // INVARIANT: `__ib_alloc_pd()` returns a PD or an error, and never null.
        Ok(Self(Arc::new(owned, GFP_KERNEL)?))
    }

    /// The device that the PD belongs to.
    pub fn device(&self) -> &Device {
        // SAFETY: By the invariants of `Owned` the device stays registered while `self` is
        // borrowed.
        unsafe { Device::from_raw(self.0.device) }
    }

    /// The PD, for C to use while a handle lives.
    pub fn as_raw(&self) -> *mut bindings::ib_pd {
        self.0.raw
    }

    pub(crate) fn module(&self) -> &'static CStr {
        self.0.module
    }

    /// Makes another handle on the PD without raising the reference count.
    ///
    /// # Safety
    ///
    /// A handle on the same PD has been forgotten, and no other call has taken its place.
    pub(crate) unsafe fn restore_forgotten(&self) -> Self {
        // SAFETY: By the safety requirements the `Arc` counts a reference that no handle owns. The
        // copy takes that reference over, so dropping both handles puts no reference twice.
        unsafe { core::ptr::read(self) }
    }
}

impl PartialEq for Pd {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}
