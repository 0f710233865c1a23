// SPDX-License-Identifier: GPL-2.0

//! A folder of typed sysfs files, for a device that a C driver registers.
//!
//! C header: `include/linux/sysfs.h`.
//!
//! # Examples
//!
//! ```
//! static FILES: Files<Fan, 1> = Files::new([
//!     &File::read_only(c"speed", |fan, out| write!(out, "{}", fan.speed())),
//! ]);
//! static GROUP: Group = Group::new(c"fan", &FILES);
//! ```

use crate::{
    bindings,
    compat, //
};
use core::{
    mem::zeroed,
    ptr::{
        null,
        NonNull, //
    }, //
};
use kernel::{
    bindings::{
        attribute_group,
        device,
        device_add_groups,
        device_attribute, //
    },
    error::{
        from_result,
        to_result, //
    },
    fmt::{
        self,
        Write, //
    },
    page::PAGE_SIZE,
    prelude::*,
    str::{
        as_char_ptr_in_const_context,
        Formatter, //
    }, //
};

/// The object whose state a device's files show and change.
pub trait Subject: 'static {
    /// Finds the subject of a device, and calls `access` with it. `driver_data` is the address in
    /// the device's `driver_data` field, which serves only as a key: safe code cannot follow it.
    fn find(driver_data: usize, access: &mut dyn FnMut(&Self) -> Result) -> Result;
}

/// Writes a file's value, without a newline.
pub type Show<T> = fn(&T, &mut dyn Write) -> fmt::Result;

/// Takes a new value, which usually ends in a newline.
pub type Store<T> = fn(&T, &CStr) -> Result;

/// A sysfs file that shows or changes something of a `T`.
///
/// # Invariants
///
/// `raw` is the first field, and its callbacks are `call_show` and `call_store` of this type. No
/// field ever changes.
#[repr(C)]
pub struct File<T> {
    raw: device_attribute,
    show: Show<T>,
    store: Option<Store<T>>,
}

// SAFETY: Nothing changes a file, and its pointers are to static data.
unsafe impl<T> Sync for File<T> {}

impl<T: Subject> File<T> {
    const fn new(name: &'static CStr, mode: u16, show: Show<T>, store: Option<Store<T>>) -> Self {
        // SAFETY: The structure holds integers and pointers that may be null.
        let mut raw: device_attribute = unsafe { zeroed() };
        raw.attr.name = as_char_ptr_in_const_context(name);
        raw.attr.mode = mode;
        compat::set_callbacks(&mut raw, Self::call_show, Self::call_store);
        // INVARIANT: The callbacks were set above, and no method changes a file.
        Self { raw, show, store }
    }

    /// A file that anybody can read.
    pub const fn read_only(name: &'static CStr, show: Show<T>) -> Self {
        Self::new(name, 0o444, show, None)
    }

    /// A file that root can also write.
    pub const fn writable(name: &'static CStr, show: Show<T>, store: Store<T>) -> Self {
        Self::new(name, 0o644, show, Some(store))
    }

    /// A file that root can write, and that nobody can read.
    pub const fn write_only(name: &'static CStr, store: Store<T>) -> Self {
        Self::new(name, 0o200, |_, _| Ok(()), Some(store))
    }

    /// The `show` callback of `struct device_attribute`.
    ///
    /// # Safety
    ///
    /// Only sysfs calls this, with a live `dev`, the `raw` of a static `Self` and a zeroed page.
    unsafe extern "C" fn call_show(
        dev: *mut device,
        raw: *mut device_attribute,
        page: *mut c_char,
    ) -> isize {
        // SAFETY: By the safety requirements `dev` is live and `raw` is in a static `Self`. By the
        // type invariants `raw` is at the start of that `Self`, which never changes.
        let (file, data) = unsafe { (&*raw.cast::<Self>(), (*dev).driver_data) };
        let show = |out: &mut dyn Write| {
            T::find(data.addr(), &mut |subject| Ok((file.show)(subject, out)?))
        };
        // SAFETY: By the safety requirements `page` is a whole page that is zeroed, and so
        // initialised. sysfs leaves it to this call.
        unsafe { show_line(page, show) as isize }
    }

    /// The `store` callback of `struct device_attribute`.
    ///
    /// # Safety
    ///
    /// Only sysfs calls this, with a live `dev`, the `raw` of a static `Self` and a C string.
    unsafe extern "C" fn call_store(
        dev: *mut device,
        raw: *mut device_attribute,
        text: *const c_char,
        count: usize,
    ) -> isize {
        // SAFETY: By the safety requirements `dev` is live, `text` is a C string and `raw` is in a
        // static `Self`. By the type invariants `raw` is at the start of that `Self`, which never
        // changes.
        let (file, data, text) = unsafe {
            (
                &*raw.cast::<Self>(),
                (*dev).driver_data,
                CStr::from_char_ptr(text),
            )
        };
        from_result(|| {
            let store = file.store.ok_or(EPERM)?;
            T::find(data.addr(), &mut |subject| store(subject, text))?;
            Ok(count.try_into()?)
        })
    }
}

/// The files of a folder, as the array that C expects, which ends in a null pointer.
#[repr(C)]
pub struct Files<T: 'static, const N: usize>([&'static File<T>; N], Option<&'static File<T>>);

impl<T, const N: usize> Files<T, N> {
    /// The array of `files`, with the null pointer added.
    pub const fn new(files: [&'static File<T>; N]) -> Self {
        Self(files, None)
    }
}

/// A folder, `struct attribute_group`. The callbacks of its files expect a `struct device`, so the
/// C or `unsafe` code that adds the group to a kobject must add it only to a device's.
#[repr(transparent)]
pub struct Group(attribute_group);

// SAFETY: Nothing changes a group, and its pointers are to static data.
unsafe impl Sync for Group {}

impl Group {
    /// The folder `name` with these files.
    pub const fn new<T, const N: usize>(name: &'static CStr, files: &'static Files<T, N>) -> Self {
        // SAFETY: The structure holds only pointers that may be null.
        let mut raw: attribute_group = unsafe { zeroed() };
        raw.name = as_char_ptr_in_const_context(name);
        compat::set_files(&mut raw, core::ptr::from_ref(files).cast());
        Self(raw)
    }
}

/// A device in `/sys/devices/faux` that is there only to have a folder. Dropping it sleeps until
/// no file is being read.
///
/// # Invariants
///
/// The pointer is to a faux device that `self` owns.
pub struct FauxDevice(NonNull<device>);

// SAFETY: Any thread may destroy the device, and a reference gives no access to it.
unsafe impl Send for FauxDevice {}
// SAFETY: No method takes `&self`, so threads that share a `FauxDevice` cannot reach the device.
unsafe impl Sync for FauxDevice {}

impl FauxDevice {
    /// Makes the device `name`, with `group` in it.
    pub fn new(name: &CStr, group: &'static Group) -> Result<Self> {
        // SAFETY: `name` is a C string, which the device copies.
        let raw = unsafe { bindings::rust_ext_faux_create(name.as_char_ptr()) };
        // INVARIANT: The device has just been created, and nothing else has it.
        let this = Self(NonNull::new(raw).ok_or(ENODEV)?);
        let mut groups = [&raw const group.0, null()];
        // SAFETY: The device is live, the list is terminated, and the group outlives the device.
        to_result(unsafe { device_add_groups(raw, groups.as_mut_ptr()) })?;
        Ok(this)
    }
}

impl Drop for FauxDevice {
    fn drop(&mut self) {
        // SAFETY: By the type invariants `self` owns the device, so the device is live and is
        // destroyed only here. Destroying the device also removes its folder, with the group's
        // files.
        unsafe { bindings::rust_ext_faux_destroy(self.0.as_ptr()) };
    }
}

/// Reads a number in any of the kernel's spellings, with or without a newline after it.
pub fn parse_u32(text: &CStr) -> Result<u32> {
    let mut value = 0;
    // SAFETY: `text` is a C string, and `value` can be written.
    let status = unsafe { kernel::bindings::kstrtouint(text.as_char_ptr(), 0, &mut value) };
    (status == 0).then_some(value).ok_or(EINVAL)
}

/// Fills the page that sysfs hands to a `show` callback with one line, and returns what
/// the callback should: its length or an errno.
///
/// # Safety
///
/// `page` points to `PAGE_SIZE` initialised bytes, which nothing else uses during the call.
pub(crate) unsafe fn show_line(
    page: *mut c_char,
    show: impl FnOnce(&mut dyn Write) -> Result,
) -> c_int {
    // SAFETY: By the safety requirements the bytes are initialised and nothing else uses them. The
    // last one stays for the NUL that sysfs expects.
    let mut out = Formatter::new(unsafe { core::slice::from_raw_parts_mut(page, PAGE_SIZE - 1) });
    from_result(|| {
        show(&mut out)?;
        out.write_char('\n')?;
        Ok(out.bytes_written().try_into()?)
    })
}
