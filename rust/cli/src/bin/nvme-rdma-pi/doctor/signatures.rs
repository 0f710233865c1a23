// SPDX-License-Identifier: GPL-2.0

//! Whether the kernel will accept our modules' signatures.

use super::{Id, Module, Report};
use crate::side::Side;
use anyhow::Result;
use std::fs;
use tools::system;

const SECURE_BOOT: &str =
    "/sys/firmware/efi/efivars/SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c";
const ENROL: &str =
    "enrol the key with 'mokutil --import' (for DKMS, /var/lib/dkms/mok.pub), and reboot";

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

/// Reports the side's modules that the kernel would refuse as unsigned, or as signed by a key that
/// it does not know.
pub fn check(report: &mut Report, side: &Side, release: &str) -> Result<()> {
    let Some(why) = enforcement() else {
        return Ok(());
    };
    for name in [side.module, side.driver] {
        let Some(module) = Module::find(name, release)? else {
            continue;
        };
        let (file, signer) = (module.field("filename"), module.field("signer"));
        if module.field("sig_id").is_empty() && signer.is_empty() {
            let what = &format!("{file} is unsigned, so the kernel will refuse it");
            let fix = &format!("install {}-pi-dkms, which signs it; {ENROL}", side.name);
            report.problem(Id::ModuleUnsigned, what, why, fix);
        } else if !system::module_dir(name).exists() {
            report.attempt(Id::KeyUnchecked, "the signing key", |report| {
                system::need_root()?;
                if !String::from_utf8_lossy(&fs::read("/proc/keys")?).contains(signer) {
                    let what = &format!("the kernel does not know '{signer}', which signed {file}");
                    report.problem(Id::KeyNotEnrolled, what, why, ENROL);
                }
                Ok(())
            });
        }
    }
    Ok(())
}
