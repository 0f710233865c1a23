// SPDX-License-Identifier: GPL-2.0

//! A folder of read-only files in debugfs.
//!
//! `kernel::debugfs` exists too, but needs many parts of the `kernel` crate that the private
//! runtime leaves out. That runtime, in `rust/runtime`, is the copy of the crate for kernels
//! without Rust.
//!
//! C header: `include/linux/debugfs.h`.
//!
//! # Examples
//!
//! ```
//! let folder = Folder::new(c"fan", None, fan.clone(), &[
//!     (c"speed", |fan, out| writeln!(out, "{}", fan.speed())),
//! ])?;
//! ```

use crate::{
    bindings,
    sysfs::Show, //
};
use kernel::{
    bindings::{
        dentry,
        seq_file, //
    },
    fmt::{
        self,
        Write, //
    },
    prelude::*,
    sync::{
        atomic::{
            Atomic,
            Relaxed, //
        },
        Arc, //
    }, //
};

/// One file, whose text `show` makes from `subject`.
#[repr(C)]
struct File<T> {
    raw: bindings::rust_ext_debugfs_file,
    show: Show<T>,
    subject: Arc<T>,
}

impl<T> File<T> {
    /// The callback through which `rust_ext_debugfs_show()` has the file's text written to `out`.
    ///
    /// # Safety
    ///
    /// `raw` is the first field of a live `Self`, and `out` is the file that the caller is filling.
    unsafe extern "C" fn call_show(
        raw: *const bindings::rust_ext_debugfs_file,
        out: *mut seq_file,
    ) {
        // SAFETY: `Self` is `repr(C)`, so by the safety requirements `raw` points to a live `Self`.
        let file = unsafe { &*raw.cast::<Self>() };
        // An error is ignored: if the text does not fit, `seq_read()` calls this function again
        // with a larger buffer.
        // INVARIANT: By the safety requirements this thread is filling `out`.
        let _ = (file.show)(&file.subject, &mut SeqFile(out));
    }
}

/// Lets `write!` append to a `struct seq_file`.
///
/// # Invariants
///
/// The pointer is to a `struct seq_file` that this thread is filling.
struct SeqFile(*mut seq_file);

impl Write for SeqFile {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        // SAFETY: By the type invariants this thread may append to the file. The pointer and the
        // length are those of a string.
        match unsafe { bindings::seq_write(self.0, text.as_ptr().cast(), text.len()) } {
            0 => Ok(()),
            _ => Err(fmt::Error),
        }
    }
}

/// A folder whose files each show something of a `T`. Dropping the folder removes it, and sleeps
/// until no file is being read.
///
/// # Invariants
///
/// `raw` is what `debugfs_create_dir()` returned, which may be an error that every debugfs function
/// ignores. Only `drop` removes the folder, since `_parent` keeps the folder above from being
/// removed first. `files` never changes.
pub struct Folder<T> {
    raw: *mut dentry,
    files: KVec<File<T>>,
    _parent: Option<Arc<Folder<()>>>,
}

// SAFETY: Any thread may remove a folder, and drop the references to a subject that is `Send` and
// `Sync`.
unsafe impl<T: Send + Sync> Send for Folder<T> {}
// SAFETY: A shared reference only lets `new` add a folder below this one, for which debugfs takes
// its own lock.
unsafe impl<T: Send + Sync> Sync for Folder<T> {}

impl<T: Send + Sync + 'static> Folder<T> {
    /// Makes the folder `name`, in `parent` or else at the top of debugfs. `shown` has the name of
    /// each file, and the function that writes the file's text from `subject`.
    pub fn new(
        name: &CStr,
        parent: Option<Arc<Folder<()>>>,
        subject: Arc<T>,
        shown: &[(&CStr, Show<T>)],
    ) -> Result<Self> {
        let mut files = KVec::with_capacity(shown.len(), GFP_KERNEL)?;
        for &(_, show) in shown {
            let raw = bindings::rust_ext_debugfs_file {
                show: Some(File::<T>::call_show),
            };
            files.push(
                File {
                    raw,
                    show,
                    subject: subject.clone(),
                },
                GFP_KERNEL,
            )?;
        }
        let above = parent
            .as_ref()
            .map_or(core::ptr::null_mut(), |parent| parent.raw);
        // SAFETY: `name` is a C string, which is copied. By the type invariants `above` is null or
        // has not been removed.
        let raw = unsafe { bindings::rust_ext_debugfs_add_folder(name.as_char_ptr(), above) };
        // INVARIANT: The folder has just been made, in `parent`.
        let this = Self {
            raw,
            files,
            _parent: parent,
        };
        for ((name, _), file) in shown.iter().zip(&this.files) {
            // SAFETY: `name` is a C string, which is copied. By the type invariants `file` stays
            // where it is until `drop` has removed the folder, which waits for every reader.
            unsafe {
                bindings::rust_ext_debugfs_add_file(
                    name.as_char_ptr(),
                    raw,
                    core::ptr::from_ref(file).cast(),
                )
            };
        }
        Ok(this)
    }
}

impl<T> Drop for Folder<T> {
    fn drop(&mut self) {
        // SAFETY: By the type invariants nothing else has removed the folder.
        unsafe { bindings::rust_ext_debugfs_remove(self.raw) };
    }
}

/// Writes a counter on a line of its own.
pub fn show_count(out: &mut dyn Write, counter: &Atomic<u64>) -> fmt::Result {
    writeln!(out, "{}", counter.load(Relaxed))
}
