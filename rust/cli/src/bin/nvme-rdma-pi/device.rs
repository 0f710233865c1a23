// SPDX-License-Identifier: GPL-2.0

//! Finds and opens a disk that the user has named, and lists the NVMe paths to it.

use crate::backing;
use crate::host::{Controller, Host, Namespace};
use anyhow::{bail, ensure, Context, Result};
use nix::fcntl::OFlag;
use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::ErrorKind;
use std::os::unix::fs::{FileTypeExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use tools::outcome::PathState;
use tools::system::{need_root, read};

/// The size of the largest page on any architecture that the modules run on. Buffers for I/O are
/// aligned to it.
pub const PAGE: usize = 64 << 10;

/// The name and the sysfs folder of the disk that `node` leads to, through any link. Fails for a
/// partition, and for a read-only disk if `is_for_writing`.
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

/// Every path that `is_wanted` accepts, over any transport. A controller gives at most one path.
pub fn paths_where(
    host: Host,
    is_wanted: impl Fn(&Namespace) -> bool,
) -> Vec<(Controller, Namespace)> {
    let path = |mut controller: Controller| {
        let namespace = controller.namespaces.drain(..).find(&is_wanted)?;
        Some((controller, namespace))
    };
    let all = host.controllers.into_iter().chain(host.others);
    all.filter_map(path).collect()
}

/// Every path to the disk called `disk`, such as `nvme1n1`.
pub fn paths(host: Host, disk: &str) -> Vec<(Controller, Namespace)> {
    paths_where(host, |path| path.disk == disk)
}

pub fn state(controller: &Controller, path: &Namespace) -> PathState {
    PathState {
        controller: controller.name.clone(),
        state: controller.state.clone(),
        ana_state: read(path.dir.join("ana_state")),
    }
}

/// The WWID of the namespace behind `disk`, which is the same on every path and after every boot.
pub fn wwid(disk: &str) -> Option<String> {
    read(Path::new("/sys/block").join(disk).join("wwid"))
}

/// Maps the WWID of each namespace that has PI to the name of one of its disks. A disk with a
/// usable path is preferred.
pub fn with_pi(host: &Host) -> BTreeMap<String, String> {
    let all = host
        .controllers
        .iter()
        .chain(&host.others)
        .flat_map(Controller::paths);
    let mut paths = Vec::from_iter(all.filter(|(_, path)| path.has_pi()));
    // Usable paths sort last, and the last entry for a WWID is the one that the map keeps.
    paths.sort_by_key(|(controller, path)| state(controller, path).is_usable());
    paths
        .iter()
        .filter_map(|(_, path)| Some((path.wwid()?, path.disk.clone())))
        .collect()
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
