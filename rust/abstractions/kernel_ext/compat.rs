// SPDX-License-Identifier: GPL-2.0

//! What some supported kernels have and others lack, in their headers or in their `kernel` crate.
//!
//! `rust/Makefile` searches for each feature, and sets `KERNEL_LACKS_...` for one that is missing.
//! Where the feature exists, the name here is the kernel's own. `compat.h` does the same for C.
//!
//! # Examples
//!
//! ```ignore
//! let count: Pin<KBox<SpinLockIrq<u32>>> = KBox::pin_init(new_spinlock_irq!(0), GFP_KERNEL)?;
//! *count.lock() += 1;
//! ```

use kernel::{
    bindings::{
        attribute_group,
        device,
        device_attribute, //
    },
    ffi::{
        c_char,
        c_void, //
    }, //
};

#[cfg(not(KERNEL_LACKS_CRC64_NVME))]
pub(crate) use crate::bindings::crc64_nvme;
#[cfg(KERNEL_LACKS_CRC64_NVME)]
pub(crate) use crate::bindings::crc64_rocksoft_generic as crc64_nvme;

/// Whether [`Bio::skip_checks`](crate::bio::Bio::skip_checks) has any effect.
///
/// In a kernel without the `BIP_CHECK_*` flags, the block layer checks every read whose tuples it
/// attached. It checks them against the profile of the disk that has ended the read, and crashes if
/// that disk has no profile. In such a kernel a drive, too, checks every bio that has tuples.
pub const CAN_CLEAR_CHECKS: bool = !cfg!(KERNEL_LACKS_BIP_CHECKS);

type Show = unsafe extern "C" fn(*mut device, *mut device_attribute, *mut c_char) -> isize;
type Store =
    unsafe extern "C" fn(*mut device, *mut device_attribute, *const c_char, usize) -> isize;

/// Sets the callbacks of a sysfs file, which newer kernels keep in unions.
pub(crate) const fn set_callbacks(file: &mut device_attribute, show: Show, store: Store) {
    #[cfg(not(KERNEL_LACKS_SHOW_UNION))]
    {
        (file.__bindgen_anon_1.show, file.__bindgen_anon_2.store) = (Some(show), Some(store));
    }
    #[cfg(KERNEL_LACKS_SHOW_UNION)]
    {
        (file.show, file.store) = (Some(show), Some(store));
    }
}

/// Sets the array of a sysfs group's files, which newer kernels keep in a union.
pub(crate) const fn set_files(group: &mut attribute_group, files: *const c_void) {
    #[cfg(not(KERNEL_LACKS_CONST_ATTRS))]
    {
        group.__bindgen_anon_2.attrs_const = files.cast();
    }
    #[cfg(KERNEL_LACKS_CONST_ATTRS)]
    {
        group.attrs = files.cast_mut().cast();
    }
}

/// Error codes for which not every `kernel` crate has a constant. Only the `kernel` crate can make
/// a constant of type `Error`, so these codes are functions on all kernels.
pub mod code {
    use kernel::{
        bindings,
        error::Error, //
    };

    macro_rules! codes {
        ($($name:ident: $code:ident,)*) => {$(
            #[doc = concat!("`", stringify!($code), "`.")]
            pub fn $name() -> Error {
                Error::from_errno((bindings::$code as i32).wrapping_neg())
            }
        )*};
    }

    codes! {
        eilseq: EILSEQ,
        enobufs: ENOBUFS,
        enodata: ENODATA,
        enolink: ENOLINK,
        eopnotsupp: EOPNOTSUPP,
    }
}

#[cfg(not(KERNEL_LACKS_SPINLOCK_IRQ))]
pub use kernel::sync::{
    SpinLockIrq,
    SpinLockIrqGuard, //
};

#[cfg(KERNEL_LACKS_SPINLOCK_IRQ)]
pub use irqsave::{
    SpinLockIrq,
    SpinLockIrqGuard, //
};

/// Creates an initialiser of a [`SpinLockIrq`], with a lock class of its own.
#[macro_export]
macro_rules! new_spinlock_irq {
    ($inner:expr) => {
        $crate::compat::SpinLockIrq::new(
            $inner,
            ::kernel::optional_name!(),
            ::kernel::static_lock_class!(),
        )
    };
}
pub use new_spinlock_irq;

#[cfg(KERNEL_LACKS_SPINLOCK_IRQ)]
mod irqsave {
    use crate::bindings as helpers;
    use kernel::{
        bindings,
        ffi::{
            c_char,
            c_ulong, //
        },
        sync::lock::{
            spinlock::SpinLockBackend,
            Backend,
            Guard,
            Lock, //
        },
    };

    /// A spinlock that keeps local interrupts off while it is held.
    ///
    /// Each guard restores the state that it found. Guards must therefore be dropped in the reverse
    /// order of their making, or an interrupt can deadlock on the lock that is still held.
    pub type SpinLockIrq<T> = Lock<T, IrqSave>;

    /// The guard of a [`SpinLockIrq`].
    pub type SpinLockIrqGuard<'a, T> = Guard<'a, T, IrqSave>;

    /// The backend that calls `spin_lock_irqsave()`.
    pub struct IrqSave;

    // SAFETY: The `spinlock_t` gives mutual exclusion, and the default `relock` calls `lock`.
    unsafe impl Backend for IrqSave {
        type State = bindings::spinlock_t;
        type GuardState = c_ulong;

        unsafe fn init(
            lock: *mut Self::State,
            name: *const c_char,
            key: *mut bindings::lock_class_key,
        ) {
            // SAFETY: `State` is that of `SpinLockBackend`, whose `init` has the same safety
            // requirements as this function: a writable `lock`, and a `name` and a `key` that last.
            unsafe { SpinLockBackend::init(lock, name, key) }
        }

        unsafe fn lock(lock: *mut Self::State) -> c_ulong {
            // SAFETY: The caller promises that the lock is initialised.
            unsafe { helpers::rust_ext_spin_lock_irqsave(lock) }
        }

        unsafe fn try_lock(lock: *mut Self::State) -> Option<c_ulong> {
            let mut flags = 0;
            // SAFETY: The caller promises that the lock is initialised.
            unsafe { helpers::rust_ext_spin_trylock_irqsave(lock, &mut flags) }.then_some(flags)
        }

        unsafe fn unlock(lock: *mut Self::State, flags: &c_ulong) {
            // SAFETY: The caller holds the lock, and `flags` came from taking it.
            unsafe { helpers::rust_ext_spin_unlock_irqrestore(lock, *flags) }
        }

        unsafe fn assert_is_held(lock: *mut Self::State) {
            // SAFETY: `lock` is an initialised `spinlock_t` by the safety requirements, and
            // `SpinLockBackend` needs no more.
            unsafe { SpinLockBackend::assert_is_held(lock) }
        }
    }
}

/// The `&'static ThisModule` of the calling module.
#[cfg(not(KERNEL_LACKS_THIS_MODULE))]
#[macro_export]
#[allow(clippy::crate_in_macro_def)] // `module!` defines `LocalModule` in the caller's crate.
macro_rules! this_module {
    () => {
        ::kernel::module::this_module::<crate::LocalModule>()
    };
}

/// The `&'static ThisModule` of the calling module.
#[cfg(KERNEL_LACKS_THIS_MODULE)]
#[macro_export]
#[allow(clippy::crate_in_macro_def)] // `module!` defines `THIS_MODULE` in the caller's crate.
macro_rules! this_module {
    () => {
        &crate::THIS_MODULE
    };
}
