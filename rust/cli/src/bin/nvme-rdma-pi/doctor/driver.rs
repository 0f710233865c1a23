// SPDX-License-Identifier: GPL-2.0

//! Whether the driver that is loaded, or would be, is ours and can load.

use super::{reload, signatures, Id, Module, Report, REBUILD_INITRAMFS};
use crate::side::{Driver, Side, HOST};
use anyhow::Result;
use std::path::Path;
use tools::system::{self, natural_order};

/// The supported series of Linux, one to a line, after some comments.
const SERIES: &str = include_str!("../../../../../../scripts/config/series");
/// The module on which every part of NVIDIA's MLNX_OFED and DOCA stacks depends.
const VENDOR_COMPAT: &str = "mlx_compat";

/// Says what shows that a vendor's stack has replaced that kernel's RDMA core, if anything does.
fn vendor_stack(side: &Side, release: &str) -> Result<Option<String>> {
    for name in ["ib_core", "rdma_cm", side.driver] {
        let Some(module) = Module::find(name, release)? else {
            continue;
        };
        let file = module.field("filename");
        if module.needs(VENDOR_COMPAT) {
            return Ok(Some(format!("{file} depends on {VENDOR_COMPAT}")));
        } else if name != side.driver && !module.is_stock() {
            return Ok(Some(format!("{file} replaces the kernel's own {name}")));
        }
    }
    Ok(None)
}

fn report_vendor_stack(report: &mut Report, release: &str, evidence: &str) {
    report.problem(
        Id::VendorStack,
        &format!(
            "Linux {release} has a vendor's RDMA stack (OFED or DOCA), which is not supported"
        ),
        &format!("{evidence}; our modules are built for the kernel's own RDMA core"),
        "remove the vendor's stack and reboot, or keep it and remove our modules; never force \
         ours to load beside it, because nothing would catch the mismatch",
    );
}

/// Reports what is wrong with the driver installed for a kernel. Returns whether it is ours.
fn check_installed(
    report: &mut Report,
    side: &Side,
    release: &str,
    id: Id,
    when: &str,
) -> Result<bool> {
    if let Some(evidence) = vendor_stack(side, release)? {
        report_vendor_stack(report, release, &evidence);
        return Ok(false);
    }
    let name = side.name;
    let what = format!("the {name} that would be loaded {when} is not ours");
    let series: Vec<_> = SERIES.lines().filter(|l| !l.starts_with('#')).collect();
    let install = match series.iter().any(|s| release.starts_with(&format!("{s}."))) {
        true => format!(
            "install {name}-pi-modules-{release}, or {name}-pi-dkms with that kernel's headers \
             and source ('dkms autoinstall' says what is missing)"
        ),
        false => format!(
            "install our modules on Linux {}, which this version supports",
            series.join(" or ")
        ),
    };
    let Some(module) = Module::find(name, release)? else {
        report.problem(
            id,
            &what,
            &format!("Linux {release} has no {name}"),
            &install,
        );
        return Ok(false);
    };
    if module.is_ours(side) {
        if !module.is_built_in() {
            signatures::check(report, side, release)?;
        }
        return Ok(true);
    }

    let core = if *side == HOST {
        "nvme_fabrics"
    } else {
        "nvmet"
    };
    let remove = "remove the package that has that file, and install ours if it is missing";
    let (kind, fix) = match (module.is_stock(), module.needs(core)) {
        (true, _) => ("the stock driver, as after a kernel upgrade", &*install),
        (false, true) => ("another vendor's driver", remove),
        (false, false) => ("a vendor's stub, which cannot connect to anything", remove),
    };
    report.problem(
        id,
        &what,
        &format!("{} is {kind}", module.field("filename")),
        fix,
    );
    Ok(false)
}

/// The kernel that the next boot would take, if it is newer than the one that is running.
fn next_kernel(running: &str) -> Option<String> {
    let modules = Path::new("/lib/modules");
    // A kernel of another flavour, such as `cloud-amd64`, is not what the next boot would take.
    let flavour = |release: &str| -> Vec<String> {
        let words = release
            .split('-')
            .filter(|word| word.starts_with(char::is_alphabetic));
        words.map(str::to_owned).collect()
    };
    let is_kernel = |release: &String| {
        flavour(release) == flavour(running) && modules.join(release).join("kernel").exists()
    };
    let newest = system::list(modules).into_iter().rfind(is_kernel);
    newest.filter(|next| natural_order(next) > natural_order(running))
}

pub fn check(report: &mut Report, side: &Side, running: &str) -> Result<()> {
    let mut installed = false;
    // The vendor's files may be gone while its modules are still loaded.
    if system::module_dir(VENDOR_COMPAT).exists() {
        report_vendor_stack(report, running, &format!("{VENDOR_COMPAT} is loaded"));
    } else {
        installed = check_installed(report, side, running, Id::DriverNotInstalled, "now")?;
    }
    if side.loaded() == Driver::Other {
        let (cause, first) = match installed {
            true => (
                "it was loaded before ours was installed, or from an old initramfs",
                REBUILD_INITRAMFS,
            ),
            false => (
                "it is the stock driver or a vendor's, so our parameters do nothing",
                "mend the problem above",
            ),
        };
        report.problem(
            Id::DriverNotLoaded,
            &format!("the {} that is loaded is not ours", side.name),
            cause,
            &format!("{first}; then {}", reload(side)),
        );
    }
    if let Some(next) = next_kernel(running) {
        let when = format!("after a reboot into Linux {next}");
        check_installed(report, side, &next, Id::NextKernel, &when)?;
    }
    Ok(())
}
