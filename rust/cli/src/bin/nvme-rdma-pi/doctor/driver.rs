// SPDX-License-Identifier: GPL-2.0

//! Whether the `nvme-rdma` that is loaded, or would be, is ours and can load.

use super::{Report, REBUILD_INITRAMFS, RELOAD};
use crate::host::Driver;
use anyhow::Result;
use std::{fs, path::Path};
use tools::system::{self, natural_order, program};

const SERIES: &str = "7.3";
const SECURE_BOOT: &str =
    "/sys/firmware/efi/efivars/SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c";

/// What `modinfo` says of a module.
struct Module(String);

impl Module {
    /// The one that `modprobe` would load on that kernel, if any.
    fn find(name: &str, release: &str) -> Result<Option<Self>> {
        let output = program("modinfo").args(["-k", release, name]).output()?;
        let text = String::from_utf8_lossy(&output.stdout).into_owned();
        Ok(output.status.success().then_some(Self(text)))
    }

    fn fields<'a>(&'a self, key: &'a str) -> impl Iterator<Item = &'a str> {
        let lines = self.0.lines();
        lines.filter_map(move |line| Some(line.strip_prefix(key)?.strip_prefix(':')?.trim()))
    }

    fn field<'a>(&'a self, key: &'a str) -> &'a str {
        self.fields(key).next().unwrap_or("")
    }

    fn needs(&self, module: &str) -> bool {
        let mut names = self.field("depends").split(',');
        names.any(|name| name.replace('-', "_") == module)
    }

    fn is_built_in(&self) -> bool {
        self.field("filename") == "(builtin)"
    }

    fn is_ours(&self) -> bool {
        match self.is_built_in() {
            true => self.fields("parm").any(|p| p.starts_with("pi_enable:")),
            false => self.needs("nvme_rdma_pi"),
        }
    }
}

/// Reports what is wrong with the driver installed for a kernel. Returns whether it is ours.
fn check_installed(report: &mut Report, release: &str, when: &str) -> Result<bool> {
    let what = format!("the nvme-rdma that would be loaded {when} is not ours");
    let install = match release.starts_with(&format!("{SERIES}.")) {
        true => format!(
            "install nvme-rdma-pi-modules-{release}, or nvme-rdma-pi-dkms with that kernel's \
             headers and source ('dkms autoinstall' says what is missing)"
        ),
        false => {
            format!("install our modules on Linux {SERIES}, the one that this version supports")
        }
    };
    let Some(module) = Module::find("nvme-rdma", release)? else {
        report.problem(
            &what,
            &format!("Linux {release} has no nvme-rdma"),
            &install,
        );
        return Ok(false);
    };
    if module.is_ours() {
        if !module.is_built_in() {
            check_signatures(report, release)?;
        }
        return Ok(true);
    }

    let file = module.field("filename");
    let remove = "remove that file's package, or put ours first with an override in \
                  /etc/depmod.d; then run depmod";
    let (cause, fix) = if module.is_built_in() || file.contains("/kernel/drivers/") {
        (
            format!("{file} is the stock driver, as after a kernel upgrade"),
            &*install,
        )
    } else if module.needs("nvme_fabrics") {
        (format!("{file} is another vendor's driver"), remove)
    } else {
        (
            format!("{file} is a vendor's stub, which cannot connect to anything"),
            remove,
        )
    };
    report.problem(&what, &cause, fix);
    Ok(false)
}

/// Why the kernel refuses unsigned modules, if it does.
fn enforcement() -> Option<&'static str> {
    let lockdown = system::read::<String>("/sys/kernel/security/lockdown");
    // An EFI variable's value follows four bytes of attributes.
    let secure_boot = fs::read(SECURE_BOOT).is_ok_and(|bytes| bytes.get(4) == Some(&1));
    let sig_enforce = system::read(system::parameter("module", "sig_enforce")) == Some('Y');
    // The boot loader can be told to validate nothing, and then there is no lockdown.
    let locked_down = lockdown.map_or(secure_boot, |modes| !modes.contains("[none]"));
    match (locked_down, sig_enforce) {
        (false, false) => None,
        _ if secure_boot => Some("Secure Boot is on"),
        (_, true) => Some("module.sig_enforce is set"),
        (true, _) => Some("the kernel is locked down"),
    }
}

fn check_signatures(report: &mut Report, release: &str) -> Result<()> {
    let Some(why) = enforcement() else {
        return Ok(());
    };
    for name in ["nvme_rdma_pi", "nvme_rdma"] {
        let Some(module) = Module::find(name, release)? else {
            continue;
        };
        let (file, signer) = (module.field("filename"), module.field("signer"));
        if module.field("sig_id").is_empty() && signer.is_empty() {
            report.problem(
                &format!("{file} is unsigned, so the kernel will refuse it"),
                why,
                "install nvme-rdma-pi-dkms, which signs what it builds, and enrol its key with \
                 'mokutil --import /var/lib/dkms/mok.pub'",
            );
        } else if !system::module_dir(name).exists() {
            report.attempt("the signing key", |report| {
                anyhow::ensure!(nix::unistd::geteuid().is_root(), "that needs root");
                if !String::from_utf8_lossy(&fs::read("/proc/keys")?).contains(signer) {
                    report.problem(
                        &format!("the kernel does not know '{signer}', which signed {file}"),
                        why,
                        "enrol the key with 'mokutil --import' (for DKMS, /var/lib/dkms/mok.pub), \
                         and reboot",
                    );
                }
                Ok(())
            });
        }
    }
    Ok(())
}

pub fn check(report: &mut Report, loaded: Driver, running: &str) -> Result<()> {
    let installed = check_installed(report, running, "now")?;
    if loaded == Driver::Other {
        let (cause, fix) = match installed {
            true => (
                "it was loaded before ours was installed, or from an old initramfs",
                format!("{REBUILD_INITRAMFS}; then {RELOAD}"),
            ),
            false => (
                "it is the stock driver or a vendor's, so our parameters do nothing",
                format!("mend the problem above; then {RELOAD}"),
            ),
        };
        report.problem("the nvme-rdma that is loaded is not ours", cause, &fix);
    }

    let modules = Path::new("/lib/modules");
    // Such as `cloud-amd64`. Another flavour is not what the next boot would take.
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
    if let Some(next) = newest.filter(|next| natural_order(next) > natural_order(running)) {
        check_installed(report, &next, &format!("after a reboot into Linux {next}"))?;
    }
    Ok(())
}
