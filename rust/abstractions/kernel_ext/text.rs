// SPDX-License-Identifier: GPL-2.0

//! Text for string parameters, and globs.
//!
//! # Examples
//!
//! ```
//! static PATTERN: Text<32> = Text::empty();
//!
//! PATTERN.store(b"nqn.*".iter().copied())?;
//! assert!(PATTERN.read(|pattern| glob_match(pattern, c"nqn.2026-12.org.example")));
//! ```

use crate::bindings;
use core::cell::UnsafeCell;
use kernel::{
    prelude::*,
    sync::Mutex, //
};

/// Up to `N` bytes of text behind a mutex. The mutex is initialised statically, so a `Text` works
/// while the kernel parses the module's parameters, before the module's `init` runs.
///
/// # Invariants
///
/// The cell is only reached with `rust_ext_text_lock` held.
pub struct Text<const N: usize>(UnsafeCell<([u8; N], usize)>);

// SAFETY: By the type invariants a mutex serialises all access to the cell, which holds only plain
// data.
unsafe impl<const N: usize> Sync for Text<N> {}

impl<const N: usize> Text<N> {
    /// An empty text.
    pub const fn empty() -> Self {
        Self(UnsafeCell::new(([0; N], 0)))
    }

    /// Calls `access` with the buffer and the length of the text in it, under `rust_ext_text_lock`.
    fn locked<T>(&self, access: impl FnOnce(&mut [u8; N], &mut usize) -> T) -> T {
        // SAFETY: The mutex is a static that C has initialised.
        let _guard = unsafe { Mutex::from_raw(&raw mut bindings::rust_ext_text_lock) }.lock();
        // SAFETY: By the type invariants every access to the cell holds the lock. `_guard` holds it
        // for as long as these references live, so they are unique.
        let (bytes, len) = unsafe { &mut *self.0.get() };
        access(bytes, len)
    }

    /// Replaces the text. If `text` has more than `N` bytes, fails with `E2BIG` and keeps the old
    /// text.
    pub fn store(&self, text: impl Iterator<Item = u8> + Clone) -> Result {
        let count = text.clone().count();
        self.locked(|bytes, len| {
            let place = bytes.get_mut(..count).ok_or(E2BIG)?;
            place.iter_mut().zip(text).for_each(|(to, from)| *to = from);
            *len = count;
            Ok(())
        })
    }

    /// Calls `reader` with the text. `reader` must not use any `Text`, or it deadlocks: they all
    /// share one mutex.
    pub fn read<T>(&self, reader: impl FnOnce(&[u8]) -> T) -> T {
        self.locked(|bytes, len| reader(bytes.get(..*len).unwrap_or_default()))
    }
}

/// The longest pattern that [`glob_match`] takes.
pub const MAX_GLOB: usize = 255;

/// Whether the shell-style `pattern` matches all of `text`. A pattern of more than [`MAX_GLOB`]
/// bytes matches nothing.
// Inline, so that only a module that calls it depends on `CONFIG_GLOB`.
#[inline]
pub fn glob_match(pattern: &[u8], text: &CStr) -> bool {
    let mut terminated = [0; MAX_GLOB + 1];
    let Some(place) = terminated
        .get_mut(..pattern.len())
        .filter(|p| p.len() <= MAX_GLOB)
    else {
        return false;
    };
    place.copy_from_slice(pattern);
    // SAFETY: `text` is a C string, and so is `terminated`, whose last byte is still 0.
    unsafe { bindings::glob_match(terminated.as_ptr(), text.as_char_ptr()) }
}
