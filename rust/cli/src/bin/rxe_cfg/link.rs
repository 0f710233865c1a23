// SPDX-License-Identifier: GPL-2.0

//! The Soft-RoCE driver and its devices.

use anyhow::{Context, Result};
use nix::sys::signal::{SigSet, SigmaskHow};
use std::fs;
use tools::{
    netlink,
    system::{self, program, run},
};

pub const MODULE: &str = "rdma_rxe";
const CLASS: &str = "/sys/class/infiniband";

/// A Soft-RoCE device and the interface under it.
pub struct Link {
    pub device: String,
    pub interface: String,
}

/// Of all RDMA devices, only Soft-RoCE's have the file `parent`.
pub fn all() -> Vec<Link> {
    let link = |device: String| {
        let interface = system::read(format!("{CLASS}/{device}/parent"))?;
        Some(Link { device, interface })
    };
    system::list(CLASS).into_iter().filter_map(link).collect()
}

pub fn is_loaded() -> bool {
    system::module_dir(MODULE).exists() || !all().is_empty()
}

pub fn load_modules() -> Result<()> {
    run(program("modprobe").arg(MODULE))?;
    // Programs need these, but a kernel that lacks them still serves its own consumers.
    if let Err(error) = run(program("modprobe").args(["-a", "ib_uverbs", "rdma_ucm"])) {
        eprintln!("rxe_cfg: {error:#}");
    }
    Ok(())
}

pub fn unload_modules() -> Result<()> {
    // A driver that is built in has no such file.
    if system::module_dir(MODULE).join("initstate").exists() {
        run(program("modprobe").args(["-r", MODULE]))?;
    }
    Ok(())
}

/// Makes the first `rxeN` that is free, and returns its name.
pub fn add(interface: &str, no_pi: bool) -> Result<String> {
    let taken = system::list(CLASS);
    let mut names = (0..=taken.len()).map(|n| format!("rxe{n}"));
    let name = names.find(|name| !taken.contains(name)).unwrap_or_default();
    let add = || Ok(netlink::add_link(&name, "rxe", interface)?);
    if no_pi { without_handover(add) } else { add() }
        .with_context(|| format!("cannot add {name} on {interface}"))?;
    Ok(name)
}

/// Runs `action` while new links get no integrity handover.
fn without_handover(action: impl FnOnce() -> Result<()>) -> Result<()> {
    let file = system::parameter("rxe_pi", "handover");
    // The stock driver has no such parameter, and no handover.
    let Some(before) = system::read::<String>(&file) else {
        return action();
    };
    let set = |value: &str| {
        fs::write(&file, value).with_context(|| format!("cannot write {}", file.display()))
    };
    // A signal must not leave the parameter changed.
    let signals = SigSet::all().thread_swap_mask(SigmaskHow::SIG_BLOCK)?;
    let result = set("N").and_then(|()| action()).and(set(&before));
    signals.thread_set_mask()?;
    result
}

impl Link {
    pub fn delete(&self) -> Result<()> {
        let delete = || {
            let devices = netlink::devices()?;
            let mut named = devices.iter().filter(|device| device.name == self.device);
            named.try_for_each(netlink::Device::delete)
        };
        delete().with_context(|| format!("cannot remove {}", self.device))
    }
}
