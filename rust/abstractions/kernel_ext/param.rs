// SPDX-License-Identifier: GPL-2.0

//! Module parameters that appear in sysfs, which those of `module!` do not.
//!
//! C header: `include/linux/moduleparam.h`.
//!
//! # Examples
//!
//! ```
//! static DEPTH: Uint = Uint::new(8, 1..=64);
//! module_param!(DEPTH, "depth", "uint", 0o644, "Requests in flight (default: 8)");
//! ```

use crate::{
    log,
    sysfs::{
        parse_u32,
        show_line, //
    }, //
};
use core::ops::RangeInclusive;
use kernel::{
    bindings,
    error::from_result,
    fmt::{
        self,
        Write, //
    },
    module_param::KernelParam,
    prelude::*,
    str::{
        as_char_ptr_in_const_context,
        kstrtobool, //
    },
    sync::atomic::{
        Atomic,
        Relaxed, //
    }, //
};

/// Logs why a value is refused. The line begins with the names of the module and the parameter.
pub type Complain<'a> = &'a dyn Fn(fmt::Arguments<'_>);

/// The storage of a parameter. It is set before the module's `init` runs.
pub trait Param: Sync + 'static {
    /// The value that the parameter gets when it is named without `=`, or `None` to refuse that.
    fn bare(&self) -> Option<&'static CStr> {
        None
    }

    /// Takes a new value, or refuses it and keeps the old one. A write to sysfs usually ends
    /// in a newline.
    fn set(&self, text: &CStr, complain: Complain<'_>) -> Result;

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
    fn bare(&self) -> Option<&'static CStr> {
        Some(c"Y")
    }

    fn set(&self, text: &CStr, _complain: Complain<'_>) -> Result {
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
    range: RangeInclusive<u32>,
}

impl Uint {
    /// A parameter that is `default` until it is set.
    pub const fn new(default: u32, range: RangeInclusive<u32>) -> Self {
        Self {
            value: Atomic::new(default),
            range,
        }
    }

    /// The current value.
    pub fn get(&self) -> u32 {
        self.value.load(Relaxed)
    }
}

impl Param for Uint {
    fn set(&self, text: &CStr, complain: Complain<'_>) -> Result {
        let Some(value) = parse_u32(text).ok().filter(|n| self.range.contains(n)) else {
            let (min, max) = (*self.range.start(), *self.range.end());
            complain(fmt!("must be a number from {} to {}", min, max));
            return Err(EINVAL);
        };
        self.value.store(value, Relaxed);
        Ok(())
    }

    fn show(&self, out: &mut dyn Write) -> fmt::Result {
        write!(out, "{}", self.get())
    }
}

/// What the `kernel_param_ops` callbacks need to know of a parameter. Only `module_param!` makes
/// one.
#[doc(hidden)]
pub struct Entry {
    pub module: &'static CStr,
    pub name: &'static str,
    pub storage: &'static dyn Param,
}

impl Entry {
    const OPS: &'static bindings::kernel_param_ops = &bindings::kernel_param_ops {
        flags: bindings::KERNEL_PARAM_OPS_FL_NOARG,
        set: Some(Self::set),
        get: Some(Self::get),
        free: None,
    };

    /// The entry that `param` was made from.
    ///
    /// # Safety
    ///
    /// `param` was made by [`Entry::to_raw`].
    unsafe fn from_raw(param: *const bindings::kernel_param) -> &'static Self {
        // SAFETY: `to_raw` stored a `&'static Self` in `arg`.
        unsafe { &*(*param).__bindgen_anon_1.arg.cast() }
    }

    /// The `set` callback of `kernel_param_ops`. `text` is null for a name without `=`.
    ///
    /// # Safety
    ///
    /// `text` is null or a C string, and `param` was made by [`Entry::to_raw`].
    unsafe extern "C" fn set(text: *const c_char, param: *const bindings::kernel_param) -> c_int {
        // SAFETY: By the safety requirements `param` was made by `to_raw`, as `from_raw` needs.
        let entry = unsafe { Self::from_raw(param) };
        // SAFETY: `text` is a C string unless it is null.
        let text = (!text.is_null()).then(|| unsafe { CStr::from_char_ptr(text) });
        let complain = |why: fmt::Arguments<'_>| {
            log::error(entry.module, fmt!("{} {}\n", entry.name, why));
        };
        from_result(|| {
            entry
                .storage
                .set(text.or(entry.storage.bare()).ok_or(EINVAL)?, &complain)?;
            Ok(0)
        })
    }

    /// The `get` callback of `kernel_param_ops`, which writes the value and a newline to `page`.
    ///
    /// # Safety
    ///
    /// `page` is a zeroed page that nothing else uses, and `param` was made by [`Entry::to_raw`].
    unsafe extern "C" fn get(page: *mut c_char, param: *const bindings::kernel_param) -> c_int {
        // SAFETY: By the safety requirements `page` is initialised and is left to this call, as
        // `show_line` needs, and `param` was made by `to_raw`, as `from_raw` needs.
        unsafe { show_line(page, |out| Ok(Self::from_raw(param).storage.show(out)?)) }
    }

    /// The `struct kernel_param` that `module_param!` places in the section `__param`.
    pub const fn to_raw(
        &'static self,
        module: &ThisModule,
        name: &'static CStr,
        mode: u16,
    ) -> KernelParam {
        KernelParam::new(bindings::kernel_param {
            name: as_char_ptr_in_const_context(name),
            mod_: module.as_ptr(),
            ops: Self::OPS,
            perm: mode,
            level: -1,
            flags: 0,
            __bindgen_anon_1: bindings::kernel_param__bindgen_ty_1 {
                arg: core::ptr::from_ref(self).cast_mut().cast(),
            },
        })
    }
}

/// The total length of `parts`, which is the `N` that [`join`] needs.
#[doc(hidden)]
pub const fn joined_len(mut parts: &[&[u8]]) -> usize {
    let mut len = 0usize;
    while let [part, rest @ ..] = parts {
        (len, parts) = (len.saturating_add(part.len()), rest);
    }
    len
}

/// Concatenates `parts` into `N` bytes. It is evaluated only at compile time, where an `N` that is
/// too small is a build error.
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
    ($storage:expr, $name:expr, $kind:literal, $mode:literal, $description:literal) => {
        const _: () = {
            // If the module is built into the kernel, its parameters are named `module.name`.
            const MODULE: &::core::ffi::CStr =
                <crate::LocalModule as ::kernel::ModuleMetadata>::NAME;
            const PREFIX: [&[u8]; 2] = match ::core::cfg!(MODULE) {
                true => [b"", b""],
                false => [MODULE.to_bytes(), b"."],
            };
            const NAME: &[&[u8]] = &[PREFIX[0], PREFIX[1], $name.as_bytes(), b"\0"];
            const NAME_BYTES: [u8; $crate::param::joined_len(NAME)] = $crate::param::join(NAME);

            static ENTRY: $crate::param::Entry = $crate::param::Entry {
                module: MODULE,
                name: $name,
                storage: &$storage,
            };

            #[used(compiler)]
            #[link_section = "__param"]
            static RAW: ::kernel::module_param::KernelParam = ENTRY.to_raw(
                $crate::this_module!(),
                match ::core::ffi::CStr::from_bytes_with_nul(&NAME_BYTES) {
                    Ok(name) => name,
                    Err(_) => c"",
                },
                $mode,
            );

            const INFO: &[&[u8]] = &[
                PREFIX[0],
                PREFIX[1],
                b"parmtype=",
                $name.as_bytes(),
                ::core::concat!(":", $kind, "\0").as_bytes(),
                PREFIX[0],
                PREFIX[1],
                b"parm=",
                $name.as_bytes(),
                ::core::concat!(":", $description, "\0").as_bytes(),
            ];

            #[used(compiler)]
            #[link_section = ".modinfo"]
            static MODINFO: [u8; $crate::param::joined_len(INFO)] = $crate::param::join(INFO);
        };
    };
}
