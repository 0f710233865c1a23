// SPDX-License-Identifier: GPL-2.0

//! Whether a connect from the initramfs would get the same driver and options as a later one.

use super::{advice::REBUILD_INITRAMFS, modprobe, Id, Options, Report};
use anyhow::{anyhow, bail, Result};
use std::path::{Path, PathBuf};
use std::{fs, io::ErrorKind};
use tools::system::{program, run};

/// Unpacks with the tool of initramfs-tools, or else with dracut's.
fn unpack(image: &Path, into: &Path) -> Result<String> {
    run(program("unmkinitramfs").args([image, into])).or_else(|first| {
        let mut dracut = program("lsinitrd");
        let result = run(dracut.arg("--unpack").arg(image).current_dir(into));
        result.map_err(|second| anyhow!("{first:#}; {second:#}"))
    })
}

/// Collects every path below `dir`. Links are not followed, because they may lead out of the image.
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

/// Unpacks the initramfs of the kernel `release`, and compares its drivers and options with the
/// `configured` ones of the root file system.
pub fn check(report: &mut Report, configured: &[Options], release: &str) -> Result<()> {
    let debian = PathBuf::from(format!("/boot/initrd.img-{release}"));
    let images = [debian, format!("/boot/initramfs-{release}.img").into()];
    let Some(image) = images.iter().find(|image| image.exists()) else {
        return Ok(());
    };
    if fs::File::open(image).is_err_and(|error| error.kind() == ErrorKind::PermissionDenied) {
        bail!("reading {} needs root", image.display());
    }
    let root = tempfile::tempdir()?;
    unpack(image, root.path())?;
    let mut paths = Vec::new();
    walk(root.path(), &mut paths)?;

    // The image's /etc sorts first, and so overrides its other folders. A folder that does not
    // exist is added, because with an empty list `modprobe` would read this machine's own files.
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
            let name = ours.side.name;
            let what = &format!("the {name} in the initramfs {image} is not ours");
            let cause = "the image was made without our modules installed";
            let fix =
                &format!("mend any problem with the installed driver, and {REBUILD_INITRAMFS}");
            report.problem(Id::InitramfsDriver, what, cause, fix);
        } else if &theirs != ours {
            let (ours, theirs) = (ours.describe(), theirs.describe());
            let what = &format!("modprobe.d sets {ours}, but the initramfs {image} sets {theirs}");
            let cause = "the image was made before a change to modprobe.d, or from other files; its options win if it loads the driver";
            report.problem(Id::InitramfsOptions, what, cause, REBUILD_INITRAMFS);
        }
    }
    Ok(())
}
