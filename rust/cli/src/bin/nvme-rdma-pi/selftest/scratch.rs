// SPDX-License-Identifier: GPL-2.0

//! The scratch namespace and its paths, once it is certain that nothing else uses it.

use super::{blocks::Blocks, report::Verdict};
use crate::{
    device::{find, open_exclusively},
    host::{Controller, Host, Namespace, Pi, Protection},
};
use anyhow::{bail, ensure, Context, Result};
use std::{
    fs,
    path::{Path, PathBuf},
};
use tools::system::{program, read, run};

const MIB: u64 = 1 << 20;
/// The test writes only to this part, where no program looks for a signature. So what it leaves
/// behind is never taken for one, and it can be run again.
pub const AREA: std::ops::Range<u64> = 8 * MIB..24 * MIB;
const LEAST_SIZE: u64 = AREA.end + AREA.start;

/// One way to the namespace.
pub struct NvmePath {
    pub controller: Controller,
    pub namespace: Namespace,
    pub has_offload: bool,
    /// Why its protection cannot be tested, if it cannot.
    pub obstacle: Option<String>,
}

/// What a path has done since it was connected.
pub struct Counts {
    pub requests: u64,
    pub software: u64,
    /// The commands that failed a check, or that were tried again because of one.
    pub damaged: u64,
}

impl NvmePath {
    fn new(mut controller: Controller, disk: &str) -> Option<Self> {
        let index = controller
            .namespaces
            .iter()
            .position(|it| it.disk == disk)?;
        let namespace = controller.namespaces.swap_remove(index);
        let obstacle = match namespace.protection {
            Protection::Host => None,
            _ => Some("the host does not protect this path".to_owned()),
        };
        let has_offload = controller
            .pi
            .as_ref()
            .is_some_and(|pi| pi.engine == "offload");
        Some(Self {
            controller,
            namespace,
            has_offload,
            obstacle,
        })
    }

    pub fn pi(&self) -> Result<Pi> {
        Pi::read(&self.controller.pi_dir())
            .with_context(|| format!("{} has been deleted", self.controller.name))
    }

    fn counts(&self) -> Result<Counts> {
        let pi = self.pi()?;
        let stat: String = read(self.namespace.dir.join("stat"))
            .with_context(|| format!("{} has lost the namespace", self.controller.name))?;
        // The first and the fifth number are the reads and the writes.
        let numbers = stat.split_whitespace().flat_map(str::parse::<u64>);
        Ok(Counts {
            requests: numbers.step_by(4).take(2).sum(),
            software: pi.software_requests,
            damaged: pi.errors() + pi.changed_in_flight,
        })
    }

    pub fn check_protection(&self) -> Verdict {
        let format = self.namespace.format();
        match self.namespace.protection {
            Protection::Host => {
                Verdict::Pass(format!("blocks of {format} are checked on this host"))
            }
            Protection::None => Verdict::Fail(format!(
                "blocks of {format} have no PI on this path; the namespace needs a format with PI, \
                 and the target must offer it"
            )),
            _ => {
                Verdict::Fail("the host leaves the PI unchecked; see 'nvme-rdma-pi doctor'".into())
            }
        }
    }
}

pub struct Scratch {
    /// The disk's file in `/dev`, as the user named it.
    pub device: PathBuf,
    pub name: String,
    /// The disk's folder in sysfs.
    pub dir: PathBuf,
    pub paths: Vec<NvmePath>,
    pub blocks: Blocks,
}

fn find_paths(disk: &str) -> Result<Vec<NvmePath>> {
    let Host {
        controllers,
        others,
        ..
    } = Host::read().with_rdma_devices();
    let to_disk = |controller| NvmePath::new(controller, disk);
    let paths: Vec<_> = controllers.into_iter().filter_map(to_disk).collect();
    ensure!(
        !paths.is_empty(),
        "it is not a namespace of an NVMe/RDMA controller"
    );
    if let Some(NvmePath { controller, .. }) = others.into_iter().find_map(to_disk) {
        let Controller {
            name, transport, ..
        } = controller;
        bail!("it also has a path over {transport}; disconnect {name} for the test");
    }
    for NvmePath { controller, .. } in &paths {
        let Controller {
            name, state, pi, ..
        } = controller;
        ensure!(
            pi.is_some(),
            "its nvme-rdma is not ours; see 'nvme-rdma-pi doctor'"
        );
        ensure!(state == "live", "its path through {name} is {state}");
    }
    Ok(paths)
}

impl Scratch {
    /// Takes the disk for the test, or says why not. It writes nothing.
    pub fn claim(device: &Path) -> Result<Self> {
        Self::inspect(device).with_context(|| format!("will not test {}", device.display()))
    }

    fn inspect(device: &Path) -> Result<Self> {
        ensure!(nix::unistd::geteuid().is_root(), "that needs root");
        let (name, dir) = find(device)?;
        let paths = find_paths(&name)?;
        let Namespace {
            size_bytes,
            block_bytes,
            ..
        } = paths[0].namespace;
        ensure!(
            size_bytes >= LEAST_SIZE,
            "it is smaller than {} MiB",
            LEAST_SIZE / MIB
        );
        ensure!(read(dir.join("ro")) == Some(0), "it is read-only");
        let blocks = Blocks::new(open_exclusively(device)?, block_bytes as usize);
        // This is an absolute path, which no program takes for an option.
        let device = fs::canonicalize(device)?;

        // wipefs takes a block that it cannot read for one without a signature.
        for start in [0, size_bytes - MIB] {
            blocks
                .read(start, MIB as usize, 0)
                .context("it may have a signature")?;
        }
        let found = run(program("wipefs")
            .args(["--no-act", "--noheadings", "--output=TYPE"])
            .arg(&device))?;
        if let Some(signature) = found.lines().next() {
            bail!(
                "it has a signature of {signature}; if its data can go, run 'wipefs --all' on it"
            );
        }
        run(program("nvme").arg("version")).context("the test needs nvme-cli")?;
        Ok(Self {
            device,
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
