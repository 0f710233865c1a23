// SPDX-License-Identifier: GPL-2.0

//! Direct I/O, which no cache of the host can answer.

use anyhow::{Context, Result};
use nix::fcntl::OFlag;
use std::{fs::File, os::unix::fs::OpenOptionsExt, path::Path};

pub const SECTOR: usize = 512;
const PAGE: usize = 4096;

pub fn open(path: &Path, flags: OFlag) -> Result<File> {
    let file = File::options()
        .read(true)
        .write(true)
        .custom_flags(flags.bits())
        .open(path);
    file.with_context(|| format!("cannot open {}", path.display()))
}

/// Zeros that start at a page, and last as long as the program.
pub fn buffer(len: usize) -> &'static mut [u8] {
    let bytes = vec![0; len + PAGE].leak();
    let start = bytes.as_ptr().align_offset(PAGE);
    &mut bytes[start..start + len]
}
