// SPDX-License-Identifier: GPL-2.0

//! Our host module's lines in the kernel's log. Unlike a controller's files in sysfs, the lines are
//! still there when the controller has gone.

use crate::damage::HostError;
use anyhow::{Context, Result};
use tools::system::{self, program, run};

/// One line of the log, without its time and the module's name.
pub struct Entry {
    pub text: String,
    /// The age of the line, or `None` if the log has no times.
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
    let uptime = uptime.and_then(|line| line.split(' ').next()?.parse::<f64>().ok());
    let uptime = uptime.context("cannot read /proc/uptime")?;
    // A line starts like `<3>[   12.500000] nvme_rdma_pi: nvme1`.
    let entry = |line: &str| {
        let (start, text) = line.split_once("nvme_rdma_pi: ")?;
        let is_own = start.ends_with("] ") || start.ends_with('>');
        let time = start.split(['[', ']']).nth(1);
        let time = time.and_then(|seconds| seconds.trim().parse::<f64>().ok());
        is_own.then(|| Entry {
            text: text.to_owned(),
            age_ms: time.map(|time| ((uptime - time) * 1e3) as u64),
        })
    };
    Ok(log.lines().filter_map(entry).collect())
}
