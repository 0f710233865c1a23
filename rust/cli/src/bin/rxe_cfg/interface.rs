// SPDX-License-Identifier: GPL-2.0

//! Network interfaces, as iproute2 reports them.

use anyhow::{Context, Result};
use serde::Deserialize;
use std::{fs, path::PathBuf};
use tools::system::{self, program, run};

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Interface {
    #[serde(rename = "ifname")]
    pub name: String,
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

pub fn find<'a>(interfaces: &'a [Interface], name: &str) -> Result<&'a Interface> {
    let found = interfaces.iter().find(|interface| interface.name == name);
    found.with_context(|| format!("there is no network interface {name:?}"))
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

    /// What kind of virtual interface it is.
    pub fn kind(&self) -> Option<&str> {
        self.linkinfo.info_kind.as_deref()
    }

    pub fn driver(&self) -> Option<String> {
        let link = fs::read_link(self.file("device/driver")).ok();
        let driver = link.as_ref().and_then(|link| link.file_name()?.to_str());
        driver.or(self.kind()).map(str::to_owned)
    }

    /// In Mbit/s.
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
