// SPDX-License-Identifier: GPL-2.0

//! A disk that the user has named.

use crate::backing;
use anyhow::{bail, ensure, Context, Result};
use nix::{errno::Errno, fcntl::OFlag};
use std::{
    fs::{self, File},
    os::unix::fs::{FileTypeExt, OpenOptionsExt},
    path::{Path, PathBuf},
};

/// The disk's name and its folder in sysfs, whatever link or node leads to it.
pub fn find(node: &Path) -> Result<(String, PathBuf)> {
    let is_block_device = fs::metadata(node)?.file_type().is_block_device();
    let dir = backing::folder(node).filter(|_| is_block_device);
    let dir = fs::canonicalize(dir.context("it is not a block device")?)?;
    ensure!(
        !dir.join("partition").exists(),
        "it is a partition, and not a whole namespace"
    );
    let name = dir.file_name().unwrap_or_default().to_string_lossy();
    Ok((name.into_owned(), dir))
}

/// Opens the disk so that it can be neither mounted nor held until the file is closed.
pub fn open_exclusively(node: &Path) -> Result<File> {
    let flags = (OFlag::O_EXCL | OFlag::O_DIRECT).bits();
    match File::options()
        .read(true)
        .write(true)
        .custom_flags(flags)
        .open(node)
    {
        Err(error) if error.raw_os_error() == Some(Errno::EBUSY as i32) => {
            bail!("it or one of its partitions is mounted, or is held by a device or a program")
        }
        result => Ok(result?),
    }
}
