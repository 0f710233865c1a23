// SPDX-License-Identifier: GPL-2.0

//! This machine's NVMe/RDMA target, from configfs. The fields are those of `status --json`.

use crate::backing::{self, Backing};
use crate::damage::{Errors, TargetError};
use crate::export::{Coverage, Gap};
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

/// This machine as an NVMe/RDMA target.
#[derive(Serialize)]
pub struct Target {
    pub driver: Driver,
    pub pi_engine: Option<String>,
    /// The MRs that the driver holds. This is `None` until [`Target::with_mrs`] has counted them.
    pub mrs: Option<u64>,
    /// The files in [`PI_DIR`], which only our driver has.
    pub pi: Option<Pi>,
    pub ports: Vec<Port>,
    /// Only the subsystems that an RDMA port offers are listed.
    pub subsystems: Vec<Subsystem>,
}

/// What our module has recorded of failed PI checks.
#[derive(Serialize)]
pub struct Pi {
    #[serde(flatten)]
    pub errors: Errors,
    pub last_error: Option<TargetError>,
}

/// A port of nvmet whose transport is RDMA.
#[derive(Serialize)]
pub struct Port {
    pub id: String,
    pub address: String,
    #[serde(skip)]
    ip: Option<IpAddr>,
    /// The port number, from `addr_trsvcid`.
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
    /// `wire_format` and `protect_plain` are the values that the subsystem's hosts get. For a time
    /// those may differ from the module's parameters; see [`exception`].
    pub wire_format: Option<String>,
    pub protect_plain: Option<bool>,
    /// The number of controllers that have no PI because their adapter has no engine.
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
    /// The best coverage that any port gives the namespace.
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
    /// Reads the target from configfs. Returns `None` if `nvmet-rdma` is not loaded and no port has
    /// the transport `rdma`.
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
        self.subsystems
            .retain(|subsystem| glob.matches(&subsystem.nqn));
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

    /// Says in words which driver is loaded, and how many MRs it holds.
    pub fn describe(&self) -> String {
        let (engine, mrs) = (or_dash(self.pi_engine.as_ref()), or_dash(self.mrs));
        match self.driver {
            Driver::Ours => format!("our nvmet-rdma, with pi_engine={engine}, holds {mrs} MRs"),
            Driver::Other => format!("the stock or a vendor's nvmet-rdma holds {mrs} MRs"),
            Driver::NotLoaded => "nvmet-rdma is not loaded".to_owned(),
        }
    }

    /// What keeps the backing device's own tuples from hosts, even with `param_pi_enable` and
    /// `attr_pi_enable` on.
    fn obstacle(&self, subsystem: &Subsystem, namespace: &Namespace) -> Option<Gap> {
        let backing = &namespace.backing;
        Some(match () {
            () if subsystem.passthru => Gap::Passthru,
            () if backing.has_hidden_pi() => Gap::ExtendedBlocks,
            () if namespace.buffered_io => Gap::BufferedIo,
            () if backing.is_common() => return None,
            () if backing.is_zoned => Gap::Zoned,
            () if self.driver == Driver::Other => Gap::StockDriver,
            () => return None,
        })
    }

    /// Where the tuples end when a host writes to `namespace` through `port`.
    pub fn coverage(&self, port: &Port, subsystem: &Subsystem, namespace: &Namespace) -> Coverage {
        let backing = &namespace.backing;
        let is_direct = backing.has_tuples() && self.obstacle(subsystem, namespace).is_none();
        let is_plain = !subsystem.passthru && (namespace.buffered_io || !backing.is_zoned);
        match () {
            () if !port.pi_enable || !subsystem.pi_enable => Coverage::None,
            () if is_direct && backing.stores_tuples() => Coverage::Medium,
            () if is_direct || is_plain && subsystem.protect_plain == Some(true) => {
                Coverage::Target
            }
            () => Coverage::None,
        }
    }

    /// The namespaces of `subsystem` whose backing device has PI that hosts do not get through
    /// `port`, each with the cause.
    pub fn gaps<'a>(
        &'a self,
        port: &'a Port,
        subsystem: &'a Subsystem,
    ) -> impl Iterator<Item = (&'a Namespace, Gap)> {
        let all = subsystem.namespaces.iter();
        let with_pi = all.filter(|namespace| {
            namespace.backing.has_tuples() || namespace.backing.has_hidden_pi()
        });
        with_pi.filter_map(move |namespace| {
            let gap = match self.coverage(port, subsystem, namespace) {
                Coverage::None => self.obstacle(subsystem, namespace).unwrap_or(Gap::Switch),
                _ if subsystem.unprotected_controllers != 0 => Gap::NoEngine,
                _ => return None,
            };
            Some((namespace, gap))
        })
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
        // A link in `subsystems` may have any name, so the NQN is the name of the folder that the
        // link points to.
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

    /// Whether the port is set to listen on an address that no network interface has.
    pub fn lacks_address(&self) -> bool {
        let (Some(ip), Ok(all)) = (self.ip, getifaddrs()) else {
            return false;
        };
        let is_local = all.filter_map(|entry| entry.address).any(|address| {
            address.as_sockaddr_in().is_some_and(|v4| v4.ip() == ip)
                || address.as_sockaddr_in6().is_some_and(|v6| v6.ip() == ip)
        });
        !ip.is_unspecified() && !is_local
    }
}

/// Escapes `nqn` as our module does in its files.
pub fn escaped(nqn: &str) -> String {
    let escape = |byte: u8| match byte.is_ascii_graphic() && byte != b'\\' {
        true => char::from(byte).to_string(),
        false => format!("\\x{byte:02x}"),
    };
    nqn.bytes().map(escape).collect()
}

/// The line for `nqn` in our module's file `exceptions`, which lists the subsystems whose hosts do
/// not get what the module's parameters say.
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

    /// How far beyond the target the namespace's blocks are protected, as our target tells our
    /// hosts.
    pub fn reach(&self) -> Option<Reach> {
        let backing = &self.backing;
        match self.coverage {
            Coverage::None => None,
            Coverage::Medium => Some(Reach::Medium),
            Coverage::Target if backing.has_tuples() && backing.is_capable => Some(Reach::Relayed),
            Coverage::Target => Some(Reach::Target),
        }
    }

    /// The namespaces of the NVMe controller that the `passthru` folder `dir` names.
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
