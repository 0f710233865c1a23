// SPDX-License-Identifier: GPL-2.0

//! The files that hold the saved list.

use anyhow::{Context, Result};
use std::fs::{self, File, Permissions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{fchown, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use tempfile::NamedTempFile;
use tools::output::join;
use tools::saved::{self, Entry, List};

/// Our own file, and the one that distributions' packages of the classic tool used.
const PATHS: [&str; 2] = ["/var/rxe/rxe", "/var/lib/rxe/rxe"];

/// The saved list, with one element for each of [`PATHS`] that exists. If neither exists, the store
/// has our own file with an empty list.
pub struct Store(Vec<(PathBuf, List)>);

fn read(path: &Path) -> io::Result<Vec<u8>> {
    match fs::read(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
        result => result,
    }
}

impl Store {
    pub fn load() -> Result<Self> {
        let mut paths = Vec::from(PATHS.map(PathBuf::from));
        paths.retain(|path| !matches!(path.try_exists(), Ok(false)));
        // One of the two paths may be a symbolic link to the other.
        paths.dedup_by_key(|path| fs::canonicalize(&path).unwrap_or_else(|_| path.clone()));
        if paths.is_empty() {
            paths.push(PATHS[0].into());
        }
        let load = |path: PathBuf| {
            let parse = || List::parse(&read(&path)?);
            let list = parse().with_context(|| format!("cannot read {}", path.display()))?;
            Ok((path, list))
        };
        paths.into_iter().map(load).collect::<Result<_>>().map(Self)
    }

    /// The names of the files, for a message.
    pub fn describe(&self) -> String {
        join(self.0.iter().map(|(path, _)| path.display()), " and ")
    }

    pub fn entries(&self) -> Vec<Entry> {
        saved::merge(self.0.iter().flat_map(|(_, list)| list.entries()))
    }

    /// Puts `entry` in the file that already lists the interface, or else in the first file.
    pub fn add(&mut self, entry: &Entry) -> Result<()> {
        let mut lists = self.0.iter().map(|(_, list)| list);
        let index = lists.position(|list| list.find(&entry.name).is_some());
        self.0[index.unwrap_or(0)].1.add(entry)
    }

    pub fn remove(&mut self, unwanted: impl Fn(&str) -> bool) {
        for (_, list) in &mut self.0 {
            list.remove(&unwanted);
        }
    }

    /// Writes the files that have changed. The caller holds the lock of `actions::Session`.
    pub fn save(&self) -> Result<()> {
        for (path, list) in &self.0 {
            let bytes = list.to_bytes();
            if !read(path).is_ok_and(|old| old == bytes) {
                replace(path, &bytes)
                    .with_context(|| format!("cannot save the change in {}", path.display()))?;
            }
        }
        Ok(())
    }
}

/// Replaces a file in one step, keeping its owner, its mode and a symbolic link to it.
fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let path = fs::canonicalize(path).unwrap_or_else(|_| path.into());
    let dir = path.parent().unwrap_or(Path::new("/"));
    fs::create_dir_all(dir)?;

    let mut new = NamedTempFile::new_in(dir)?;
    let old = fs::metadata(&path).ok();
    if let Some(old) = &old {
        fchown(new.as_file(), Some(old.uid()), Some(old.gid()))?;
    }
    let mode = old.map_or(Permissions::from_mode(0o644), |old| old.permissions());
    new.as_file().set_permissions(mode)?;
    new.write_all(bytes)?;
    new.as_file().sync_all()?;
    new.persist(&path)?;
    File::open(dir)?.sync_all()
}
