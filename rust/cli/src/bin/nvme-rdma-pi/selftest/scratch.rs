// SPDX-License-Identifier: GPL-2.0

//! The scratch namespace and its paths, once it is certain that nothing else uses it.

use super::direct_io::DirectIo;
use crate::device;
use crate::host::{Controller, Host, Namespace, Pi, Protection, NOT_OURS};
use anyhow::{bail, ensure, Context, Result};
use std::path::{Path, PathBuf};
use tools::system::{program, read, run};

const MIB: u64 = 1 << 20;
/// The bytes of the disk that the test writes. No program looks for a signature there, so the
/// random data that the test leaves is never taken for one, and the test can be run again.
pub const AREA: std::ops::Range<u64> = 8 * MIB..24 * MIB;
const LEAST_SIZE: u64 = AREA.end + AREA.start;

/// One path to the scratch namespace.
pub struct NvmePath {
    pub controller: Controller,
    pub namespace: Namespace,
}

/// What a path has done since it was connected.
pub struct Counts {
    pub requests: u64,
    pub software: u64,
    /// The commands that failed a check, or that were tried again because of one.
    pub damaged: u64,
}

impl NvmePath {
    pub fn name(&self) -> &str {
        &self.controller.name
    }

    pub fn has_offload(&self) -> bool {
        self.controller.pi.iter().any(|pi| pi.engine == "offload")
    }

    /// Why the path's protection cannot be tested, or `None` if it can.
    pub fn obstacle(&self) -> Option<&'static str> {
        let is_protected = self.namespace.protection == Protection::Host;
        (!is_protected).then_some("the host does not protect this path")
    }

    pub fn pi(&self) -> Result<Pi> {
        Pi::read(&self.controller.pi_dir()).context(format!("{} has been deleted", self.name()))
    }

    pub fn counts(&self) -> Result<Counts> {
        let (pi, stat) = (self.pi()?, read::<String>(self.namespace.dir.join("stat")));
        let stat = stat.context(format!("{} has lost the namespace", self.name()))?;
        // The first and the fifth number in `stat` are the completed reads and writes.
        let numbers = stat.split_whitespace().flat_map(str::parse::<u64>);
        Ok(Counts {
            requests: numbers.step_by(4).take(2).sum(),
            software: pi.software_requests,
            damaged: pi.errors.total() + pi.changed_in_flight,
        })
    }
}

/// The namespace under test, which is held open exclusively.
pub struct Scratch {
    pub name: String,
    /// The disk's folder in sysfs.
    pub dir: PathBuf,
    pub paths: Vec<NvmePath>,
    pub blocks: DirectIo,
}

fn find_paths(disk: &str) -> Result<Vec<NvmePath>> {
    let paths = device::paths(Host::read().with_rdma_devices(), disk);
    if !paths
        .iter()
        .any(|(controller, _)| controller.transport == "rdma")
    {
        bail!("it is not a namespace of an NVMe/RDMA controller");
    }
    let check = |(controller, namespace): (Controller, Namespace)| {
        let (name, state, transport) = (&controller.name, &controller.state, &controller.transport);
        if transport != "rdma" {
            bail!("it also has a path over {transport}; disconnect {name} for the test");
        }
        ensure!(controller.pi.is_some(), NOT_OURS);
        ensure!(state == "live", "its path through {name} is {state}");
        Ok(NvmePath {
            controller,
            namespace,
        })
    };
    paths.into_iter().map(check).collect()
}

impl Scratch {
    /// Takes the disk `node` for the test, or says why not. Nothing is written yet.
    pub fn claim(node: &Path) -> Result<Self> {
        let (name, dir) = device::find(node, true)?;
        let paths = find_paths(&name)?;
        let bytes = paths[0].namespace.size_bytes;
        if bytes < LEAST_SIZE {
            bail!("it is smaller than {} MiB", LEAST_SIZE / MIB);
        }
        let file = device::open_exclusively(node)?;
        let size = paths[0].namespace.block_bytes as usize;
        let blocks = DirectIo { file, size };

        // `wipefs` takes a block that it cannot read for one without a signature, so first make
        // sure that both ends of the disk can be read.
        for start in [0, bytes - MIB] {
            let result = blocks.read(start, MIB as usize, 0);
            result.context("it may have a signature")?;
        }
        let options = ["--no-act", "--noheadings", "--output=TYPE"];
        // `wipefs` gets an absolute path, which it cannot take for an option.
        let found = run(program("wipefs").args(options).arg(node.canonicalize()?))?;
        if let Some(kind) = found.lines().next() {
            bail!("it has a signature of {kind}; if its data can go, run 'wipefs --all' on it");
        }
        Ok(Self {
            name,
            dir,
            paths,
            blocks,
        })
    }

    /// The counts of each path, in the order of `paths`.
    pub fn counts(&self) -> Result<Vec<Counts>> {
        self.paths.iter().map(NvmePath::counts).collect()
    }
}
