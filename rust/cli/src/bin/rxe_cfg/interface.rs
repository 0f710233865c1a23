// SPDX-License-Identifier: GPL-2.0

//! Network interfaces, as iproute2 reports them.

use anyhow::{Context, Result};
use serde::Deserialize;
use std::{fs, path::PathBuf};
use tools::system::{self, program, run};

/// One element of the list that `ip -json -details address show` prints.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Interface {
    #[serde(rename = "ifname")]
    pub name: String,
    pub altnames: Vec<String>,
    ifindex: u32,
    pub mtu: u32,
    link_type: String,
    flags: Vec<String>,
    linkinfo: LinkInfo,
    addr_info: Vec<Address>,
}

#[derive(Default, Deserialize)]
struct LinkInfo {
    info_kind: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Address {
    family: String,
    local: String,
}

pub fn all() -> Result<Vec<Interface>> {
    let json = run(program("ip").args(["-json", "-details", "address", "show"]))?;
    serde_json::from_str(&json).context("cannot read what ip reports")
}

/// Finds an interface by any name that `ip` takes or prints for it.
pub fn find<'a>(interfaces: &'a [Interface], name: &str) -> Result<&'a Interface> {
    let named = |name: &str| {
        let mut all = interfaces.iter();
        all.find(|one| one.name == name || one.altnames.iter().any(|other| other == name))
    };
    // `ip` prints `eth0:` and `eth0@if5:`, and an address may have the label `eth0:1`.
    let unlabelled = name.split(':').next().unwrap_or(name);
    let by_index = || {
        let index: u32 = unlabelled.strip_prefix("if")?.parse().ok()?;
        interfaces.iter().find(|one| one.ifindex == index)
    };
    named(name)
        .or_else(|| named(unlabelled))
        .or_else(|| named(unlabelled.rsplit_once('@')?.0))
        .or_else(by_index)
        .with_context(|| format!("there is no network interface {name:?}"))
}

/// Whether this process has left the network namespace in which the system started.
pub fn is_in_other_namespace() -> bool {
    let namespace = |process| fs::read_link(format!("/proc/{process}/ns/net")).ok();
    let both = namespace("self").zip(namespace("1"));
    both.is_some_and(|(own, first)| own != first)
}

impl Interface {
    fn file(&self, name: &str) -> PathBuf {
        ["/sys/class/net", &self.name, name].iter().collect()
    }

    pub fn is_ethernet(&self) -> bool {
        self.link_type == "ether"
    }

    pub fn has_carrier(&self) -> bool {
        self.flags.iter().any(|flag| flag == "LOWER_UP")
    }

    /// The kind of a virtual interface, such as `vlan`.
    pub fn kind(&self) -> Option<&str> {
        self.linkinfo.info_kind.as_deref()
    }

    pub fn driver(&self) -> Option<String> {
        system::link_name(self.file("device/driver")).or(self.linkinfo.info_kind.clone())
    }

    /// The link's speed in Mbit/s, if it is known.
    pub fn speed(&self) -> Option<u32> {
        system::read(self.file("speed")).filter(|&speed| speed != 0)
    }

    pub fn ipv4_address(&self) -> Option<&str> {
        let first = self.addr_info.iter().find(|info| info.family == "inet");
        first.map(|info| info.local.as_str())
    }

    pub fn bring_up(&self) -> Result<()> {
        run(program("ip").args(["link", "set", "dev", &self.name, "up"]))
            .map(drop)
            .with_context(|| format!("cannot bring {} up", self.name))
    }
}
