// SPDX-License-Identifier: GPL-2.0

//! Whether a connect from the initramfs would get the same driver and options as a later one.

use super::{modprobe, Id, Options, Report, REBUILD_INITRAMFS};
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

/// Collects every path below `dir`. Symbolic links are not followed: they may lead out of the image.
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

pub fn check(report: &mut Report, configured: &[Options], release: &str) -> Result<()> {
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

    // /etc sorts first, and so overrides the others. An empty list would mean the host's own.
    let mut dirs = paths.clone();
    dirs.retain(|path| path.ends_with("modprobe.d"));
    dirs.sort();
    dirs.push(root.path().join("none"));
    let lines = modprobe::configuration(&dirs)?;

    let has = |module: &str| {
        let mut names = paths.iter().filter_map(|path| path.file_name()?.to_str());
        names.any(|name| name.replace('-', "_").starts_with(&format!("{module}.ko")))
    };
    let image = image.display();
    // An image without a driver cannot load it, and its options for that driver never count.
    for ours in configured.iter().filter(|options| has(options.side.driver)) {
        let theirs = Options::parse(ours.side, &lines, &mut Report::default());
        if !has(ours.side.module) {
            report.problem(
                Id::InitramfsDriver,
                &format!(
                    "the {} in the initramfs {image} is not ours",
                    ours.side.name
                ),
                "the image was made without our modules installed",
                &format!("mend any problem with the installed driver, and {REBUILD_INITRAMFS}"),
            );
        } else if &theirs != ours {
            report.problem(
                Id::InitramfsOptions,
                &format!(
                    "modprobe.d sets {}, but the initramfs {image} sets {}",
                    ours.describe(),
                    theirs.describe()
                ),
                "the image is older than the change, and its options win if it loads the driver",
                REBUILD_INITRAMFS,
            );
        }
    }
    Ok(())
}
