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

use core::{
    mem::zeroed,
    ptr::{
        null,
        null_mut,
        NonNull, //
    }, //
};
use kernel::{
    bindings::{
        attribute_group,
        device,
        device_add_groups,
        device_attribute,
        faux_device,
        faux_device_create,
        faux_device_destroy, //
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

/// What a device's files show.
pub trait Subject: 'static {
    /// Calls `access` with the subject of the device whose driver data is at that address.
    fn find(driver_data: usize, access: &mut dyn FnMut(&Self) -> Result) -> Result;
}

/// Writes a file's value, without a newline.
pub type Show<T> = fn(&T, &mut dyn Write) -> fmt::Result;

/// Takes a new value, which usually ends in a newline.
pub type Store<T> = fn(&T, &CStr) -> Result;

/// One file.
///
/// # Invariants
///
/// `raw` comes first, and its callbacks are this type's. It never changes.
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
        raw.__bindgen_anon_1.show = Some(Self::call_show);
        raw.__bindgen_anon_2.store = Some(Self::call_store);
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

    /// # Safety
    ///
    /// Only sysfs calls this, with a live `dev`, the `raw` of a static `Self` and a zeroed page.
    unsafe extern "C" fn call_show(
        dev: *mut device,
        raw: *mut device_attribute,
        page: *mut c_char,
    ) -> isize {
        // SAFETY: By the safety requirements `dev` is live and `raw` is in a static `Self`. By the
        // type invariants it is at the start of that, which never changes.
        let (file, data) = unsafe { (&*raw.cast::<Self>(), (*dev).driver_data) };
        let show = |out: &mut dyn Write| T::find(data.addr(), &mut |it| Ok((file.show)(it, out)?));
        // SAFETY: By the safety requirements `page` is a whole page that is zeroed, and so
        // initialised. sysfs leaves it to this call.
        unsafe { show_line(page, show) as isize }
    }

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
        // static `Self`. By the type invariants it is at the start of that, which never changes.
        let (file, data, text) = unsafe {
            (
                &*raw.cast::<Self>(),
                (*dev).driver_data,
                CStr::from_char_ptr(text),
            )
        };
        from_result(|| {
            let store = file.store.ok_or(EPERM)?;
            T::find(data.addr(), &mut |it| store(it, text))?;
            Ok(count.try_into()?)
        })
    }
}

/// The files of a folder, as the array that C expects, which ends in a null pointer.
#[repr(C)]
pub struct Files<T: 'static, const N: usize>([&'static File<T>; N], Option<&'static File<T>>);

impl<T, const N: usize> Files<T, N> {
    /// Ends the list.
    pub const fn new(files: [&'static File<T>; N]) -> Self {
        Self(files, None)
    }
}

/// A folder, `struct attribute_group`. It must only be added to a `struct device`.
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
        raw.__bindgen_anon_2.attrs_const = core::ptr::from_ref(files).cast();
        Self(raw)
    }
}

/// A device in `/sys/devices/faux` that is there only to have a folder. Dropping it sleeps until
/// no file is being read.
///
/// # Invariants
///
/// The pointer is that of a faux device which this owns.
pub struct Folder(NonNull<faux_device>);

// SAFETY: Any thread may destroy the device, and a reference gives no access to it.
unsafe impl Send for Folder {}
// SAFETY: No method takes `&self`, so threads that share a `Folder` cannot reach the device.
unsafe impl Sync for Folder {}

impl Folder {
    /// Makes the device `name`, with `group` in it.
    pub fn new(name: &CStr, group: &'static Group) -> Result<Self> {
        // SAFETY: The name is copied, and the device needs neither a parent nor operations.
        let raw = unsafe { faux_device_create(name.as_char_ptr(), null_mut(), null()) };
        // INVARIANT: It has just been created.
        let this = Self(NonNull::new(raw).ok_or(ENODEV)?);
        let mut groups = [&raw const group.0, null()];
        // SAFETY: The device is live, the list is terminated, and the group outlives the device.
        to_result(unsafe { device_add_groups(&raw mut (*raw).dev, groups.as_mut_ptr()) })?;
        Ok(this)
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        // SAFETY: By the type invariants `self` owns the device, so it is live and is destroyed
        // only here. That also removes its folder, with all that is in it.
        unsafe { faux_device_destroy(self.0.as_ptr()) };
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
