// SPDX-License-Identifier: GPL-2.0

//! RDMA devices and their resources, through iproute2's `rdma`.

use crate::system::{self, program, run};
use anyhow::{Context, Result};
use serde::{de::DeserializeOwned, Deserialize};
use std::net::SocketAddr;

/// The folder of sysfs that has one entry for each RDMA device.
pub const CLASS: &str = "/sys/class/infiniband";

/// Runs `rdma -j` with `args`, and parses the list that it prints.
fn show<T: DeserializeOwned>(args: &[&str]) -> Result<Vec<T>> {
    // Running `rdma` would load the RDMA core on a machine that does not use it.
    if system::list(CLASS).is_empty() {
        return Ok(Vec::new());
    }
    let json = run(program("rdma").arg("-j").args(args))?;
    serde_json::from_str(&json).context("cannot read what rdma reports")
}

/// A port of an RDMA device.
#[derive(Deserialize)]
pub struct Port {
    #[serde(rename = "ifname")]
    pub device: String,
    /// The port's network interface. The kernel names the interface only if it is in the caller's
    /// network namespace.
    #[serde(rename = "netdev")]
    pub interface: Option<String>,
}

/// The ports of every RDMA device.
pub fn ports() -> Result<Vec<Port>> {
    show(&["link", "show"])
}

/// A connection or a memory region.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
struct Resource {
    ifname: String,
    comm: String,
    /// The process that owns the resource. For a resource of the kernel's there is none, and `comm`
    /// names the module.
    pid: Option<u32>,
    state: String,
    src_addr: String,
    dst_addr: String,
}

/// The resources of one `kind`, such as `mr` or `cm_id`, that the kernel module `module` holds.
fn resources(kind: &str, module: &str) -> Result<Vec<Resource>> {
    let mut all: Vec<Resource> = show(&["resource", "show", kind])?;
    all.retain(|resource| resource.pid.is_none() && resource.comm == module);
    Ok(all)
}

/// The number of memory regions that a kernel module holds, on all devices.
pub fn count_mrs(module: &str) -> Result<u64> {
    Ok(resources("mr", module)?.len() as u64)
}

/// Reads an end of a connection. `rdma` puts no brackets around an IPv6 address.
fn address(text: &str) -> Option<SocketAddr> {
    let (ip, port) = text.rsplit_once(':')?;
    let ip = ip.trim_matches(['[', ']']).parse().ok()?;
    Some(SocketAddr::new(ip, port.parse().ok()?))
}

/// The addresses on which a kernel module listens.
pub fn listeners(module: &str) -> Result<Vec<SocketAddr>> {
    let ids = resources("cm_id", module)?
        .into_iter()
        .filter(|id| id.state == "LISTEN");
    Ok(ids.filter_map(|id| address(&id.src_addr)).collect())
}

/// Each connection of a kernel module: its local address, its remote one and its device.
pub fn connections(module: &str) -> Result<Vec<(SocketAddr, SocketAddr, String)>> {
    let ends = |id: Resource| Some((address(&id.src_addr)?, address(&id.dst_addr)?, id.ifname));
    let ids = resources("cm_id", module)?;
    Ok(ids.into_iter().filter_map(ends).collect())
}
