// SPDX-License-Identifier: GPL-2.0

//! The file that holds the saved list.

use anyhow::{Context, Result};
use std::{
    fs::{self, File, Permissions},
    io::{self, ErrorKind, Write},
    os::unix::fs::{fchown, MetadataExt, PermissionsExt},
    path::Path,
};
use tempfile::NamedTempFile;
use tools::saved::List;

pub const PATH: &str = "/var/rxe/rxe";

fn read() -> io::Result<Vec<u8>> {
    match fs::read(PATH) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
        result => result,
    }
}

/// The saved list, which is empty if there is no file.
pub fn load() -> Result<List> {
    let load = || List::parse(&read()?);
    load().with_context(|| format!("cannot read {PATH}"))
}

/// Writes the list, if it has changed. The caller holds the lock.
pub fn save(list: &List) -> Result<()> {
    let bytes = list.to_bytes();
    if read().is_ok_and(|old| old == bytes) {
        return Ok(());
    }
    replace(&bytes).with_context(|| format!("cannot save the change in {PATH}"))
}

/// Replaces the file in one step, keeping its owner, its mode and a symbolic link to it.
fn replace(bytes: &[u8]) -> io::Result<()> {
    let path = fs::canonicalize(PATH).unwrap_or_else(|_| PATH.into());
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
