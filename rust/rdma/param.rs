// SPDX-License-Identifier: GPL-2.0

//! Module parameters that appear in sysfs, which those of `module!` do not.
//!
//! C header: `include/linux/moduleparam.h`.

use core::{
    marker::PhantomData,
    ops::RangeInclusive, //
};
use kernel::{
    bindings,
    error::from_result,
    fmt::{
        self,
        Write, //
    },
    module_param::KernelParam,
    page::PAGE_SIZE,
    prelude::*,
    str::{
        as_char_ptr_in_const_context,
        kstrtobool,
        Formatter, //
    },
    sync::atomic::{
        Atomic,
        Relaxed, //
    }, //
};

/// The storage of a parameter. It is set before the module's `init` runs.
pub trait Param: Sync + 'static {
    /// What the bare name, with no `=`, stands for.
    const BARE: Option<&'static CStr> = None;

    /// Takes a new value, or refuses it and keeps the old one. A write to sysfs usually ends
    /// in a newline.
    fn set(&self, text: &CStr) -> Result;

    /// Writes the value, without a newline.
    fn show(&self, out: &mut dyn Write) -> fmt::Result;
}

/// A boolean, in any of the kernel's spellings.
pub struct Bool(Atomic<bool>);

impl Bool {
    /// A parameter that is `default` until it is set.
    pub const fn new(default: bool) -> Self {
        Self(Atomic::new(default))
    }

    /// The current value.
    pub fn get(&self) -> bool {
        self.0.load(Relaxed)
    }

    /// Writes `value` as sysfs shows a boolean.
    pub fn show_value(value: bool, out: &mut dyn Write) -> fmt::Result {
        out.write_char(if value { 'Y' } else { 'N' })
    }
}

impl Param for Bool {
    const BARE: Option<&'static CStr> = Some(c"Y");

    fn set(&self, text: &CStr) -> Result {
        self.0.store(kstrtobool(text)?, Relaxed);
        Ok(())
    }

    fn show(&self, out: &mut dyn Write) -> fmt::Result {
        Self::show_value(self.get(), out)
    }
}

/// An unsigned number within a range.
pub struct Uint {
    value: Atomic<u32>,
    name: &'static str,
    range: RangeInclusive<u32>,
}

impl Uint {
    /// A parameter that is `default` until it is set. `name` is for the message on a bad value.
    pub const fn new(name: &'static str, default: u32, range: RangeInclusive<u32>) -> Self {
        Self {
            value: Atomic::new(default),
            name,
            range,
        }
    }

    /// The current value.
    pub fn get(&self) -> u32 {
        self.value.load(Relaxed)
    }
}

impl Param for Uint {
    fn set(&self, text: &CStr) -> Result {
        let mut value = 0;
        // SAFETY: `text` is a C string, and `value` can be written.
        let status = unsafe { bindings::kstrtouint(text.as_char_ptr(), 0, &mut value) };
        if status != 0 || !self.range.contains(&value) {
            let (min, max) = (*self.range.start(), *self.range.end());
            pr_err!("{} must be a number from {} to {}\n", self.name, min, max);
            return Err(EINVAL);
        }
        self.value.store(value, Relaxed);
        Ok(())
    }

    fn show(&self, out: &mut dyn Write) -> fmt::Result {
        write!(out, "{}", self.get())
    }
}

/// Fills the page that sysfs hands to a `show` callback with one line, and returns what
/// the callback should: its length or an errno.
///
/// # Safety
///
/// `page` is valid for writes of `PAGE_SIZE` initialised bytes.
pub unsafe fn show_line(
    page: *mut c_char,
    show: impl FnOnce(&mut dyn Write) -> fmt::Result,
) -> c_int {
    // SAFETY: By the caller's promise. The last byte stays for the NUL that sysfs expects.
    let mut out = Formatter::new(unsafe { core::slice::from_raw_parts_mut(page, PAGE_SIZE - 1) });
    from_result(|| {
        show(&mut out)?;
        out.write_char('\n')?;
        Ok(out.bytes_written().try_into()?)
    })
}

struct Ops<T>(PhantomData<T>);

impl<T: Param> Ops<T> {
    const TABLE: &'static bindings::kernel_param_ops = &bindings::kernel_param_ops {
        flags: match T::BARE {
            Some(_) => bindings::KERNEL_PARAM_OPS_FL_NOARG,
            None => 0,
        },
        set: Some(Self::set),
        get: Some(Self::get),
        free: None,
    };

    /// # Safety
    ///
    /// `param` was made by [`entry`] for a `T`.
    unsafe fn storage(param: *const bindings::kernel_param) -> &'static T {
        // SAFETY: `entry` stored a `&'static T` in `arg`.
        unsafe { &*(*param).__bindgen_anon_1.arg.cast() }
    }

    /// # Safety
    ///
    /// `text` is null or a C string, and `param` was made by [`entry`] for a `T`.
    unsafe extern "C" fn set(text: *const c_char, param: *const bindings::kernel_param) -> c_int {
        // SAFETY: By the caller's promise.
        let storage = unsafe { Self::storage(param) };
        // SAFETY: `text` is a C string unless it is null.
        let text = (!text.is_null()).then(|| unsafe { CStr::from_char_ptr(text) });
        from_result(|| storage.set(text.or(T::BARE).ok_or(EINVAL)?).map(|()| 0))
    }

    /// # Safety
    ///
    /// `page` is a zeroed page, and `param` was made by [`entry`] for a `T`.
    unsafe extern "C" fn get(page: *mut c_char, param: *const bindings::kernel_param) -> c_int {
        // SAFETY: By the caller's promise.
        unsafe { show_line(page, |out| Self::storage(param).show(out)) }
    }
}

#[doc(hidden)]
pub const fn entry<T: Param>(
    module: &ThisModule,
    name: &'static CStr,
    mode: u16,
    storage: &'static T,
) -> KernelParam {
    KernelParam::new(bindings::kernel_param {
        name: as_char_ptr_in_const_context(name),
        mod_: module.as_ptr(),
        ops: Ops::<T>::TABLE,
        perm: mode,
        level: -1,
        flags: 0,
        __bindgen_anon_1: bindings::kernel_param__bindgen_ty_1 {
            arg: core::ptr::from_ref(storage).cast_mut().cast(),
        },
    })
}

#[doc(hidden)]
pub const fn joined_len(mut parts: &[&[u8]]) -> usize {
    let mut len = 0usize;
    while let [part, rest @ ..] = parts {
        (len, parts) = (len.saturating_add(part.len()), rest);
    }
    len
}

/// Evaluated only at compile time, where a wrong `N` is a build error.
#[doc(hidden)]
#[allow(clippy::arithmetic_side_effects, clippy::indexing_slicing)]
pub const fn join<const N: usize>(mut parts: &[&[u8]]) -> [u8; N] {
    let (mut bytes, mut len) = ([0; N], 0);
    while let [part, rest @ ..] = parts {
        let mut index = 0;
        while index < part.len() {
            bytes[len + index] = part[index];
            index += 1;
        }
        (len, parts) = (len + index, rest);
    }
    bytes
}

/// Makes the static `$storage`, which implements [`Param`], a parameter of the calling module.
/// `$kind` and `$description` are what `modinfo` prints.
#[macro_export]
#[allow(clippy::crate_in_macro_def)] // `module!` defines `LocalModule` in the caller's crate.
macro_rules! module_param {
    ($storage:ident, $name:literal, $kind:literal, $mode:literal, $description:literal) => {
        const _: () = {
            // What is built in bears its module's name, as in `module.name`.
            const PREFIX: [&[u8]; 2] = match ::core::cfg!(MODULE) {
                true => [b"", b""],
                false => [
                    <crate::LocalModule as ::kernel::ModuleMetadata>::NAME.to_bytes(),
                    b".",
                ],
            };
            const NAME: &[&[u8]] = &[
                PREFIX[0],
                PREFIX[1],
                ::core::concat!($name, "\0").as_bytes(),
            ];
            const NAME_BYTES: [u8; $crate::param::joined_len(NAME)] = $crate::param::join(NAME);

            #[used(compiler)]
            #[link_section = "__param"]
            static ENTRY: ::kernel::module_param::KernelParam = $crate::param::entry(
                ::kernel::module::this_module::<crate::LocalModule>(),
                match ::core::ffi::CStr::from_bytes_with_nul(&NAME_BYTES) {
                    Ok(name) => name,
                    Err(_) => c"",
                },
                $mode,
                &$storage,
            );

            const INFO: &[&[u8]] = &[
                PREFIX[0],
                PREFIX[1],
                ::core::concat!("parmtype=", $name, ":", $kind, "\0").as_bytes(),
                PREFIX[0],
                PREFIX[1],
                ::core::concat!("parm=", $name, ":", $description, "\0").as_bytes(),
            ];

            #[used(compiler)]
            #[link_section = ".modinfo"]
            static MODINFO: [u8; $crate::param::joined_len(INFO)] = $crate::param::join(INFO);
        };
    };
}
