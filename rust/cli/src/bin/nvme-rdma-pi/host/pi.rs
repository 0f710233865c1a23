// SPDX-License-Identifier: GPL-2.0

//! The files that our driver has in a controller's `pi` folder.

use crate::damage::{Errors, HostError};
use pi_settings::{MR_IDLE_MS, MR_RESERVE};
use serde::Serialize;
use std::path::Path;
use tools::system::read;

/// The state and the counters of one controller of our driver. Each field is read from the file of
/// the same name, which `Documentation/ABI/testing/sysfs-class-nvme-pi` describes.
#[derive(Serialize)]
pub struct Pi {
    pub state: String,
    pub reason: String,
    pub plain_mrs: u64,
    pub integrity_mrs: u64,
    pub waits: u64,
    pub alloc_failures: u64,
    #[serde(flatten)]
    pub errors: Errors,
    pub engine: String,
    pub mode: String,
    pub software_requests: u64,
    pub changed_in_flight: u64,
    pub stock_tags: u64,
    pub mr_reserve: u32,
    pub mr_idle_ms: u32,
    pub starved: bool,
    pub suspended: bool,
    pub lost_nsids: Vec<u32>,
    pub blocked_nsids: Vec<u32>,
    pub last_error: Option<HostError>,
    #[serde(skip)]
    formats: String,
    #[serde(skip)]
    reach: String,
}

impl Pi {
    pub fn read(dir: &Path) -> Option<Self> {
        let nsids = |name| {
            let line = read::<String>(dir.join(name))?;
            Some(line.split_whitespace().flat_map(str::parse).collect())
        };
        // The tools may be newer than the module that is loaded, until the next reboot. So a file
        // that a released module lacks must have a default here, as `reach` has.
        Some(Self {
            engine: read(dir.join("engine"))?,
            mode: read(dir.join("mode"))?,
            software_requests: read(dir.join("software_requests"))?,
            changed_in_flight: read(dir.join("changed_in_flight"))?,
            stock_tags: read(dir.join("stock_tags"))?,
            mr_reserve: read(dir.join(MR_RESERVE.name))?,
            mr_idle_ms: read(dir.join(MR_IDLE_MS.name))?,
            starved: read::<u8>(dir.join("starved"))? != 0,
            suspended: read(dir.join("suspended")) == Some(1),
            lost_nsids: nsids("lost_nsids")?,
            blocked_nsids: nsids("blocked_nsids")?,
            last_error: HostError::parse(&read::<String>(dir.join("last_error"))?),
            formats: read(dir.join("formats"))?,
            reach: read(dir.join("reach")).unwrap_or_default(),
            state: read(dir.join("state"))?,
            reason: read(dir.join("reason"))?,
            plain_mrs: read(dir.join("plain_mrs"))?,
            integrity_mrs: read(dir.join("integrity_mrs"))?,
            waits: read(dir.join("waits"))?,
            alloc_failures: read(dir.join("alloc_failures"))?,
            errors: Errors::read(dir)?,
        })
    }

    /// The bytes of metadata and the protection that this path has recorded for `nsid`. The NVMe
    /// core's own files cannot tell, because they show one format for all paths.
    pub fn format(&self, nsid: u32) -> Option<(u32, &str)> {
        // After its range of NSIDs, a line of `formats` reads like `512+8 host`.
        let (sizes, protection) = entry(&self.formats, nsid)?.split_once(' ')?;
        Some((sizes.split_once('+')?.1.parse().ok()?, protection))
    }

    /// The bytes of data in a block, as the target has reported them.
    pub fn block_bytes(&self, nsid: u32) -> Option<u64> {
        entry(&self.formats, nsid)?.split_once('+')?.0.parse().ok()
    }

    /// How far beyond the target a namespace is protected, if the target has said.
    pub fn reach(&self, nsid: u32) -> Option<&str> {
        entry(&self.reach, nsid)
    }
}

/// Finds the line whose leading range of NSIDs, such as `2-4`, includes `nsid`, and returns the
/// rest of that line.
fn entry(lines: &str, nsid: u32) -> Option<&str> {
    lines.lines().find_map(|line| {
        let (range, rest) = line.split_once(' ')?;
        let (first, last) = range.split_once('-')?;
        (first.parse::<u32>().ok()?..=last.parse().ok()?)
            .contains(&nsid)
            .then_some(rest)
    })
}
