// SPDX-License-Identifier: GPL-2.0

//! The report. The fields are those of `--json`.
//!
//! It is meant to be pasted in public, so it has no address, NQN or serial number.

use super::scratch::{NvmePath, Scratch};
use anyhow::Result;
use serde::Serialize;
use std::{fmt::Write, fs, path::Path};
use tools::{
    output::{self, or_dash, printable},
    rdma,
    system::read,
};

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
    /// It is absent if the check is of all paths together.
    controller: Option<String>,
    #[serde(flatten)]
    verdict: Verdict,
}

/// What is at the two ends of a path.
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
        let dir = controller
            .rdma_device
            .as_ref()
            .map(|name| Path::new(rdma::CLASS).join(name));
        let text = |name: &str| read(dir.as_ref()?.join(name)).filter(|it: &String| !it.is_empty());
        let driver = dir
            .as_ref()
            .and_then(|dir| fs::read_link(dir.join("device/driver")).ok());
        let pci_id = text("device/vendor").zip(text("device/device"));
        let names = [
            text("hca_type"),
            text("board_id"),
            pci_id.map(|(vendor, device)| format!("{vendor}:{device}")),
        ];
        let names: Vec<_> = names.into_iter().flatten().collect();
        Self {
            controller: controller.name.clone(),
            engine: controller.pi.as_ref().map(|pi| pi.engine.clone()),
            rdma_device: controller.rdma_device.clone(),
            driver: driver.and_then(|it| Some(it.file_name()?.to_string_lossy().into_owned())),
            adapter: (!names.is_empty()).then(|| names.join(" ")),
            firmware: text("fw_ver"),
            target_model: read(controller.dir().join("model")),
            target_firmware: read(controller.dir().join("firmware_rev")),
        }
    }
}

#[derive(Serialize)]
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
            checks: Vec::new(),
            passed: 0,
            failed: 0,
            skipped: 0,
        })
    }

    pub fn add(&mut self, name: &'static str, controller: Option<&str>, verdict: Verdict) {
        *match verdict {
            Verdict::Pass(_) => &mut self.passed,
            Verdict::Fail(_) => &mut self.failed,
            Verdict::Skip(_) => &mut self.skipped,
        } += 1;
        let controller = controller.map(str::to_owned);
        self.checks.push(Check {
            name,
            controller,
            verdict,
        });
    }

    pub fn text(&self) -> Result<String> {
        let Self {
            version,
            kernel,
            machine,
            disk,
            passed,
            failed,
            skipped,
            ..
        } = self;
        let mut text = format!("nvme-rdma-pi {version}: selftest of {disk}\n");
        let page = or_dash(self.page_bytes);
        writeln!(
            text,
            "Linux {} on {machine}, with pages of {page} bytes\n",
            printable(kernel)
        )?;
        let paths = self.paths.iter().map(|it| {
            [
                &Some(it.controller.clone()),
                &it.engine,
                &it.rdma_device,
                &it.driver,
                &it.adapter,
                &it.firmware,
                &it.target_model,
                &it.target_firmware,
            ]
            .map(|cell| or_dash(cell.as_ref()))
        });
        let header = "PATH ENGINE DEVICE DRIVER ADAPTER FIRMWARE TARGET TARGET_FIRMWARE";
        writeln!(text, "{}", output::table(header, paths)?)?;
        let checks = self.checks.iter().map(|check| {
            let (result, detail) = match &check.verdict {
                Verdict::Pass(detail) => ("pass", detail),
                Verdict::Fail(detail) => ("FAIL", detail),
                Verdict::Skip(detail) => ("skip", detail),
            };
            let path = check.controller.as_deref().unwrap_or("all");
            [check.name, path, result, detail].map(str::to_owned)
        });
        writeln!(
            text,
            "{}",
            output::table("CHECK PATH RESULT DETAIL", checks)?
        )?;
        writeln!(text, "{passed} passed, {failed} failed, {skipped} skipped")?;
        Ok(text)
    }
}
