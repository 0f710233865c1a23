// SPDX-License-Identifier: GPL-2.0

//! The files that our driver has in a controller's `pi` folder.

use pi_settings::{MR_IDLE_MS, MR_RESERVE};
use serde::Serialize;
use std::{ops::RangeInclusive, path::Path};
use tools::system::{field, read};

/// Each field is a file of the same name.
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
    pub last_error: Option<LastError>,
    #[serde(skip)]
    formats: Vec<Format>,
}

/// A line of `formats`: what this path has recorded of some namespaces. The kernel's own files show
/// one format for all paths.
pub struct Format {
    nsids: RangeInclusive<u32>,
    pub metadata_bytes: u32,
    pub protection: String,
}

impl Format {
    /// Reads a line such as `2-4 512+8 host`.
    fn parse(line: &str) -> Option<Self> {
        let words: Vec<_> = line.split(['-', ' ', '+']).collect();
        let [first, last, _, metadata, protection] = words[..] else {
            return None;
        };
        Some(Self {
            nsids: first.parse().ok()?..=last.parse().ok()?,
            metadata_bytes: metadata.parse().ok()?,
            protection: protection.to_owned(),
        })
    }
}

/// The last command that failed a PI check. The kernel leaves out what it does not know.
#[derive(Serialize)]
pub struct LastError {
    pub disk: Option<String>,
    pub nsid: Option<u64>,
    /// The damaged block or, if `blocks` is known, the first block of the command.
    pub block: Option<u64>,
    pub blocks: Option<u64>,
    pub check: Option<String>,
    /// These two stay hexadecimal text, because JSON's numbers cannot hold a 64-bit guard.
    pub expected: Option<String>,
    pub actual: Option<String>,
    pub found_by: Option<String>,
    #[serde(rename = "where")]
    pub origin: Option<String>,
    #[serde(skip)]
    pub age_ms: Option<u64>,
    pub age_s: Option<u64>,
}

impl LastError {
    /// Reads the file in a controller's `pi` folder.
    pub fn read(dir: &Path) -> Option<Self> {
        Self::parse(&read::<String>(dir.join("last_error"))?)
    }

    /// Reads a line of `key=value` words. An empty line means that there has been no error.
    pub fn parse(line: &str) -> Option<Self> {
        let (text, number) = (|key| field(line, key), |key| field(line, key));
        (!line.is_empty()).then(|| Self {
            disk: text("disk"),
            nsid: number("nsid"),
            block: number("block"),
            blocks: number("blocks"),
            check: text("check"),
            expected: text("expected"),
            actual: text("actual"),
            found_by: text("found_by"),
            origin: text("where").map(|word: String| word.trim_end_matches(';').to_owned()),
            age_ms: number("age_ms"),
            age_s: number("age_s"),
        })
    }

    /// Says in words where the damage is, and who found it when.
    pub fn describe(&self) -> Option<String> {
        let (disk, block) = (self.disk.as_ref()?, self.block?);
        let (check, finder) = (self.check.as_ref()?, self.found_by.as_ref()?);
        let place = match self.blocks {
            Some(count @ 2..) => format!("one of the {count} blocks from {block} on"),
            _ => format!("block {block}"),
        };
        let values = self.expected.as_ref().zip(self.actual.as_ref());
        let values = values.map(|(expected, actual)| format!(" ({actual}, not {expected})"));
        let origin = match self.origin.as_deref() {
            Some("medium") => ", damaged on the medium".to_owned(),
            Some("host") => ", damaged in this host".to_owned(),
            Some(path) => format!(", damaged on the path {path}"),
            None => String::new(),
        };
        Some(format!(
            "the {finder} found a bad {check}{} in {place} of {disk}, {} s ago{origin}",
            values.unwrap_or_default(),
            self.age_s?
        ))
    }
}

impl Pi {
    pub fn read(dir: &Path) -> Option<Self> {
        let nsids = |name| {
            let line = read::<String>(dir.join(name))?;
            Some(line.split_whitespace().flat_map(str::parse).collect())
        };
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
            last_error: LastError::parse(&read::<String>(dir.join("last_error"))?),
            formats: read::<String>(dir.join("formats"))?
                .lines()
                .filter_map(Format::parse)
                .collect(),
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

    pub fn format(&self, nsid: u32) -> Option<&Format> {
        self.formats
            .iter()
            .find(|format| format.nsids.contains(&nsid))
    }

    /// The number of commands that have failed any check.
    pub fn errors(&self) -> u64 {
        self.guard_errors + self.reftag_errors + self.apptag_errors
    }
}
