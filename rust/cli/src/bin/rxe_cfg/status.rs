// SPDX-License-Identifier: GPL-2.0

//! The commands that list things.

use crate::{
    interface::{self, Interface},
    link::{self, Link},
    store::Store,
};
use anyhow::{ensure, Context, Result};
use std::io::{Seek, Write};
use tools::{output, system::program};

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

/// The names that a regular expression of Perl's matches, as in the classic tool.
fn search(pattern: &str, names: &[&str]) -> Result<Vec<String>> {
    let mut input = tempfile::tempfile()?;
    names
        .iter()
        .try_for_each(|name| writeln!(input, "{name}"))?;
    input.rewind()?;
    let output = program("grep")
        .args(["-P", "--", pattern])
        .stdin(input)
        .output();
    let output = output.context("cannot run grep")?;
    // The status is 1 if nothing matches.
    ensure!(
        matches!(output.status.code(), Some(0 | 1)),
        "{pattern:?} is neither a name nor a pattern: {}",
        String::from_utf8_lossy(&output.stderr).trim()
    );
    let found = String::from_utf8_lossy(&output.stdout);
    Ok(found.lines().map(str::to_owned).collect())
}

/// The interfaces that a name picks, or else those whose devices it matches as a pattern.
fn pick<'a>(name: &str, interfaces: &'a [Interface], links: &'a [Link]) -> Result<Vec<&'a String>> {
    let by_interface = interface::find(interfaces, name).ok().map(|one| &one.name);
    let by_device = links.iter().filter(|link| link.is_device(name));
    let named: Vec<_> = by_device
        .map(|link| &link.interface)
        .chain(by_interface)
        .collect();
    if !named.is_empty() {
        return Ok(named);
    }
    let devices: Vec<_> = links.iter().map(|link| link.device.as_str()).collect();
    let found = search(name, &devices)?;
    // Scripts pass "rxe" to list every device, and having none is no failure.
    ensure!(
        !found.is_empty() || name == "rxe",
        "there is no Soft-RoCE device {name:?}"
    );
    let matched = links.iter().filter(|link| found.contains(&link.device));
    Ok(matched.map(|link| &link.interface).collect())
}

pub fn show(only: Option<&str>, only_up: bool) -> Result<()> {
    if !link::is_loaded() {
        output::print(format!("{} module not loaded\n", link::MODULE))?;
    }
    let (links, interfaces) = (link::all()?, interface::all()?);
    let picked = only
        .map(|name| pick(name, &interfaces, &links))
        .transpose()?;
    let mut rows = Vec::new();
    for interface in &interfaces {
        let link = links.iter().find(|link| link.interface == interface.name);
        let device = link.map(|link| link.device.as_str());
        let wanted = match &picked {
            Some(names) => names.contains(&&interface.name),
            None => device.is_some() || interface.is_ethernet(),
        };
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
    output::print_table("Name Link Driver Speed NMTU IPv4_addr RDEV RMTU", rows)
}

pub fn show_saved() -> Result<()> {
    Store::load()?.entries().iter().try_for_each(|entry| {
        let field = if entry.no_pi { " no-pi" } else { "" };
        output::print(format!("{}{field}\n", entry.name))
    })
}
