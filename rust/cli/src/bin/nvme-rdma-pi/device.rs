// SPDX-License-Identifier: GPL-2.0

//! A disk that the user has named.

use crate::backing;
use crate::host::{Controller, Host, Namespace};
use anyhow::{bail, ensure, Context, Result};
use nix::fcntl::OFlag;
use std::fs::{self, File};
use std::io::ErrorKind;
use std::os::unix::fs::{FileTypeExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use tools::system::{need_root, read};

/// The largest page of any architecture that the modules run on.
pub const PAGE: usize = 64 << 10;

/// The disk's name and its folder in sysfs, whatever link or node leads to it.
pub fn find(node: &Path, is_for_writing: bool) -> Result<(String, PathBuf)> {
    need_root()?;
    let is_block_device = fs::metadata(node)?.file_type().is_block_device();
    let dir = backing::folder(node).filter(|_| is_block_device);
    let dir = fs::canonicalize(dir.context("it is not a block device")?)?;
    if dir.join("partition").exists() {
        bail!("it is a partition, and not a whole namespace");
    }
    let is_writable = read(dir.join("ro")) == Some(0);
    ensure!(is_writable || !is_for_writing, "it is read-only");
    let name = dir.file_name().unwrap_or_default().to_string_lossy();
    Ok((name.into_owned(), dir))
}

/// Every path to the disk of that name, over any transport.
pub fn paths(host: Host, disk: &str) -> Vec<(Controller, Namespace)> {
    let path = |mut controller: Controller| {
        let namespace = controller.namespaces.drain(..).find(|it| it.disk == disk)?;
        Some((controller, namespace))
    };
    let all = host.controllers.into_iter().chain(host.others);
    all.filter_map(path).collect()
}

/// Opens the disk so that it can be neither mounted nor held until the file is closed.
pub fn open_exclusively(node: &Path) -> Result<File> {
    let mut options = File::options();
    options.custom_flags((OFlag::O_EXCL | OFlag::O_DIRECT).bits());
    match options.read(true).write(true).open(node) {
        Err(error) if error.kind() == ErrorKind::ResourceBusy => {
            bail!("it or one of its partitions is mounted, or is held by a device or a program")
        }
        result => Ok(result?),
    }
}
