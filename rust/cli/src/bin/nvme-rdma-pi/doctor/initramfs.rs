// SPDX-License-Identifier: GPL-2.0

//! Whether a connect from the initramfs would get the same driver and options as a later one.

use super::{options::Options, Report, REBUILD_INITRAMFS};
use anyhow::{bail, Result};
use std::{
    fs::{self, File},
    io::ErrorKind,
    path::{Path, PathBuf},
};
use tools::system::{program, run};

/// Unpacks with the tool of initramfs-tools, or else with dracut's.
fn unpack(image: &Path, into: &Path) -> Result<()> {
    let Err(first) = run(program("unmkinitramfs").args([image, into])) else {
        return Ok(());
    };
    match run(program("lsinitrd")
        .arg("--unpack")
        .arg(image)
        .current_dir(into))
    {
        Ok(_) => Ok(()),
        Err(second) => bail!("{first:#}; {second:#}"),
    }
}

/// Every path below `dir`. Symbolic links are not followed: they may lead out of the image.
fn walk(dir: &Path, paths: &mut Vec<PathBuf>) -> Result<()> {
    for entry in fs::read_dir(dir)? {
        let entry = entry?;
        if entry.file_type()?.is_dir() {
            walk(&entry.path(), paths)?;
        }
        paths.push(entry.path());
    }
    Ok(())
}

pub fn check(report: &mut Report, configured: &Options, release: &str) -> Result<()> {
    let names = [
        format!("initrd.img-{release}"),
        format!("initramfs-{release}.img"),
    ];
    let mut images = names.iter().map(|name| Path::new("/boot").join(name));
    let Some(image) = images.find(|image| image.exists()) else {
        return Ok(());
    };
    if File::open(&image).is_err_and(|error| error.kind() == ErrorKind::PermissionDenied) {
        bail!("reading {} needs root", image.display());
    }
    let root = tempfile::tempdir()?;
    unpack(&image, root.path())?;
    let mut paths = Vec::new();
    walk(root.path(), &mut paths)?;

    let has = |module: &str| {
        let mut names = paths.iter().filter_map(|path| path.file_name()?.to_str());
        names.any(|name| name.replace('-', "_").starts_with(module))
    };
    // An image without the driver cannot load it, and its options never count.
    if !has("nvme_rdma.ko") {
        return Ok(());
    }
    let image = image.display();
    if !has("nvme_rdma_pi.ko") {
        report.problem(
            &format!("the nvme-rdma in the initramfs {image} is not ours"),
            "the image was made without our modules installed",
            &format!("install them if need be, and {REBUILD_INITRAMFS}"),
        );
        return Ok(());
    }

    // /etc sorts first, and so overrides the others. An empty list would mean the host's own.
    let mut dirs: Vec<_> = paths
        .iter()
        .filter(|p| p.ends_with("modprobe.d"))
        .cloned()
        .collect();
    dirs.sort();
    dirs.push(root.path().join("none"));
    let theirs = Options::in_dirs(&dirs)?;
    if &theirs != configured {
        report.problem(
            &format!(
                "modprobe.d sets {}, but the initramfs {image} sets {}",
                configured.describe(),
                theirs.describe()
            ),
            "the image is older than the change, and its options win if it loads the driver",
            REBUILD_INITRAMFS,
        );
    }
    Ok(())
}
