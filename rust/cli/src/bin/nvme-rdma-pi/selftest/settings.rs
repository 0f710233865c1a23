// SPDX-License-Identifier: GPL-2.0

//! Files of sysfs that the test changes. Their values are restored when the test ends, fails or is
//! interrupted.

use anyhow::{Context, Result};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::{fs, process};

/// Each file that has been changed, with its value before.
type Changed = Vec<(PathBuf, Vec<u8>)>;

static CHANGED: Mutex<Changed> = Mutex::new(Vec::new());

fn lock() -> MutexGuard<'static, Changed> {
    CHANGED.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Restores the files that `is_due` picks. Returns the lock on [`CHANGED`], still held.
fn restore_if(is_due: impl Fn(&Path) -> bool) -> MutexGuard<'static, Changed> {
    let mut changed = lock();
    for (file, value) in changed.iter().filter(|(file, _)| is_due(file)) {
        if let Err(error) = fs::write(file, value) {
            eprintln!("nvme-rdma-pi: cannot restore {}: {error}", file.display());
        }
    }
    changed.retain(|(file, _)| !is_due(file));
    changed
}

/// Has SIGINT, SIGTERM and SIGHUP restore the files before they end the program. Call this before
/// any other thread starts, as `on_signal` requires.
pub fn restore_on_signal() -> Result<()> {
    tools::system::on_signal(|signal| {
        // The lock is kept, so that nothing is changed again before the end.
        let _held = restore_if(|_| true);
        process::exit(128 + signal as i32)
    })
}

/// A file of sysfs that has a temporary value. Dropping the `Setting` restores the old value.
pub struct Setting(PathBuf);

impl Setting {
    pub fn new(file: &Path, value: &str) -> Result<Self> {
        let mut changed = lock();
        let before = fs::read(file).and_then(|before| fs::write(file, value).map(|()| before));
        let before = before.with_context(|| format!("cannot change {}", file.display()))?;
        changed.push((file.to_owned(), before));
        Ok(Self(file.to_owned()))
    }
}

impl Drop for Setting {
    fn drop(&mut self) {
        drop(restore_if(|file| file == self.0));
    }
}
