// SPDX-License-Identifier: GPL-2.0

//! This machine's NVMe/RDMA target, from configfs. The fields are those of `status --json`.

use crate::backing::{self, Backing};
use crate::damage::{Errors, TargetError};
use crate::export::Coverage;
use crate::side::{Driver, TARGET};
use nix::ifaddrs::getifaddrs;
use pi_engine::vendor::Reach;
use pi_settings::{PI_ENGINE, PROTECT_PLAIN, WIRE_FORMAT};
use serde::Serialize;
use std::{
    collections::BTreeSet,
    net::{IpAddr, SocketAddr},
    path::Path,
};
use tools::system::{self, field, link_name, read};
use tools::{glob::Glob, output::or_dash, rdma};

const CONFIG: &str = "/sys/kernel/config/nvmet";
/// The folder of our module's own files.
pub const PI_DIR: &str = "/sys/devices/faux/nvmet_rdma_pi/pi";

#[derive(Serialize)]
pub struct Target {
    pub driver: Driver,
    pub pi_engine: Option<String>,
    pub mrs: Option<u64>,
    /// Only our driver has these files.
    pub pi: Option<Pi>,
    pub ports: Vec<Port>,
    /// Only the subsystems that an RDMA port offers are listed.
    pub subsystems: Vec<Subsystem>,
}

#[derive(Serialize)]
pub struct Pi {
    #[serde(flatten)]
    pub errors: Errors,
    pub last_error: Option<TargetError>,
}

#[derive(Serialize)]
pub struct Port {
    pub id: String,
    pub address: String,
    #[serde(skip)]
    ip: Option<IpAddr>,
    #[serde(skip)]
    service: Option<u16>,
    pub pi_enable: bool,
    pub subsystems: Vec<String>,
}

#[derive(Serialize)]
pub struct Subsystem {
    pub nqn: String,
    pub pi_enable: bool,
    pub passthru: bool,
    /// These two are what its hosts get, which for a time may not be what the parameters say.
    pub wire_format: Option<String>,
    pub protect_plain: Option<bool>,
    /// Those that have no PI because their adapter has no engine.
    pub unprotected_controllers: u64,
    /// Only the namespaces that are enabled are listed.
    pub namespaces: Vec<Namespace>,
}

#[derive(Serialize)]
pub struct Namespace {
    pub nsid: u32,
    pub device: String,
    pub integrity_profile: Option<String>,
    pub buffered_io: bool,
    /// The best that any port gives.
    pub coverage: Coverage,
    pub reach: Option<&'static str>,
    #[serde(skip)]
    pub backing: Backing,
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
        let nqns = BTreeSet::from_iter(ports.iter().flat_map(|port| port.subsystems.clone()));
        let driver = TARGET.loaded();
        let mut this = (driver != Driver::NotLoaded || !ports.is_empty()).then(|| Self {
            driver,
            pi_engine: TARGET.in_force(PI_ENGINE.name),
            mrs: None,
            pi: Pi::read().filter(|_| driver == Driver::Ours),
            ports,
            subsystems: Vec::new(),
        })?;
        for mut subsystem in nqns.into_iter().map(Subsystem::read) {
            for mut namespace in std::mem::take(&mut subsystem.namespaces) {
                let ports = this.ports_of(&subsystem);
                let each = ports.map(|port| this.coverage(port, &subsystem, &namespace));
                namespace.coverage = each.max().unwrap_or_default();
                namespace.reach = namespace.reach().map(Reach::name);
                subsystem.namespaces.push(namespace);
            }
            this.subsystems.push(subsystem);
        }
        Some(this)
    }

    /// Counts the MRs, which takes a while when there are very many.
    pub fn with_mrs(mut self) -> Self {
        self.mrs = rdma::count_mrs(TARGET.driver).ok();
        self
    }

    /// Keeps only the subsystems whose NQN matches, and the ports that offer them.
    pub fn select(&mut self, glob: &Glob) {
        self.subsystems.retain(|it| glob.matches(&it.nqn));
        self.ports.retain_mut(|port| {
            port.subsystems.retain(|nqn| glob.matches(nqn));
            !port.subsystems.is_empty()
        });
    }

    pub fn ports_of<'a>(&'a self, subsystem: &'a Subsystem) -> impl Iterator<Item = &'a Port> {
        let ports = self.ports.iter();
        ports.filter(|port| port.subsystems.contains(&subsystem.nqn))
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

impl Pi {
    fn read() -> Option<Self> {
        let dir = Path::new(PI_DIR);
        let errors = Errors::read(dir)?;
        let last_error = TargetError::parse(&read::<String>(dir.join("last_error"))?);
        Some(Self { errors, last_error })
    }

    /// Says in words what has failed, if anything has.
    pub fn describe(&self) -> Option<String> {
        let last = self.last_error.as_ref()?.describe();
        Some(format!("{}; the last was {last}", self.errors.describe()))
    }
}

impl Port {
    fn read(id: String) -> Option<Self> {
        let dir = Path::new(CONFIG).join("ports").join(&id);
        read::<String>(dir.join("addr_trtype")).filter(|transport| transport == "rdma")?;
        let ip: String = read(dir.join("addr_traddr"))?;
        let service: String = read(dir.join("addr_trsvcid"))?;
        // A link may have any name, so the NQN is that of its target.
        let links = system::list(dir.join("subsystems")).into_iter();
        let nqns = links.filter_map(|link| link_name(dir.join("subsystems").join(link)));
        Some(Self {
            id,
            // A link-local address ends in %INTERFACE.
            ip: ip.split('%').next()?.parse().ok(),
            service: service.parse().ok(),
            address: match ip.contains(':') {
                true => format!("[{ip}]:{service}"),
                false => format!("{ip}:{service}"),
            },
            pi_enable: is_on(dir.join("param_pi_enable")),
            subsystems: nqns.collect(),
        })
    }

    /// Whether `local` is this port's end of a connection, or its listener.
    pub fn has_end(&self, local: SocketAddr) -> bool {
        self.service == Some(local.port())
            && self
                .ip
                .is_some_and(|ip| ip.is_unspecified() || ip == local.ip())
    }

    /// Whether it is to listen on an address that no interface has.
    pub fn lacks_address(&self) -> bool {
        let (Some(ip), Ok(all)) = (self.ip, getifaddrs()) else {
            return false;
        };
        let is_local = all.filter_map(|it| it.address).any(|it| {
            it.as_sockaddr_in().is_some_and(|it| it.ip() == ip)
                || it.as_sockaddr_in6().is_some_and(|it| it.ip() == ip)
        });
        !ip.is_unspecified() && !is_local
    }
}

/// An NQN as our module's files have it.
pub fn escaped(nqn: &str) -> String {
    let escape = |byte: u8| match byte.is_ascii_graphic() && byte != b'\\' {
        true => char::from(byte).to_string(),
        false => format!("\\x{byte:02x}"),
    };
    nqn.bytes().map(escape).collect()
}

/// The line of a subsystem whose hosts do not get what the parameters now say.
fn exception(nqn: &str) -> Option<String> {
    let word = escaped(nqn);
    let is_it = |line: &&str| field(line, "subsystem").as_ref() == Some(&word);
    let lines: String = read(Path::new(PI_DIR).join("exceptions"))?;
    lines.lines().find(is_it).map(str::to_owned)
}

impl Subsystem {
    fn read(nqn: String) -> Self {
        let dir = Path::new(CONFIG).join("subsystems").join(&nqn);
        let passthru = is_on(dir.join("passthru/enable"));
        let namespace = |id: String| Namespace::read(&dir.join("namespaces").join(&id), &id);
        let ids = system::list(dir.join("namespaces"));
        let exception = exception(&nqn).unwrap_or_default();
        let term = |name| field::<String>(&exception, name).or_else(|| TARGET.in_force(name));
        Self {
            nqn,
            pi_enable: is_on(dir.join("attr_pi_enable")),
            passthru,
            wire_format: term(WIRE_FORMAT.name),
            protect_plain: term(PROTECT_PLAIN.name).map(|value| value == "Y"),
            unprotected_controllers: field(&exception, "unprotected").unwrap_or(0),
            namespaces: match passthru {
                true => Namespace::of_controller(&dir.join("passthru")).unwrap_or_default(),
                false => ids.into_iter().filter_map(namespace).collect(),
            },
        }
    }
}

impl Namespace {
    fn new(nsid: u32, device: String, backing: Backing, buffered_io: bool) -> Self {
        Self {
            nsid,
            device,
            integrity_profile: backing.profile.clone(),
            buffered_io,
            coverage: Coverage::None,
            reach: None,
            backing,
        }
    }

    fn read(dir: &Path, id: &str) -> Option<Self> {
        is_on(dir.join("enable")).then_some(())?;
        let device: String = read(dir.join("device_path"))?;
        let backing = backing::folder(&device).map(|dir| Backing::read(&dir));
        let buffered_io = is_on(dir.join("buffered_io"));
        let (nsid, backing) = (id.parse().ok()?, backing.unwrap_or_default());
        Some(Self::new(nsid, device, backing, buffered_io))
    }

    /// Those of the controller that a `passthru` folder names.
    fn of_controller(dir: &Path) -> Option<Vec<Self>> {
        let device: String = read(dir.join("device_path"))?;
        let controller = backing::folder(&device)?;
        let namespace = |name: String| {
            let dir = controller.join(name);
            let nsid = read(dir.join("nsid"))?;
            Some(Self::new(nsid, device.clone(), Backing::read(&dir), false))
        };
        let mut all = Vec::from_iter(system::list(&controller).into_iter().filter_map(namespace));
        all.sort_by_key(|namespace| namespace.nsid);
        Some(all)
    }
}
