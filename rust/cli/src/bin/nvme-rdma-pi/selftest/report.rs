// SPDX-License-Identifier: GPL-2.0

//! The report of `selftest`. The fields are the members of `selftest --json`.
//!
//! The report is meant to be pasted in public, so it has no address, NQN or serial number.

use super::scratch::{NvmePath, Scratch};
use anyhow::Result;
use serde::Serialize;
use std::path::Path;
use tools::output::{join, or_dash, printable, Table};
use tools::rdma;
use tools::system::{link_name, read};

/// The result of a check, with what was seen or why nothing was.
#[derive(Clone, Serialize)]
#[serde(tag = "result", content = "detail", rename_all = "lowercase")]
pub enum Verdict {
    Pass(String),
    Fail(String),
    Skip(String),
}

#[derive(Serialize)]
struct Check {
    name: &'static str,
    /// The controller of the path that was checked, or `None` for a check of all paths together.
    controller: Option<String>,
    #[serde(flatten)]
    verdict: Verdict,
}

/// The hardware at the two ends of a path: this host's RDMA adapter, and the target's model.
#[derive(Serialize)]
struct Ends {
    controller: String,
    engine: Option<String>,
    rdma_device: Option<String>,
    driver: Option<String>,
    adapter: Option<String>,
    firmware: Option<String>,
    target_model: Option<String>,
    target_firmware: Option<String>,
}

impl Ends {
    fn new(NvmePath { controller, .. }: &NvmePath) -> Self {
        let device = controller.rdma_device.as_ref();
        let file = |name: &str| Some(Path::new(rdma::CLASS).join(device?).join(name));
        let text = |name| read(file(name)?).filter(|value: &String| !value.is_empty());
        let pci_id = text("device/vendor").zip(text("device/device"));
        let pci_id = pci_id.map(|(vendor, device)| format!("{vendor}:{device}"));
        let names = [text("hca_type"), text("board_id"), pci_id];
        let adapter = join(names.iter().flatten(), " ");
        Self {
            controller: controller.name.clone(),
            engine: controller.pi.as_ref().map(|pi| pi.engine.clone()),
            rdma_device: device.cloned(),
            driver: file("device/driver").and_then(link_name),
            adapter: (!adapter.is_empty()).then_some(adapter),
            firmware: text("fw_ver"),
            target_model: read(controller.dir().join("model")),
            target_firmware: read(controller.dir().join("firmware_rev")),
        }
    }
}

#[derive(Default, Serialize)]
pub struct Report {
    version: &'static str,
    kernel: String,
    machine: String,
    page_bytes: Option<i64>,
    disk: String,
    paths: Vec<Ends>,
    checks: Vec<Check>,
    passed: usize,
    pub failed: usize,
    skipped: usize,
}

impl Report {
    pub fn new(scratch: &Scratch) -> Result<Self> {
        let system = nix::sys::utsname::uname()?;
        Ok(Self {
            version: env!("CARGO_PKG_VERSION"),
            kernel: system.release().to_string_lossy().into_owned(),
            machine: system.machine().to_string_lossy().into_owned(),
            page_bytes: nix::unistd::sysconf(nix::unistd::SysconfVar::PAGE_SIZE)?,
            disk: scratch.name.clone(),
            paths: scratch.paths.iter().map(Ends::new).collect(),
            ..Self::default()
        })
    }

    pub fn add(&mut self, name: &'static str, path: Option<&NvmePath>, verdict: Verdict) {
        *match verdict {
            Verdict::Pass(_) => &mut self.passed,
            Verdict::Fail(_) => &mut self.failed,
            Verdict::Skip(_) => &mut self.skipped,
        } += 1;
        self.checks.push(Check {
            name,
            controller: path.map(|path| path.name().to_owned()),
            verdict,
        });
    }

    pub fn text(&self) -> String {
        let mut paths =
            Table::new("PATH ENGINE DEVICE DRIVER ADAPTER FIRMWARE TARGET TARGET_FIRMWARE");
        for ends in &self.paths {
            let cell = |value: &Option<String>| or_dash(value.as_ref());
            paths.row(&[
                &ends.controller,
                &cell(&ends.engine),
                &cell(&ends.rdma_device),
                &cell(&ends.driver),
                &cell(&ends.adapter),
                &cell(&ends.firmware),
                &cell(&ends.target_model),
                &cell(&ends.target_firmware),
            ]);
        }
        let mut checks = Table::new("CHECK PATH RESULT DETAIL");
        for check in &self.checks {
            let (result, detail) = match &check.verdict {
                Verdict::Pass(detail) => ("pass", detail),
                Verdict::Fail(detail) => ("FAIL", detail),
                Verdict::Skip(detail) => ("skip", detail),
            };
            let path = check.controller.as_deref().unwrap_or("all");
            checks.row(&[&check.name, &path, &result, detail]);
        }
        let (version, disk, machine) = (self.version, &self.disk, &self.machine);
        let (kernel, page) = (printable(&self.kernel), or_dash(self.page_bytes));
        let (passed, failed, skipped) = (self.passed, self.failed, self.skipped);
        format!(
            "nvme-rdma-pi {version}: selftest of {disk}\n\
             Linux {kernel} on {machine}, with pages of {page} bytes\n\n\
             {paths}\n{checks}\n{passed} passed, {failed} failed, {skipped} skipped\n"
        )
    }
}
