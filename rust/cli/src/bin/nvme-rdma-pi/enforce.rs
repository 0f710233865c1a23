// SPDX-License-Identifier: GPL-2.0

//! `enforce`: keeps `require` and `strict` from failing open when the stock driver is loaded.
//!
//! udev runs it for each controller of that driver, which knows nothing of the rules.

use crate::{doctor::Rules, host::Controller};
use anyhow::{Context, Result};
use pi_rules::Mode;
use std::{
    fs,
    io::ErrorKind,
    thread::sleep,
    time::{Duration, Instant},
};
use tools::output::printable;

/// How long a controller may take to connect. If it takes longer, its next uevent starts this anew.
const CONNECT: Duration = Duration::from_secs(120);
/// How long a controller that is live may take to show a namespace.
const SCAN: Duration = Duration::from_secs(5);
const POLL: Duration = Duration::from_millis(1);

#[derive(clap::Args)]
pub struct Args {
    /// Its name, such as nvme1
    controller: String,
}

/// Reads the controller again and again until `is_enough`, it has gone, or `limit` has passed.
fn watch(
    name: &str,
    limit: Duration,
    is_enough: impl Fn(&Controller) -> bool,
) -> Option<Controller> {
    let start = Instant::now();
    loop {
        let controller = Controller::read(name)?;
        if is_enough(&controller) || start.elapsed() > limit {
            return Some(controller);
        }
        sleep(POLL);
    }
}

/// Whether it has offload, which is all that `require` asks. Only its namespaces tell.
fn has_offload(name: &str) -> bool {
    watch(name, CONNECT, |it| it.state == "live");
    let scanned = watch(name, SCAN, |it| !it.namespaces.is_empty());
    scanned.is_some_and(|it| it.namespaces.iter().any(|namespace| namespace.has_offload))
}

pub fn run(args: &Args) -> Result<()> {
    let name = &args.controller;
    // A discovery controller has no I/O queues, and no rule refuses it.
    let is_stock =
        |it: &Controller| it.transport == "rdma" && !it.pi_dir().exists() && it.io_queues > 0;
    let Some(controller) = Controller::read(name).filter(is_stock) else {
        return Ok(());
    };
    let rules = Rules::saved()?;
    let rule = rules.find(&controller.subsystem);
    let Some(rule) =
        rule.filter(|it| it.mode == Mode::Strict || it.mode == Mode::Require && !has_offload(name))
    else {
        return Ok(());
    };

    // The kernel does not let a controller go until its first connect has ended.
    let start = Instant::now();
    let deleted = loop {
        match fs::write(controller.dir().join("delete_controller"), "1") {
            Err(error) if error.kind() == ErrorKind::ResourceBusy && start.elapsed() < CONNECT => {
                sleep(POLL)
            }
            Err(_) if !controller.dir().join("delete_controller").exists() => return Ok(()),
            result => break result,
        }
    };
    deleted.with_context(|| format!("cannot disconnect {name}"))?;
    let line = format!(
        "<3>nvme-rdma-pi: {name}: disconnected from {}, because {rule} is saved and the stock \
         nvme-rdma cannot keep it; install our modules for this kernel, or remove the rule\n",
        printable(&controller.subsystem)
    );
    fs::write("/dev/kmsg", line).context("cannot write to the kernel's log")
}
