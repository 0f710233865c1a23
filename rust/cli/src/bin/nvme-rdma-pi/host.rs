// SPDX-License-Identifier: GPL-2.0

//! The host's NVMe/RDMA controllers, from sysfs. The fields are those of `status --json`.
//!
//! A controller or a namespace that vanishes while it is being read is left out.

use crate::side::{Driver, HOST};
use pi_settings::{Engine, Word, PI_ENABLE, PI_ENGINE};
use serde::Serialize;
use std::net::{IpAddr, SocketAddr};
use std::path::{Path, PathBuf};
use tools::system::{self, field, read};
use tools::{glob::Glob, rdma};

mod pi;
pub use pi::Pi;

const CLASS: &str = "/sys/class/nvme";
const DEFAULT_PORT: u16 = 4420;
pub const NOT_OURS: &str = "its nvme-rdma is not ours; see 'nvme-rdma-pi doctor'";

/// This machine as an NVMe host. `pi_enable` and `pi_engine` are our module's parameters, and are
/// `None` unless our driver is loaded.
#[derive(Serialize)]
pub struct Host {
    pub driver: Driver,
    pub pi_enable: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pi_engine: Option<String>,
    pub controllers: Vec<Controller>,
    /// The controllers of other transports, which may be paths to the same disks.
    #[serde(skip)]
    pub others: Vec<Controller>,
}

#[derive(Serialize)]
pub struct Controller {
    pub name: String,
    #[serde(skip)]
    pub transport: String,
    pub subsystem: String,
    pub state: String,
    pub address: String,
    /// This is `None` until [`Host::with_rdma_devices`] has found the device.
    pub rdma_device: Option<String>,
    pub io_queues: u64,
    pub queue_depth: u64,
    /// The files in the controller's `pi` folder, which only our driver has.
    pub pi: Option<Pi>,
    pub namespaces: Vec<Namespace>,
}

/// A namespace as one controller sees it, which is also called a path.
#[derive(Serialize)]
pub struct Namespace {
    pub nsid: u32,
    pub disk: String,
    pub size_bytes: u64,
    pub block_bytes: u32,
    pub metadata_bytes: u32,
    pub integrity_profile: Option<String>,
    pub protection: Protection,
    /// How far beyond the target the blocks are protected. Only our target reports this.
    pub reach: Option<String>,
    /// The path's `integrity/read_verify`, if the path has an integrity profile.
    pub read_verify: Option<bool>,
    /// The path's `integrity/write_generate`, if the path has an integrity profile.
    pub write_generate: Option<bool>,
    /// The protection as our driver's `pi/formats` gives it, which can also be `rejected` or
    /// `unsupported`. It is empty with another driver.
    #[serde(skip)]
    pub recorded: String,
    /// The path's folder in sysfs.
    #[serde(skip)]
    pub dir: PathBuf,
    /// Whether the controller was set up with offload. The stock driver shows that only in each
    /// namespace's `queue/max_integrity_segments`.
    #[serde(skip)]
    pub has_offload: bool,
}

/// How far from the medium the reads and writes of a path are protected.
#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Protection {
    /// This host makes and checks the tuples.
    Host,
    /// The block layer could make and check tuples, but has been told not to do one or both.
    Unchecked,
    /// The namespace has PI, but the target adds and removes the tuples (PRACT).
    Target,
    /// The path has no PI.
    None,
}

impl Host {
    pub fn read() -> Self {
        let names = system::list(CLASS);
        let all = names.iter().filter_map(|name| Controller::read(name));
        let (controllers, others) = all.partition(|controller| controller.transport == "rdma");
        Self {
            driver: HOST.loaded(),
            pi_enable: HOST
                .in_force(PI_ENABLE.name)
                .map(|value: char| value == 'Y'),
            pi_engine: HOST.in_force(PI_ENGINE.name),
            controllers,
            others,
        }
    }

    /// Keeps only the controllers whose subsystem NQN matches.
    pub fn select(&mut self, glob: &Glob) {
        self.controllers
            .retain(|controller| glob.matches(&controller.subsystem));
    }

    /// Fills in each controller's `rdma_device`. Sysfs does not name the device, so the
    /// controller's addresses are matched against the driver's RDMA connections. The field stays
    /// `None` if the matching connections are on several devices.
    pub fn with_rdma_devices(mut self) -> Self {
        if self.controllers.is_empty() {
            return self;
        }
        let all = rdma::connections(HOST.driver).into_iter().flatten();
        let mut connections = Vec::from_iter(all.map(|(from, to, name)| (from.ip(), to, name)));
        connections.sort();
        connections.dedup();
        for controller in &mut self.controllers {
            let mut devices = connections
                .iter()
                .filter(|(from, to, _)| controller.could_use(*from, *to))
                .map(|(.., device)| device);
            let first = devices.next();
            let is_sure = devices.all(|other| Some(other) == first);
            controller.rdma_device = first.filter(|_| is_sure).cloned();
        }
        self
    }

    /// The controllers of our driver.
    pub fn ours(&self) -> impl Iterator<Item = (&Controller, &Pi)> {
        let controllers = self.controllers.iter();
        controllers.filter_map(|controller| Some((controller, controller.pi.as_ref()?)))
    }

    /// Whether a controller's device is known to have no integrity handover.
    pub fn lacks_handover(&self, controller: &Controller) -> bool {
        let Some(pi) = &controller.pi else {
            return controller
                .namespaces
                .iter()
                .any(|namespace| !namespace.has_offload);
        };
        // Unless pi_engine is software, only a device without handover gets the software engine.
        let software = Engine::Software.name();
        pi.reason == "no_device_support"
            || pi.engine == software && self.pi_engine.as_deref() != Some(software)
    }

    /// Every namespace, once for each controller that has it.
    pub fn paths(&self) -> impl Iterator<Item = (&Controller, &Namespace)> {
        self.controllers.iter().flat_map(Controller::paths)
    }
}

impl Controller {
    pub fn read(name: &str) -> Option<Self> {
        let dir = Path::new(CLASS).join(name);
        let transport: String = read(dir.join("transport"))?;
        let pi = Pi::read(&dir.join("pi"));
        let has_folder = dir.join("pi").exists();
        let namespaces = system::list(&dir).into_iter();
        let mut namespaces: Vec<_> = namespaces
            .filter(|entry| entry.starts_with("nvme"))
            .filter_map(|entry| Namespace::read(&dir.join(&entry), &entry, &transport, pi.as_ref()))
            .collect();
        namespaces.sort_by_key(|namespace| namespace.nsid);
        // Late in a controller's deletion, the files in `pi` are still there but cannot be read.
        let is_gone = |state: &String| has_folder && pi.is_none() && state.starts_with("deleting");
        let state = read(dir.join("state")).filter(|state| !is_gone(state))?;
        Some(Self {
            name: name.to_owned(),
            transport,
            pi,
            subsystem: read(dir.join("subsysnqn"))?,
            state,
            address: read(dir.join("address"))?,
            rdma_device: None,
            io_queues: read::<u64>(dir.join("queue_count"))?.saturating_sub(1),
            queue_depth: read::<u64>(dir.join("sqsize"))? + 1,
            namespaces,
        })
    }

    pub fn paths(&self) -> impl Iterator<Item = (&Self, &Namespace)> {
        self.namespaces.iter().map(move |path| (self, path))
    }

    /// The controller's folder in sysfs.
    pub fn dir(&self) -> PathBuf {
        Path::new(CLASS).join(&self.name)
    }

    /// The folder of our driver's files.
    pub fn pi_dir(&self) -> PathBuf {
        self.dir().join("pi")
    }

    /// Whether a `strict` rule keeps the namespace `nsid` from all reads and writes.
    pub fn blocks(&self, nsid: u32) -> bool {
        self.pi.iter().any(|pi| pi.blocked_nsids.contains(&nsid))
    }

    /// Whether a connection between these addresses could be one of this controller's.
    fn could_use(&self, from: IpAddr, to: SocketAddr) -> bool {
        let words = self.address.replace(',', " ");
        let field = |key| field::<String>(&words, key);
        // A link-local address ends in %INTERFACE.
        let ip = |key| field(key)?.split('%').next()?.parse::<IpAddr>().ok();
        let port = field("trsvcid").map_or(Some(DEFAULT_PORT), |port| port.parse().ok());
        (ip("traddr"), port) == (Some(to.ip()), Some(to.port()))
            && ip("host_traddr").is_none_or(|ip| ip == from)
    }
}

/// Reads the switch `name`, which is `read_verify` or `write_generate`, of the block device whose
/// folder in sysfs is `dir`.
pub fn block_switch(dir: &Path, name: &str) -> Option<bool> {
    read::<u8>(dir.join("integrity").join(name)).map(|value| value != 0)
}

impl Namespace {
    fn read(dir: &Path, name: &str, transport: &str, pi: Option<&Pi>) -> Option<Self> {
        let nsid = read(dir.join("nsid"))?;
        let own = pi.and_then(|pi| pi.format(nsid));
        let integrity_profile =
            read::<String>(dir.join("integrity/format")).filter(|format| format != "none");
        let has_offload = read::<u32>(dir.join("queue/max_integrity_segments")).unwrap_or(0) != 0;
        let size_bytes = read::<u64>(dir.join("size"))?.saturating_mul(512);
        let shared = || read(dir.join("metadata_bytes")).unwrap_or(0);
        let metadata_bytes = own.map_or_else(shared, |(bytes, _)| bytes);
        let recorded = own.map(|(_, protection)| protection);
        let switch = |name| integrity_profile.as_ref().and(block_switch(dir, name));
        let (read_verify, write_generate) = (switch("read_verify"), switch("write_generate"));
        let is_unchecked = [read_verify, write_generate].contains(&Some(false));
        let protection = match (recorded, &integrity_profile) {
            (Some("host"), _) | (None, Some(_)) if is_unchecked => Protection::Unchecked,
            (Some("host"), _) | (None, Some(_)) => Protection::Host,
            (Some("target"), _) => Protection::Target,
            // The stock driver gives size 0 to a namespace whose metadata is not just PI.
            (None, None) if transport != "tcp" && metadata_bytes != 0 && size_bytes != 0 => {
                Protection::Target
            }
            _ => Protection::None,
        };
        // With multipath, nvmeScXnY is a hidden path to the disk nvmeSnY.
        let disk = match name.split_once('c').zip(name.rsplit_once('n')) {
            Some(((subsystem, _), (_, number))) => format!("{subsystem}n{number}"),
            None => name.to_owned(),
        };
        Some(Self {
            disk,
            size_bytes,
            metadata_bytes,
            integrity_profile,
            protection,
            reach: pi.and_then(|pi| pi.reach(nsid)).map(str::to_owned),
            read_verify,
            write_generate,
            recorded: recorded.unwrap_or_default().to_owned(),
            dir: dir.to_owned(),
            has_offload,
            nsid,
            // `logical_block_size` is read last. If it is still there, none of the files above was
            // missing because the namespace was being removed.
            block_bytes: read(dir.join("queue/logical_block_size"))?,
        })
    }

    pub fn wwid(&self) -> Option<String> {
        read(self.dir.join("wwid"))
    }

    /// Whether the namespace's blocks have tuples that a command can read. The profile `nop` stands
    /// for metadata that is not PI.
    pub fn has_pi(&self) -> bool {
        self.protection != Protection::None && self.integrity_profile.as_deref() != Some("nop")
            || self.recorded == "rejected"
    }

    /// The bytes of data and of metadata in a block, such as `512+8`.
    pub fn format(&self) -> String {
        format!("{}+{}", self.block_bytes, self.metadata_bytes)
    }
}
