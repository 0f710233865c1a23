// SPDX-License-Identifier: GPL-2.0

//! Files of sysfs that the test changes, and that get their values back however it ends.

use anyhow::{Context, Result};
use nix::sys::signal::{SigSet, Signal};
use std::{
    fs,
    path::{Path, PathBuf},
    process,
    sync::{Mutex, MutexGuard, PoisonError},
    thread,
};

/// Each file that has been changed, with its value before.
type Changed = Vec<(PathBuf, Vec<u8>)>;

static CHANGED: Mutex<Changed> = Mutex::new(Vec::new());

fn lock() -> MutexGuard<'static, Changed> {
    CHANGED.lock().unwrap_or_else(PoisonError::into_inner)
}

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

/// Has the signals that end the program restore the files first. It must be called before any
/// other thread starts, which would otherwise get them.
pub fn restore_on_signal() -> Result<()> {
    let signals = SigSet::from_iter([Signal::SIGINT, Signal::SIGTERM, Signal::SIGHUP]);
    signals.thread_block()?;
    thread::spawn(move || {
        let Ok(signal) = signals.wait() else { return };
        // The lock is kept, so that nothing is changed again before the end.
        let _held = restore_if(|_| true);
        process::exit(128 + signal as i32)
    });
    Ok(())
}

/// A file that has another value until this is dropped.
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
