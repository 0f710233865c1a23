// SPDX-License-Identifier: GPL-2.0

//! The kernel's log, which outlives the controllers that it tells of.

use crate::damage::HostError;
use anyhow::{Context, Result};
use tools::system::{self, program, run};

pub struct Entry {
    pub text: String,
    /// It is unknown if the log has no times.
    pub age_ms: Option<u64>,
}

impl Entry {
    /// The controller and the error, if the line tells of damaged data.
    pub fn damage(&self) -> Option<(&str, HostError)> {
        let (name, words) = self.text.split_once(": damaged data: ")?;
        let mut error = HostError::parse(words)?;
        (error.age_ms, error.age_s) = (self.age_ms, self.age_ms.map(|age| age / 1000));
        Some((name, error))
    }
}

/// The lines of our host module, oldest first.
pub fn read() -> Result<Vec<Entry>> {
    let log = run(program("dmesg").arg("--raw"))?;
    let uptime = system::read::<String>("/proc/uptime");
    let uptime = uptime.and_then(|it| it.split(' ').next()?.parse::<f64>().ok());
    let uptime = uptime.context("cannot read /proc/uptime")?;
    // A line starts like `<3>[   12.500000] nvme_rdma_pi: nvme1`.
    let entry = |line: &str| {
        let (start, text) = line.split_once("nvme_rdma_pi: ")?;
        let is_own = start.ends_with("] ") || start.ends_with('>');
        let time = start.split(['[', ']']).nth(1);
        let time = time.and_then(|it| it.trim().parse::<f64>().ok());
        is_own.then(|| Entry {
            text: text.to_owned(),
            age_ms: time.map(|time| ((uptime - time) * 1e3) as u64),
        })
    };
    Ok(log.lines().filter_map(entry).collect())
}
