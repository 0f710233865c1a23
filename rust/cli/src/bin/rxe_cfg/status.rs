// SPDX-License-Identifier: GPL-2.0

//! The commands that list things.

use crate::{interface, link, store};
use anyhow::{ensure, Result};
use tools::output;

/// The most bytes of headers that Soft-RoCE puts in a packet.
const HEADERS: u32 = 80;

/// The RDMA MTU over an interface with that MTU, and its number in the verbs.
fn rdma_mtu(mtu: u32) -> String {
    let fits = |number: &u32| (128 << number) + HEADERS <= mtu;
    let number = (1..=5).rev().find(fits).unwrap_or(1);
    format!("{}  ({number})", 128 << number)
}

fn speed(megabits: u32) -> String {
    match megabits {
        1000.. => format!("{}GigE", f64::from(megabits) / 1000.0),
        _ => format!("{megabits}Mb/s"),
    }
}

pub fn show(only: Option<&str>, only_up: bool) -> Result<()> {
    if !link::is_loaded() {
        output::print(format!("{} module not loaded\n", link::MODULE))?;
    }
    let links = link::all();
    let mut rows = Vec::new();
    let mut found = false;
    for interface in interface::all()? {
        let link = links.iter().find(|link| link.interface == interface.name);
        let device = link.map(|link| link.device.as_str());
        let wanted = match only {
            Some(name) => device == Some(name) || interface.name == name,
            None => device.is_some() || interface.is_ethernet(),
        };
        found |= wanted;
        if wanted && (interface.has_carrier() || !only_up) {
            rows.push([
                interface.name.clone(),
                if interface.has_carrier() { "yes" } else { "no" }.into(),
                interface.driver().unwrap_or_default(),
                interface.speed().map(speed).unwrap_or_default(),
                interface.mtu.to_string(),
                interface.ipv4_address().unwrap_or_default().into(),
                device.unwrap_or_default().into(),
                device.map(|_| rdma_mtu(interface.mtu)).unwrap_or_default(),
            ]);
        }
    }
    if let Some(name) = only {
        ensure!(found, "there is no Soft-RoCE device {name:?}");
    }
    output::print_table("Name Link Driver Speed NMTU IPv4_addr RDEV RMTU", rows)
}

pub fn show_saved() -> Result<()> {
    store::load()?.entries().iter().try_for_each(|entry| {
        let field = if entry.no_pi { " no-pi" } else { "" };
        output::print(format!("{}{field}\n", entry.name))
    })
}
