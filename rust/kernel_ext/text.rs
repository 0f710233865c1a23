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

/// Up to `N` bytes behind a lock that needs no `init`, and so works while parameters are parsed.
///
/// # Invariants
///
/// The cell is only reached with `rust_ext_text_lock` held.
pub struct Text<const N: usize>(UnsafeCell<([u8; N], usize)>);

// SAFETY: By the type invariants a mutex serialises all access to the cell, which holds only plain
// data.
unsafe impl<const N: usize> Sync for Text<N> {}

impl<const N: usize> Text<N> {
    /// No text.
    pub const fn empty() -> Self {
        Self(UnsafeCell::new(([0; N], 0)))
    }

    fn locked<T>(&self, access: impl FnOnce(&mut [u8; N], &mut usize) -> T) -> T {
        // SAFETY: The mutex is a static that C has initialised.
        let _guard = unsafe { Mutex::from_raw(&raw mut bindings::rust_ext_text_lock) }.lock();
        // SAFETY: By the type invariants every access to the cell holds the lock. `_guard` holds it
        // for as long as these references live, so they are unique.
        let (bytes, len) = unsafe { &mut *self.0.get() };
        access(bytes, len)
    }

    /// Replaces the text, or fails with `E2BIG` and keeps it.
    pub fn store(&self, text: impl Iterator<Item = u8> + Clone) -> Result {
        let count = text.clone().count();
        self.locked(|bytes, len| {
            let place = bytes.get_mut(..count).ok_or(E2BIG)?;
            place.iter_mut().zip(text).for_each(|(to, from)| *to = from);
            *len = count;
            Ok(())
        })
    }

    /// Lets `reader` see the text. It must not use any other `Text`: they share the lock.
    pub fn read<T>(&self, reader: impl FnOnce(&[u8]) -> T) -> T {
        self.locked(|bytes, len| reader(bytes.get(..*len).unwrap_or_default()))
    }
}

/// The longest pattern that [`glob_match`] takes.
pub const MAX_GLOB: usize = 255;

/// Whether the shell-style `pattern` matches all of `text`. One that is too long never does.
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
    // SAFETY: Both are C strings: the last byte of `terminated` is still 0.
    unsafe { bindings::glob_match(terminated.as_ptr(), text.as_char_ptr()) }
}
