// SPDX-License-Identifier: GPL-2.0

//! Tells a module of RDMA devices as they come and go, through a `struct ib_client`.
//!
//! # Examples
//!
//! ```
//! impl Client for Watcher {
//!     fn add(device: &Device) -> Result { remember(device.id()) }
//!     fn remove(device: &Device) { drop_every_pd_of(device.id()) }
//! }
//! let registration = Registration::new::<Watcher>(c"my_module")?;
//! ```

use crate::{
    bindings,
    device::Device, //
};
use kernel::{
    error::{
        from_result,
        to_result, //
    },
    prelude::*,
    types::Opaque, //
};

/// The callbacks of a `struct ib_client`. They may sleep.
pub trait Client {
    /// Called for each device that exists at registration, and for each that comes later.
    fn add(device: &Device) -> Result;

    /// Called when a device that was added goes, or when the registration is dropped.
    fn remove(device: &Device);
}

/// The `add` callback of `struct ib_client`.
///
/// # Safety
///
/// `device` stays registered during the call.
unsafe extern "C" fn add<T: Client>(device: *mut bindings::ib_device) -> c_int {
    // SAFETY: `device` stays registered during the call by the safety requirements, and `T::add`
    // cannot keep the reference.
    from_result(|| T::add(unsafe { Device::from_raw(device) }).map(|()| 0))
}

/// The `remove` callback of `struct ib_client`.
///
/// # Safety
///
/// `device` stays registered during the call.
unsafe extern "C" fn remove<T: Client>(device: *mut bindings::ib_device, _data: *mut c_void) {
    // SAFETY: `device` stays registered during the call by the safety requirements, and `T::remove`
    // cannot keep the reference.
    T::remove(unsafe { Device::from_raw(device) });
}

/// A registered [`Client`]. Dropping the registration calls [`Client::remove`] for each device that
/// was added, and ends the callbacks.
///
/// # Invariants
///
/// The box holds a registered client, and is never moved out of.
pub struct Registration(KBox<Opaque<bindings::ib_client>>);

// SAFETY: A client may be unregistered by any thread.
unsafe impl Send for Registration {}
// SAFETY: A shared reference gives access to nothing.
unsafe impl Sync for Registration {}

impl Registration {
    /// Registers `T` under `name`.
    pub fn new<T: Client>(name: &'static CStr) -> Result<Self> {
        let client = KBox::new(Opaque::uninit(), GFP_KERNEL)?;
        // SAFETY: The client can be written and stays in its box, and the name is static.
        to_result(unsafe {
            let name = name.as_char_ptr();
            bindings::rust_verbs_client_init(client.get(), name, Some(add::<T>), Some(remove::<T>));
            bindings::ib_register_client(client.get())
        })?;
        // INVARIANT: `ib_register_client()` has just registered the client in the box.
        Ok(Self(client))
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        // SAFETY: By the type invariants the client is registered, and at this address. No callback
        // runs once `ib_unregister_client()` has returned, so the box can then be freed.
        unsafe { bindings::ib_unregister_client(self.0.get()) };
    }
}
