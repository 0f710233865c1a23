// SPDX-License-Identifier: GPL-2.0

//! The Soft-RoCE driver and its devices.

use anyhow::{Context, Result};
use nix::sys::signal::{SigSet, SigmaskHow};
use std::{fs, path::Path};
use tools::rdma::{self, CLASS};
use tools::system::{self, program, run};

pub const MODULE: &str = "rdma_rxe";

/// A Soft-RoCE device and the interface under it.
pub struct Link {
    pub device: String,
    pub interface: String,
}

/// The Soft-RoCE devices of every network namespace.
pub fn devices() -> Vec<String> {
    let mut names = system::list(CLASS);
    // Of all RDMA devices, only Soft-RoCE's have the file `parent`.
    names.retain(|name| Path::new(CLASS).join(name).join("parent").exists());
    names
}

/// The devices whose interface is in this network namespace.
pub fn all() -> Result<Vec<Link>> {
    let devices = devices();
    let ports = rdma::ports()?.into_iter();
    let ports = ports.filter(|port| devices.contains(&port.device));
    let link =
        |rdma::Port { device, interface }| interface.map(|interface| Link { device, interface });
    Ok(ports.filter_map(link).collect())
}

pub fn is_loaded() -> bool {
    system::module_dir(MODULE).exists() || !devices().is_empty()
}

pub fn load_modules() -> Result<()> {
    run(program("modprobe").arg(MODULE))?;
    // Programs in user space need these two modules. A failure is only a warning, because consumers
    // in the kernel work without them.
    if let Err(error) = run(program("modprobe").args(["-a", "ib_uverbs", "rdma_ucm"])) {
        eprintln!("rxe_cfg: {error:#}");
    }
    Ok(())
}

pub fn unload_modules() -> Result<()> {
    if system::module_dir(MODULE).exists() && !system::is_built_in(MODULE) {
        run(program("modprobe").args(["-r", MODULE]))?;
    }
    Ok(())
}

/// Makes a device on `interface` with the first name `rxeN` that is free, and returns the name.
pub fn add(interface: &str, no_pi: bool) -> Result<String> {
    let taken = system::list(CLASS);
    let mut names = (0..=taken.len()).map(|n| format!("rxe{n}"));
    let name = names.find(|name| !taken.contains(name)).unwrap_or_default();
    let args = ["link", "add", &name, "type", "rxe", "netdev", interface];
    let add = || run(program("rdma").args(args)).map(drop);
    if no_pi { without_handover(add) } else { add() }
        .with_context(|| format!("cannot add {name} on {interface}"))?;
    Ok(name)
}

/// Runs `action` with the parameter `handover` of `rxe_pi` set to N, so that a link which `action`
/// makes gets no integrity handover.
fn without_handover(action: impl FnOnce() -> Result<()>) -> Result<()> {
    let file = system::parameter("rxe_pi", "handover");
    // The stock driver has no such parameter, and no handover.
    let Some(before) = system::read::<String>(&file) else {
        return action();
    };
    let set = |value| fs::write(&file, value).context(format!("cannot write {}", file.display()));
    // A signal must not leave the parameter changed.
    let signals = SigSet::all().thread_swap_mask(SigmaskHow::SIG_BLOCK)?;
    let result = set("N").and_then(|()| action()).and(set(&before));
    signals.thread_set_mask()?;
    result
}

impl Link {
    /// Whether `name` is the link's RDMA device, alone or with the port, as in `rxe0/1`.
    pub fn is_device(&self, name: &str) -> bool {
        name.strip_suffix("/1").unwrap_or(name) == self.device
    }

    pub fn delete(&self) -> Result<()> {
        let result = run(program("rdma").args(["link", "delete", &self.device]));
        result.with_context(|| format!("cannot remove {}", self.device))?;
        Ok(())
    }
}
