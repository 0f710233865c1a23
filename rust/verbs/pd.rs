// SPDX-License-Identifier: GPL-2.0

//! Protection domains. A key that is registered in one is valid on all of its queue pairs.
//!
//! # Examples
//!
//! ```
//! let pd = Pd::new(device, 0, c"my_driver", c"my_module")?;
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

/// # Invariants
///
/// This holds a reference on `device`, which so stays registered. `raw` is null or is a PD of that
/// device, which nothing else frees.
struct Owned {
    device: *mut bindings::ib_device,
    raw: *mut bindings::ib_pd,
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
            // frees. Every `Mr` held a handle, and so must whoever made a QP, so nothing is left in
            // it.
            unsafe { bindings::rust_verbs_dealloc_pd(self.raw) };
        }
        // SAFETY: By the type invariants `self` holds a reference on `device`, which is put only
        // here.
        unsafe { bindings::ib_device_put(self.device) };
    }
}

/// A counted handle on a PD. Dropping the last one may sleep.
///
/// The removal of a device waits until its PDs are gone.
///
/// # Invariants
///
/// The PD is not null.
#[derive(Clone)]
pub struct Pd(Arc<Owned>);

impl Pd {
    /// Allocates a PD with these `enum ib_pd_flags`. `rdma res` shows it and its MRs as belonging
    /// to `owner`, and trouble with them is logged in the name of `module`.
    pub fn new(
        device: &Device,
        flags: u32,
        owner: &'static CStr,
        module: &'static CStr,
    ) -> Result<Self> {
        let device = device.as_raw();
        // SAFETY: The device is registered, by its invariant.
        if !unsafe { bindings::rust_verbs_device_try_get(device) } {
            return Err(ENODEV);
        }
        // INVARIANT: The reference was just taken.
        let mut owned = Owned {
            device,
            raw: core::ptr::null_mut(),
            module,
        };
        // SAFETY: The device is registered, and the name, which the PD keeps, is static.
        let raw = unsafe { bindings::__ib_alloc_pd(device, flags, owner.as_char_ptr()) };
        owned.raw = from_err_ptr(raw)?;
        // INVARIANT: `__ib_alloc_pd()` returns a PD or an error, and never null.
        Ok(Self(Arc::new(owned, GFP_KERNEL)?))
    }

    /// The device that it belongs to.
    pub fn device(&self) -> &Device {
        // SAFETY: The handle holds a reference on the device.
        unsafe { Device::from_raw(self.0.device) }
    }

    /// The PD, for C to use while a handle lives.
    pub fn as_raw(&self) -> *mut bindings::ib_pd {
        self.0.raw
    }

    pub(crate) fn module(&self) -> &'static CStr {
        self.0.module
    }

    /// Makes a handle without counting it.
    ///
    /// # Safety
    ///
    /// It takes the place of a handle on the same PD that was forgotten.
    pub(crate) unsafe fn revive(&self) -> Self {
        // SAFETY: By the safety requirements the count has a share that no handle owns. The copy
        // takes that share, so dropping both handles does not put one twice.
        unsafe { core::ptr::read(self) }
    }
}

impl PartialEq for Pd {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}
