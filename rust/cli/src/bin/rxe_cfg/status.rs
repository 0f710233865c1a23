// SPDX-License-Identifier: GPL-2.0

//! The commands that only list: `status` and `persistent`.

use crate::interface::{self, Interface};
use crate::link::{self, Link};
use crate::store::Store;
use anyhow::{bail, Context, Result};
use std::io::{Seek, Write};
use tools::output::{self, Table};
use tools::system::program;

/// The most bytes of headers that Soft-RoCE puts in a packet.
const HEADERS: u32 = 80;

/// The RDMA MTU over an interface whose MTU is `mtu`, followed by its value in `enum ibv_mtu`.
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

/// The names of the devices that `pattern` matches, one to a line. The classic tool took a regular
/// expression of Perl's, so `grep -P` does the matching.
fn search(pattern: &str, links: &[Link]) -> Result<String> {
    let mut input = tempfile::tempfile()?;
    for link in links {
        writeln!(input, "{}", link.device)?;
    }
    input.rewind()?;
    let args = ["-P", "--", pattern];
    let output = program("grep").args(args).stdin(input).output();
    let output = output.context("cannot run grep")?;
    // `grep` exits with status 1 if nothing matches.
    if !matches!(output.status.code(), Some(0 | 1)) {
        let why = String::from_utf8_lossy(output.stderr.trim_ascii());
        bail!("{pattern:?} is neither a name nor a pattern: {why}");
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

/// The interfaces that `name` stands for, as the name of an interface or of its device. If there
/// are none, `name` is taken as a pattern for the names of devices.
fn pick<'a>(name: &str, interfaces: &'a [Interface], links: &'a [Link]) -> Result<Vec<&'a String>> {
    let by_device = links.iter().filter(|link| link.is_device(name));
    let mut named = Vec::from_iter(by_device.map(|link| &link.interface));
    named.extend(interface::find(interfaces, name).map(|one| &one.name));
    if !named.is_empty() {
        return Ok(named);
    }
    let found = search(name, links)?;
    // Scripts pass "rxe" to list every device, and having none is no failure.
    if found.is_empty() && name != "rxe" {
        bail!("there is no Soft-RoCE device {name:?}");
    }
    let is_found = |link: &&Link| found.lines().any(|device| device == link.device);
    let matched = links.iter().filter(is_found);
    Ok(matched.map(|link| &link.interface).collect())
}

pub fn show(only: Option<&str>, only_up: bool) -> Result<()> {
    if !link::is_loaded() {
        output::print(format!("{} module not loaded\n", link::MODULE))?;
    }
    let (links, all) = (link::all()?, interface::all()?);
    let picked = only.map(|name| pick(name, &all, &links)).transpose()?;
    let mut table = Table::new("Name Link Driver Speed NMTU IPv4_addr RDEV RMTU");
    for interface @ Interface { name, mtu, .. } in &all {
        let link = links.iter().find(|link| link.interface == *name);
        let wanted = match &picked {
            Some(names) => names.contains(&name),
            None => link.is_some() || interface.is_ethernet(),
        };
        if wanted && (interface.has_carrier() || !only_up) {
            let up = if interface.has_carrier() { "yes" } else { "no" };
            let driver = interface.driver().unwrap_or_default();
            let speed = interface.speed().map(speed).unwrap_or_default();
            let ip = interface.ipv4_address().unwrap_or_default();
            let device = link.map_or("", |link| &link.device);
            let rmtu = link.map(|_| rdma_mtu(*mtu)).unwrap_or_default();
            table.row(&[name, &up, &driver, &speed, mtu, &ip, &device, &rmtu]);
        }
    }
    output::print(table.to_string())
}

pub fn show_saved() -> Result<()> {
    Store::load()?.entries().iter().try_for_each(|entry| {
        let field = if entry.no_pi { " no-pi" } else { "" };
        output::print(format!("{}{field}\n", entry.name))
    })
}
