// SPDX-License-Identifier: GPL-2.0

//! What the timed scrub, `scrub --all --every DAYS`, remembers of each namespace. A pass is one
//! reading of the whole namespace, and may take several runs. `Documentation/formats.rst` has the
//! format.

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use std::io::{ErrorKind, Write};
use std::os::unix::fs::PermissionsExt;
use std::{
    fs,
    path::{Path, PathBuf},
};

/// The folder that has one file for each namespace.
pub const FOLDER: &str = "/var/lib/nvme-rdma-pi/scrub";
const DAY_S: u64 = 24 * 60 * 60;

/// The progress of the current pass over one namespace, and the result of the last whole pass.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Record {
    /// The byte at which the current pass resumes, or 0 between passes.
    pub next_offset: u64,
    /// The number of bad blocks that the current pass has found before `next_offset`.
    pub bad_blocks_so_far: u64,
    /// When the last whole pass ended, in seconds since 1970, or 0 if there has been none.
    pub completed_at: u64,
    /// The number of bad blocks that the last whole pass found.
    pub bad_blocks: u64,
}

/// The file of a namespace's record. It is named after the WWID, because a disk's name changes from
/// boot to boot. The target chooses the WWID, so all but harmless characters are escaped.
fn file(folder: &Path, wwid: &str) -> PathBuf {
    let escape = |byte: u8| match byte.is_ascii_alphanumeric() || b"-.".contains(&byte) {
        true => char::from(byte).to_string(),
        false => format!("%{byte:02x}"),
    };
    folder.join(String::from_iter(wwid.bytes().map(escape)) + ".json")
}

impl Record {
    /// Reads the record of `wwid`. A namespace with no file gets the default, as never having been
    /// read.
    pub fn load(folder: &Path, wwid: &str) -> Result<Self> {
        let file = file(folder, wwid);
        let record = match fs::read(&file) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Self::default()),
            bytes => bytes
                .map_err(anyhow::Error::from)
                .and_then(|bytes| Ok(serde_json::from_slice(&bytes)?)),
        };
        record.with_context(|| format!("cannot read {}", file.display()))
    }

    /// Replaces the record of `wwid` by a rename, so that a loss of power leaves either the old
    /// record or the new one.
    pub fn save(&self, folder: &Path, wwid: &str) -> Result<()> {
        let file = file(folder, wwid);
        let save = || {
            fs::create_dir_all(folder)?;
            let mut new = tempfile::Builder::new()
                .permissions(PermissionsExt::from_mode(0o644))
                .tempfile_in(folder)?;
            writeln!(new, "{}", serde_json::to_string(self)?)?;
            new.as_file().sync_all()?;
            new.persist(&file)?;
            anyhow::Ok(())
        };
        save().with_context(|| format!("cannot write {}", file.display()))
    }

    /// Whether the namespace should be read: a pass is under way, or the last one ended at least
    /// `days` days before `now`. A `completed_at` in the future comes from a wrong clock, and must
    /// not put the scrub off. A disk that had bad blocks is read daily, because only a new pass
    /// ends its alert.
    pub fn is_due(&self, days: u64, now: u64) -> bool {
        let days = if self.bad_blocks == 0 {
            days
        } else {
            days.min(1)
        };
        let age = now.checked_sub(self.completed_at);
        self.next_offset != 0 || age.is_none_or(|age| age >= days.saturating_mul(DAY_S))
    }

    /// The record once the pass that is under way has reached its end.
    pub fn completed(&self, now: u64) -> Self {
        Self {
            completed_at: now,
            bad_blocks: self.bad_blocks_so_far,
            ..Self::default()
        }
    }
}
