// SPDX-License-Identifier: GPL-2.0

//! Whether the driver that is loaded, or would be, is ours and can load.

use super::{advice::REBUILD_INITRAMFS, signatures, Id, Module, Report};
use crate::side::{Driver, Side};
use anyhow::Result;
use std::path::Path;
use tools::system::{self, natural_order};

/// The supported series of Linux, one to a line, after some comments.
const SERIES: &str = include_str!("../../../../../../scripts/config/series");
/// The module on which every part of NVIDIA's MLNX_OFED and DOCA stacks depends.
const VENDOR_COMPAT: &str = "mlx_compat";

/// Describes the evidence, if there is any, that a vendor's stack has replaced the RDMA core of the
/// kernel `release`.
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
    let what = &format!(
        "Linux {release} has a vendor's RDMA stack (OFED or DOCA), which is not supported"
    );
    let cause = &format!("{evidence}; our modules are built for the kernel's own RDMA core");
    let fix = "remove the vendor's stack and reboot, or keep it and remove our modules; never \
               force ours to load beside it, because nothing would catch the mismatch";
    report.problem(Id::VendorStack, what, cause, fix);
}

/// Says how to get our build of the driver `name` for the kernel `release`.
fn how_to_install(name: &str, release: &str) -> String {
    let series = Vec::from_iter(SERIES.lines().filter(|line| !line.starts_with('#')));
    if !series.iter().any(|s| release.starts_with(&format!("{s}."))) {
        let series = series.join(" or ");
        return format!("install our modules on Linux {series}, which this version supports");
    }
    format!(
        "install {name}-pi-modules-{release}, or {name}-pi-dkms with that kernel's headers and \
         source ('dkms autoinstall' says what is missing)"
    )
}

/// Reports what is wrong with the driver that is installed for the kernel `release`. Returns
/// whether that driver is ours.
fn check_installed(report: &mut Report, side: &Side, release: &str, id: Id) -> Result<bool> {
    if let Some(evidence) = vendor_stack(side, release)? {
        report_vendor_stack(report, release, &evidence);
        return Ok(false);
    }
    let (name, install) = (side.name, &*how_to_install(side.name, release));
    let remove = "remove the package that has that file, and install ours if it is missing";
    let is = |module: Module, kind| format!("{} is {kind}", module.field("filename"));
    let (cause, fix) = match Module::find(name, release)? {
        None => (format!("Linux {release} has no {name}"), install),
        Some(module) if module.is_ours(side) && module.is_built_in() => return Ok(true),
        Some(module) if module.is_ours(side) => {
            return signatures::check(report, side, release).map(|()| true)
        }
        Some(module) if module.is_stock() => {
            (is(module, "the stock driver, as after an upgrade"), install)
        }
        Some(module) if module.needs(side.core) => (is(module, "another vendor's driver"), remove),
        Some(module) => (is(module, "a vendor's stub, which cannot connect"), remove),
    };
    let when = match id {
        Id::NextKernel => &format!("after a reboot into Linux {release}"),
        _ => "now",
    };
    let what = &format!("the {name} that would be loaded {when} is not ours");
    report.problem(id, what, &cause, fix);
    Ok(false)
}

/// The kernel that the next boot would take, if it is newer than the one that is running.
fn next_kernel(running: &str) -> Option<String> {
    let modules = Path::new("/lib/modules");
    // A kernel of another flavour, such as `cloud-amd64`, is not what the next boot would take.
    let flavour = |release: &str| -> Vec<String> {
        let is_word = |word: &String| word.starts_with(char::is_alphabetic);
        Vec::from_iter(release.split('-').map(str::to_owned).filter(is_word))
    };
    let is_kernel = |release: &String| {
        flavour(release) == flavour(running) && modules.join(release).join("kernel").exists()
    };
    let newest = system::list(modules).into_iter().rfind(is_kernel);
    newest.filter(|next| natural_order(next) > natural_order(running))
}

/// The release of the kernel that the next boot would take.
pub fn kernel_of_next_boot() -> Result<String> {
    let running = nix::sys::utsname::uname()?;
    let running = running.release().to_string_lossy();
    Ok(next_kernel(&running).unwrap_or_else(|| running.into_owned()))
}

/// Checks the side's driver as it is installed for the `running` kernel, as it is loaded, and as it
/// is installed for the kernel of the next boot.
pub fn check(report: &mut Report, side: &Side, running: &str) -> Result<()> {
    let mut installed = false;
    // The vendor's files may be gone while its modules are still loaded.
    if system::module_dir(VENDOR_COMPAT).exists() {
        report_vendor_stack(report, running, &format!("{VENDOR_COMPAT} is loaded"));
    } else {
        installed = check_installed(report, side, running, Id::DriverNotInstalled)?;
    }
    if side.loaded() == Driver::Other {
        let what = &format!("the {} that is loaded is not ours", side.name);
        let late = "it was loaded before ours was installed, from an old initramfs, or with insmod";
        let other = "it is the stock driver or a vendor's, so our parameters do nothing";
        let (cause, first) = match installed {
            true => (late, REBUILD_INITRAMFS),
            false => (other, "mend the problem above"),
        };
        let fix = &format!("{first}; then {}", side.reload());
        report.problem(Id::DriverNotLoaded, what, cause, fix);
    }
    if let Some(next) = next_kernel(running) {
        check_installed(report, side, &next, Id::NextKernel)?;
    }
    Ok(())
}
