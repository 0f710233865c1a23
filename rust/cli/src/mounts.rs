// SPDX-License-Identifier: GPL-2.0

//! The file systems that are mounted.

use anyhow::{Context, Result};
use std::{ffi::OsString, fs, os::unix::ffi::OsStringExt, path::PathBuf};

/// One line of `/proc/self/mountinfo`.
#[derive(Debug, PartialEq, Eq)]
pub struct Mount {
    /// The major and the minor number of the file system's device, such as `254:3`.
    pub number: String,
    /// The folder of the file system that is mounted, which is `/` unless this is a bind mount.
    pub root: PathBuf,
    pub point: PathBuf,
    /// The type of the file system, such as `xfs`.
    pub kind: String,
}

/// Decodes a path of `mountinfo`, in which the kernel writes a space, a tab, a newline or a
/// backslash as a backslash and three octal digits.
fn unescape(field: &[u8]) -> Option<PathBuf> {
    let mut pieces = field.split(|&byte| byte == b'\\');
    let mut path = pieces.next()?.to_vec();
    for piece in pieces {
        let (digits, rest) = piece.split_at_checked(3)?;
        path.push(u8::from_str_radix(std::str::from_utf8(digits).ok()?, 8).ok()?);
        path.extend(rest);
    }
    Some(OsString::from_vec(path).into())
}

/// Reads the text of `/proc/self/mountinfo`.
pub fn parse(text: &[u8]) -> Vec<Mount> {
    let mount = |line: &[u8]| {
        let fields = Vec::from_iter(line.split(|&byte| byte == b' '));
        let kind = fields
            .iter()
            .skip(6)
            .skip_while(|&&field| field != b"-")
            .nth(1)?;
        Some(Mount {
            number: String::from_utf8_lossy(fields[2]).into_owned(),
            root: unescape(fields[3])?,
            point: unescape(fields[4])?,
            kind: String::from_utf8_lossy(kind).into_owned(),
        })
    };
    text.split(|&byte| byte == b'\n')
        .filter_map(mount)
        .collect()
}

pub fn read() -> Result<Vec<Mount>> {
    Ok(parse(
        &fs::read("/proc/self/mountinfo").context("cannot list the mounts")?,
    ))
}
