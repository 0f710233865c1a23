// SPDX-License-Identifier: GPL-2.0

//! What our modules record of failed PI checks. The fields are members of `status --json`.

use serde::Serialize;
use std::path::Path;
use tools::system::{field, read};

/// The number of commands that have failed each check. Each field is read from the sysfs file of
/// the same name.
#[derive(Serialize)]
pub struct Errors {
    pub guard_errors: u64,
    pub reftag_errors: u64,
    pub apptag_errors: u64,
}

impl Errors {
    pub fn read(dir: &Path) -> Option<Self> {
        Some(Self {
            guard_errors: read(dir.join("guard_errors"))?,
            reftag_errors: read(dir.join("reftag_errors"))?,
            apptag_errors: read(dir.join("apptag_errors"))?,
        })
    }

    /// The counts for the guard, the reference tag and the app tag.
    pub fn each(&self) -> [u64; 3] {
        [self.guard_errors, self.reftag_errors, self.apptag_errors]
    }

    pub fn total(&self) -> u64 {
        self.each().iter().sum()
    }

    pub fn describe(&self) -> String {
        let [guard, reftag, apptag] = self.each();
        format!("{guard} guard, {reftag} reference tag and {apptag} app tag checks failed")
    }
}

/// Names a damaged block, or the `blocks` of a command if no more is known.
fn place(block: u64, blocks: Option<u64>) -> String {
    match blocks {
        Some(count @ 2..) => format!("one of the {count} blocks from {block} on"),
        _ => format!("block {block}"),
    }
}

/// The last command that failed a check on a host. The kernel leaves out what it does not know.
#[derive(Serialize)]
pub struct HostError {
    pub disk: Option<String>,
    pub nsid: Option<u64>,
    /// The damaged block or, if `blocks` is known, the first block of the command.
    pub block: Option<u64>,
    blocks: Option<u64>,
    pub check: Option<String>,
    /// The value that the check expected. `expected` and `actual` stay hexadecimal text, because
    /// JSON's numbers cannot hold a 64-bit guard.
    pub expected: Option<String>,
    actual: Option<String>,
    /// The end whose check found the damage.
    pub found_by: Option<String>,
    /// Where the damage was done: `medium`, `host`, or the name of the path's controller.
    #[serde(rename = "where")]
    pub origin: Option<String>,
    #[serde(skip)]
    pub age_ms: Option<u64>,
    pub age_s: Option<u64>,
}

impl HostError {
    /// Reads a line of `key=value` words. An empty line means that there has been no error.
    pub fn parse(line: &str) -> Option<Self> {
        (!line.is_empty()).then(|| Self {
            disk: field(line, "disk"),
            nsid: field(line, "nsid"),
            block: field(line, "block"),
            blocks: field(line, "blocks"),
            check: field(line, "check"),
            expected: field(line, "expected"),
            actual: field(line, "actual"),
            found_by: field(line, "found_by"),
            origin: field(line, "where").map(|word: String| word.trim_end_matches(';').into()),
            age_ms: field(line, "age_ms"),
            age_s: field(line, "age_s"),
        })
    }

    /// Says in words where the damage is, and who found it when.
    pub fn describe(&self) -> Option<String> {
        let (disk, block, age) = (self.disk.as_ref()?, self.block?, self.age_s?);
        let (check, finder) = (self.check.as_ref()?, self.found_by.as_ref()?);
        let mut text = format!("the {finder} found a bad {check}");
        if let (Some(expected), Some(actual)) = (&self.expected, &self.actual) {
            text += &format!(" ({actual}, not {expected})");
        }
        let place = place(block, self.blocks);
        let origin = match self.origin.as_deref() {
            Some("medium") => ", damaged on the medium",
            Some("host") => ", damaged in this host",
            Some(path) => &format!(", damaged on the path {path}"),
            None => "",
        };
        Some(format!("{text} in {place} of {disk}, {age} s ago{origin}"))
    }
}

/// The last command that failed a check on a target. The NQNs in `subsystem` and `host` keep the
/// kernel's escapes; see `target::escaped`.
#[derive(Serialize)]
pub struct TargetError {
    pub subsystem: String,
    pub nsid: u32,
    /// The damaged block or, if `blocks` is known, the first block of the command.
    pub block: u64,
    blocks: Option<u64>,
    pub host: String,
    pub command: String,
    pub check: String,
    expected: Option<String>,
    actual: Option<String>,
    #[serde(skip)]
    pub age_ms: u64,
    pub age_s: u64,
}

impl TargetError {
    pub fn parse(line: &str) -> Option<Self> {
        Some(Self {
            subsystem: field(line, "subsystem")?,
            nsid: field(line, "nsid")?,
            block: field(line, "block")?,
            blocks: field(line, "blocks"),
            host: field(line, "host")?,
            command: field(line, "command")?,
            check: field(line, "check")?,
            expected: field(line, "expected"),
            actual: field(line, "actual"),
            age_ms: field(line, "age_ms")?,
            age_s: field(line, "age_s")?,
        })
    }

    pub fn describe(&self) -> String {
        let place = format!(
            "{} of NSID {} of {}",
            place(self.block, self.blocks),
            self.nsid,
            self.subsystem
        );
        let when = format!("a {} by {}, {} s ago", self.command, self.host, self.age_s);
        format!("a bad {} in {place}, in {when}", self.check)
    }
}
