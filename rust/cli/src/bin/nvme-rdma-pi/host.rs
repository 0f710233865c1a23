// SPDX-License-Identifier: GPL-2.0

//! The host's NVMe/RDMA controllers, from sysfs. The fields are those of `status --json`.
//!
//! A controller or a namespace that vanishes while it is being read is left out.

use crate::side::{Driver, HOST};
use pi_settings::{PI_ENABLE, PI_ENGINE};
use serde::Serialize;
use std::{
    net::{IpAddr, SocketAddr},
    path::{Path, PathBuf},
};
use tools::{
    glob::Glob,
    rdma,
    system::{self, read},
};

mod pi;
pub use pi::Pi;

const CLASS: &str = "/sys/class/nvme";
const DEFAULT_PORT: u16 = 4420;

#[derive(Serialize)]
pub struct Host {
    pub driver: Driver,
    pub pi_enable: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pi_engine: Option<String>,
    pub controllers: Vec<Controller>,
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
    /// The block layer's switches for this path, if it has an integrity profile.
    pub read_verify: Option<bool>,
    pub write_generate: Option<bool>,
    /// The path's folder in sysfs.
    #[serde(skip)]
    pub dir: PathBuf,
    /// Whether its controller was set up with offload. The stock driver shows that only here.
    #[serde(skip)]
    pub has_offload: bool,
}

/// Where protection ends.
#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(into = "&str")]
pub enum Protection {
    Host,
    /// The block layer could make and check tuples, but has been told not to do one or both.
    Unchecked,
    Target,
    None,
}

impl From<Protection> for &str {
    fn from(protection: Protection) -> Self {
        match protection {
            Protection::Host => "host",
            Protection::Unchecked => "unchecked",
            Protection::Target => "target",
            Protection::None => "none",
        }
    }
}

impl Host {
    pub fn read() -> Self {
        let names = system::list(CLASS);
        let controllers: Vec<_> = names.iter().filter_map(|n| Controller::read(n)).collect();
        Self {
            driver: HOST.loaded(),
            pi_enable: HOST
                .in_force(PI_ENABLE.name)
                .map(|value: char| value == 'Y'),
            pi_engine: HOST.in_force(PI_ENGINE.name),
            controllers,
        }
    }

    /// Keeps only the controllers whose subsystem NQN matches.
    pub fn select(&mut self, subsystem: &Glob) {
        self.controllers
            .retain(|controller| subsystem.matches(&controller.subsystem));
    }

    /// Finds each controller's RDMA device, which sysfs does not name, by its connections.
    pub fn with_rdma_devices(mut self) -> Self {
        if self.controllers.is_empty() {
            return self;
        }
        let all = rdma::connections(HOST.driver)
            .unwrap_or_default()
            .into_iter();
        let mut connections: Vec<_> = all.map(|(from, to, name)| (from.ip(), to, name)).collect();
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

    /// The folder of our driver's files.
    pub fn pi_dir(&self) -> PathBuf {
        [CLASS, &self.name, "pi"].iter().collect()
    }

    /// The NQN by which this host is known to the target.
    pub fn host_nqn(&self) -> Option<String> {
        read(Path::new(CLASS).join(&self.name).join("hostnqn"))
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

/// Reads `read_verify` or `write_generate` of the block device that has this folder in sysfs.
pub fn block_switch(dir: &Path, name: &str) -> Option<bool> {
    read::<u8>(dir.join("integrity").join(name)).map(|value| value != 0)
}

impl Namespace {
    fn read(dir: &Path, name: &str) -> Option<Self> {
        let integrity_profile =
            read::<String>(dir.join("integrity/format")).filter(|format| format != "none");
        let has_offload = read::<u32>(dir.join("queue/max_integrity_segments")).unwrap_or(0) != 0;
        let size_bytes = read::<u64>(dir.join("size"))?.saturating_mul(512);
        let metadata_bytes = read(dir.join("metadata_bytes")).unwrap_or(0);
        let switch = |name| integrity_profile.as_ref().and(block_switch(dir, name));
        let (read_verify, write_generate) = (switch("read_verify"), switch("write_generate"));
        let is_unchecked = [read_verify, write_generate].contains(&Some(false));
        // On a fabric, the kernel gives size 0 to a namespace whose metadata is not just PI.
        let protection = match (&integrity_profile, metadata_bytes, size_bytes) {
            (Some(_), ..) if is_unchecked => Protection::Unchecked,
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
            read_verify,
            write_generate,
            dir: dir.to_owned(),
            has_offload,
            block_bytes: read(dir.join("queue/logical_block_size"))?,
            // This is read last. If it is there, no file above was missing because of a removal.
            nsid: read(dir.join("nsid"))?,
        })
    }

    /// The bytes of data and of metadata in a block, such as `512+8`.
    pub fn format(&self) -> String {
        format!("{}+{}", self.block_bytes, self.metadata_bytes)
    }
}
