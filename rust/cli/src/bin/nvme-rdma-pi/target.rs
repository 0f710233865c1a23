// SPDX-License-Identifier: GPL-2.0

//! This machine's NVMe/RDMA target, from configfs. The fields are those of `status --json`.

use crate::side::{Driver, TARGET};
use nix::sys::stat::{major, minor};
use pi_settings::PI_ENGINE;
use serde::Serialize;
use std::{
    collections::BTreeSet,
    fs,
    os::unix::fs::{FileTypeExt, MetadataExt},
    path::Path,
};
use tools::{
    glob::Glob,
    output::or_dash,
    rdma,
    system::{self, read},
};

const CONFIG: &str = "/sys/kernel/config/nvmet";

#[derive(Serialize)]
pub struct Target {
    pub driver: Driver,
    pub pi_engine: Option<String>,
    pub mrs: Option<u64>,
    pub ports: Vec<Port>,
    /// Only the subsystems that an RDMA port offers are listed.
    pub subsystems: Vec<Subsystem>,
}

#[derive(Serialize)]
pub struct Port {
    pub id: String,
    pub address: String,
    pub pi_enable: bool,
    pub subsystems: Vec<String>,
}

#[derive(Serialize)]
pub struct Subsystem {
    pub nqn: String,
    pub pi_enable: bool,
    /// Only the namespaces that are enabled are listed.
    pub namespaces: Vec<Namespace>,
}

#[derive(Serialize)]
pub struct Namespace {
    pub nsid: u32,
    pub device: String,
    pub integrity_profile: Option<String>,
    pub buffered_io: bool,
}

/// Reads a switch. A kernel without block integrity has no PI switches, which is the same as off.
fn is_on(file: impl AsRef<Path>) -> bool {
    read(file) == Some(1)
}

impl Target {
    /// Returns nothing if nvmet-rdma is not loaded and no port is set to use it.
    pub fn read() -> Option<Self> {
        let ids = system::list(Path::new(CONFIG).join("ports"));
        let ports: Vec<_> = ids.into_iter().filter_map(Port::read).collect();
        let nqns: BTreeSet<_> = ports
            .iter()
            .flat_map(|port| port.subsystems.clone())
            .collect();
        let driver = TARGET.loaded();
        (driver != Driver::NotLoaded || !ports.is_empty()).then(|| Self {
            driver,
            pi_engine: TARGET.in_force(PI_ENGINE.name),
            mrs: None,
            ports,
            subsystems: nqns.into_iter().map(Subsystem::read).collect(),
        })
    }

    /// Counts the MRs, which takes a while when there are very many.
    pub fn with_mrs(mut self) -> Self {
        self.mrs = rdma::count_mrs(TARGET.driver).ok();
        self
    }

    /// Keeps only the subsystems whose NQN matches, and the ports that offer them.
    pub fn select(&mut self, glob: &Glob) {
        self.subsystems
            .retain(|subsystem| glob.matches(&subsystem.nqn));
        self.ports.retain_mut(|port| {
            port.subsystems.retain(|nqn| glob.matches(nqn));
            !port.subsystems.is_empty()
        });
    }

    pub fn ports_of<'a>(&'a self, subsystem: &'a Subsystem) -> impl Iterator<Item = &'a Port> {
        self.ports
            .iter()
            .filter(|port| port.subsystems.contains(&subsystem.nqn))
    }

    /// Every subsystem, once for each port that offers it.
    pub fn exports(&self) -> impl Iterator<Item = (&Port, &Subsystem)> {
        let subsystems = self.subsystems.iter();
        subsystems.flat_map(|subsystem| self.ports_of(subsystem).map(move |port| (port, subsystem)))
    }

    /// Says in words which driver is loaded, and what it holds.
    pub fn describe(&self) -> String {
        let (engine, mrs) = (or_dash(self.pi_engine.as_ref()), or_dash(self.mrs));
        match self.driver {
            Driver::Ours => format!("our nvmet-rdma, with pi_engine={engine}, holds {mrs} MRs"),
            Driver::Other => format!("the stock or a vendor's nvmet-rdma holds {mrs} MRs"),
            Driver::NotLoaded => "nvmet-rdma is not loaded".to_owned(),
        }
    }
}

impl Port {
    fn read(id: String) -> Option<Self> {
        let dir = Path::new(CONFIG).join("ports").join(&id);
        read::<String>(dir.join("addr_trtype")).filter(|transport| transport == "rdma")?;
        let ip: String = read(dir.join("addr_traddr"))?;
        let service: String = read(dir.join("addr_trsvcid"))?;
        Some(Self {
            id,
            address: match ip.contains(':') {
                true => format!("[{ip}]:{service}"),
                false => format!("{ip}:{service}"),
            },
            pi_enable: is_on(dir.join("param_pi_enable")),
            subsystems: subsystems_of(&dir),
        })
    }
}

/// The NQNs that a port offers. A link may have any name, so the NQN is that of its target.
fn subsystems_of(port: &Path) -> Vec<String> {
    let dir = port.join("subsystems");
    let nqn = |link: String| {
        let subsystem = fs::read_link(dir.join(link)).ok()?;
        Some(subsystem.file_name()?.to_str()?.to_owned())
    };
    system::list(&dir).into_iter().filter_map(nqn).collect()
}

impl Subsystem {
    fn read(nqn: String) -> Self {
        let dir = Path::new(CONFIG).join("subsystems").join(&nqn);
        let namespace = |id: String| Namespace::read(&dir.join("namespaces").join(&id), &id);
        let ids = system::list(dir.join("namespaces"));
        Self {
            nqn,
            pi_enable: is_on(dir.join("attr_pi_enable")),
            namespaces: ids.into_iter().filter_map(namespace).collect(),
        }
    }

    /// The namespaces whose backing device has PI that hosts do not get through this port.
    pub fn unprotected_on(&self, port: &Port) -> impl Iterator<Item = &Namespace> {
        let has_pi = self.pi_enable && port.pi_enable;
        let namespaces = self.namespaces.iter().filter(|one| one.can_have_pi());
        namespaces.filter(move |one| !has_pi || one.buffered_io)
    }
}

impl Namespace {
    fn read(dir: &Path, id: &str) -> Option<Self> {
        is_on(dir.join("enable")).then_some(())?;
        let device: String = read(dir.join("device_path"))?;
        Some(Self {
            nsid: id.parse().ok()?,
            integrity_profile: integrity_profile(&device),
            buffered_io: is_on(dir.join("buffered_io")),
            device,
        })
    }

    /// Whether the backing device has the kind of PI that nvmet can export: a 16-bit CRC.
    fn can_have_pi(&self) -> bool {
        let profile = self.integrity_profile.as_deref();
        profile.is_some_and(|name| name.starts_with("T10-DIF-") && name.ends_with("-CRC"))
    }
}

fn integrity_profile(device: &str) -> Option<String> {
    let file = fs::metadata(device).ok()?;
    let number = file.file_type().is_block_device().then(|| file.rdev())?;
    let dir = format!("/sys/dev/block/{}:{}", major(number), minor(number));
    // A partition has the profile of its disk, which is the folder above.
    let format = |path| read::<String>(format!("{dir}/{path}/integrity/format"));
    format(".")
        .or_else(|| format(".."))
        .filter(|format| format != "none")
}
