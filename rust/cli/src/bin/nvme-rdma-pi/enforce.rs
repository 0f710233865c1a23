// SPDX-License-Identifier: GPL-2.0

//! `enforce`: keeps the rules `require` and `strict` from failing open when the stock driver is
//! loaded.
//!
//! The stock driver knows nothing of `pi_rules`. So udev runs `enforce` for each of its
//! controllers, and `enforce` disconnects a controller that breaks a rule saved in `modprobe.d`.

use crate::{doctor::RuleList, host::Controller, util::eventually};
use anyhow::{Context, Result};
use pi_rules::Mode;
use std::{fs, io::ErrorKind, time::Duration};
use tools::output::printable;

/// How long a controller may take to connect. If it takes longer, its next uevent runs `enforce`
/// again.
const CONNECT: Duration = Duration::from_secs(120);
/// How long a controller that is live may take to show a namespace.
const SCAN: Duration = Duration::from_secs(5);
const POLL: Duration = Duration::from_millis(1);

#[derive(clap::Args)]
pub struct Args {
    /// Its name, such as nvme1
    controller: String,
}

/// Whether the controller `name` has offload, which is all that `require` asks. The stock driver
/// shows that only in the namespaces' queue limits, so this waits for the connect and the scan.
fn has_offload(name: &str) -> bool {
    let read = || Controller::read(name);
    eventually(CONNECT, POLL, || {
        read().is_none_or(|controller| controller.state == "live")
    });
    let is_scanned = || read().is_none_or(|controller| !controller.namespaces.is_empty());
    eventually(SCAN, POLL, is_scanned);
    read().is_some_and(|controller| {
        controller
            .namespaces
            .iter()
            .any(|namespace| namespace.has_offload)
    })
}

pub fn run(args: &Args) -> Result<()> {
    let name = &args.controller;
    // A discovery controller has no I/O queues, and no rule refuses it.
    let is_stock = |controller: &Controller| {
        controller.transport == "rdma" && !controller.pi_dir().exists() && controller.io_queues > 0
    };
    let Some(controller) = Controller::read(name).filter(is_stock) else {
        return Ok(());
    };
    let rules = RuleList::saved()?;
    let rule = rules.find(&controller.subsystem);
    let Some(rule) = rule.filter(|rule| {
        rule.mode == Mode::Strict || rule.mode == Mode::Require && !has_offload(name)
    }) else {
        return Ok(());
    };

    // `delete_controller` gives `EBUSY` until the controller's first connect has ended.
    let (file, mut deleted) = (controller.dir().join("delete_controller"), Ok(()));
    eventually(CONNECT, POLL, || {
        deleted = fs::write(&file, "1");
        !matches!(&deleted, Err(error) if error.kind() == ErrorKind::ResourceBusy)
    });
    if deleted.is_err() && !file.exists() {
        return Ok(());
    }
    deleted.with_context(|| format!("cannot disconnect {name}"))?;
    let line = format!(
        "<3>nvme-rdma-pi: {name}: disconnected from {}, because {rule} is saved and the stock \
         nvme-rdma cannot keep it; install our modules for this kernel, or remove the rule\n",
        printable(&controller.subsystem)
    );
    fs::write("/dev/kmsg", line).context("cannot write to the kernel's log")
}
