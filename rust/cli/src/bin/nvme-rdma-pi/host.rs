// SPDX-License-Identifier: GPL-2.0

//! The host's NVMe/RDMA controllers, from sysfs. The fields are those of `status --json`.
//!
//! A controller or a namespace that vanishes while it is being read is left out.

use serde::Serialize;
use std::{
    net::{IpAddr, SocketAddr},
    path::Path,
};
use tools::{
    netlink,
    system::{self, read},
};

const CLASS: &str = "/sys/class/nvme";
const DEFAULT_PORT: u16 = 4420;
/// The module's default for `mr_reserve`.
pub const DEFAULT_RESERVE: u64 = 2;

#[derive(Serialize)]
pub struct Host {
    pub driver: Driver,
    pub pi_enable: Option<bool>,
    pub controllers: Vec<Controller>,
}

/// Which `nvme-rdma` is loaded.
#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Driver {
    Ours,
    Other,
    NotLoaded,
}

#[derive(Serialize)]
pub struct Controller {
    pub name: String,
    pub subsystem: String,
    pub state: String,
    pub address: String,
    pub rdma_device: Option<String>,
    pub io_queues: u64,
    pub queue_depth: u64,
    /// Only our driver has these files.
    pub pi: Option<Pi>,
    pub namespaces: Vec<Namespace>,
}

#[derive(Serialize)]
pub struct Pi {
    pub state: String,
    pub reason: String,
    pub plain_mrs: u64,
    pub integrity_mrs: u64,
    pub waits: u64,
    pub alloc_failures: u64,
    pub guard_errors: u64,
    pub reftag_errors: u64,
    pub apptag_errors: u64,
}

/// A namespace as one controller sees it.
#[derive(Serialize)]
pub struct Namespace {
    pub nsid: u32,
    pub disk: String,
    pub size_bytes: u64,
    pub block_bytes: u32,
    pub metadata_bytes: u32,
    pub integrity_profile: Option<String>,
    pub protection: Protection,
    /// Whether its controller was set up with offload. The stock driver shows that only here.
    #[serde(skip)]
    pub has_offload: bool,
}

/// Where protection ends.
#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(into = "&str")]
pub enum Protection {
    Host,
    Target,
    None,
}

impl From<Protection> for &str {
    fn from(protection: Protection) -> Self {
        match protection {
            Protection::Host => "host",
            Protection::Target => "target",
            Protection::None => "none",
        }
    }
}

impl Host {
    pub fn read() -> Self {
        let names = system::list(CLASS);
        let controllers: Vec<_> = names.iter().filter_map(|n| Controller::read(n)).collect();
        let switch = |module| read::<char>(system::parameter(module, "pi_enable"));
        let in_force = switch("nvme_rdma_pi").map(|value| value == 'Y');
        let driver = match (switch("nvme_rdma"), in_force) {
            (Some(_), Some(_)) => Driver::Ours,
            _ if system::module_dir("nvme_rdma").exists() => Driver::Other,
            _ => Driver::NotLoaded,
        };
        Self {
            driver,
            pi_enable: in_force.filter(|_| driver == Driver::Ours),
            controllers,
        }
    }

    /// Finds each controller's RDMA device, which sysfs does not name, by its connections.
    pub fn with_rdma_devices(mut self) -> Self {
        let mut connections = Vec::new();
        for device in netlink::devices().unwrap_or_default() {
            for (from, to) in device.connections("nvme_rdma").unwrap_or_default() {
                connections.push((from.ip(), to, device.name.clone()));
            }
        }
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

    /// Every namespace, once for each controller that has it.
    pub fn paths(&self) -> impl Iterator<Item = (&Controller, &Namespace)> {
        let controllers = self.controllers.iter();
        controllers.flat_map(|c| c.namespaces.iter().map(move |namespace| (c, namespace)))
    }
}

impl Controller {
    fn read(name: &str) -> Option<Self> {
        let dir = Path::new(CLASS).join(name);
        read::<String>(dir.join("transport")).filter(|transport| transport == "rdma")?;
        let namespaces = system::list(&dir).into_iter();
        let mut namespaces: Vec<_> = namespaces
            .filter(|entry| entry.starts_with("nvme"))
            .filter_map(|entry| Namespace::read(&dir.join(&entry), &entry))
            .collect();
        namespaces.sort_by_key(|namespace| namespace.nsid);
        Some(Self {
            name: name.to_owned(),
            pi: match dir.join("pi").exists() {
                true => Some(Pi::read(&dir.join("pi"))?),
                false => None,
            },
            subsystem: read(dir.join("subsysnqn"))?,
            state: read(dir.join("state"))?,
            address: read(dir.join("address"))?,
            rdma_device: None,
            io_queues: read::<u64>(dir.join("queue_count"))?.saturating_sub(1),
            queue_depth: read::<u64>(dir.join("sqsize"))? + 1,
            namespaces,
        })
    }

    /// Whether a connection between these addresses could be one of this controller's.
    fn could_use(&self, from: IpAddr, to: SocketAddr) -> bool {
        let field = |key: &str| {
            let mut fields = self.address.split(',');
            fields.find_map(|field| field.strip_prefix(key)?.strip_prefix('='))
        };
        // A link-local address ends in %INTERFACE.
        let ip = |key| field(key)?.split('%').next()?.parse::<IpAddr>().ok();
        let port = field("trsvcid").map_or(Some(DEFAULT_PORT), |port| port.parse().ok());
        (ip("traddr"), port) == (Some(to.ip()), Some(to.port()))
            && ip("host_traddr").is_none_or(|ip| ip == from)
    }
}

impl Pi {
    fn read(dir: &Path) -> Option<Self> {
        Some(Self {
            state: read(dir.join("state"))?,
            reason: read(dir.join("reason"))?,
            plain_mrs: read(dir.join("plain_mrs"))?,
            integrity_mrs: read(dir.join("integrity_mrs"))?,
            waits: read(dir.join("waits"))?,
            alloc_failures: read(dir.join("alloc_failures"))?,
            guard_errors: read(dir.join("guard_errors"))?,
            reftag_errors: read(dir.join("reftag_errors"))?,
            apptag_errors: read(dir.join("apptag_errors"))?,
        })
    }
}

impl Namespace {
    fn read(dir: &Path, name: &str) -> Option<Self> {
        let integrity_profile =
            read::<String>(dir.join("integrity/format")).filter(|format| format != "none");
        let has_offload = read::<u32>(dir.join("queue/max_integrity_segments")).unwrap_or(0) != 0;
        let size_bytes = read::<u64>(dir.join("size"))?.saturating_mul(512);
        let metadata_bytes = read(dir.join("metadata_bytes")).unwrap_or(0);
        // On a fabric, the kernel gives size 0 to a namespace whose metadata is not just PI.
        let protection = match (&integrity_profile, metadata_bytes, size_bytes) {
            (Some(_), ..) => Protection::Host,
            (None, 1.., 1..) => Protection::Target,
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
            has_offload,
            block_bytes: read(dir.join("queue/logical_block_size"))?,
            // Last, so that a file that was missing above means an old kernel and not a removal.
            nsid: read(dir.join("nsid"))?,
        })
    }

    /// Such as `512+8`.
    pub fn format(&self) -> String {
        format!("{}+{}", self.block_bytes, self.metadata_bytes)
    }
}
