// SPDX-License-Identifier: GPL-2.0

//! Finds what a mounted XFS or ext4 keeps at given bytes of its device. Such a byte offset is
//! called a place here.
//!
//! `FS_IOC_GETFSMAP` identifies free space and most metadata and, on an XFS that has a reverse map,
//! gives the inode of a file. Only a walk through the folders gives an inode's names. Where the
//! inode is not known, as on ext4, the walk also asks `FS_IOC_FIEMAP` where each file's data is.
//! One walk serves all places.

use crate::ffi::extents::{extents, fsmaps, FsMap};
use crate::mounts::Mount;
use crate::system::{program, run};
use anyhow::{ensure, Context, Result};
use nix::fcntl::OFlag;
use std::collections::BTreeMap;
use std::fs::{self, File, Metadata};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

/// `FMR_OF_SPECIAL_OWNER`: the owner of an [`FsMap`] is not an inode.
const SPECIAL: u32 = 0x10;
/// `FMR_OF_ATTR_FORK` and `FMR_OF_EXTENT_MAP`: the bytes hold an inode's attributes or its extent
/// map, and not its data.
const OF_INODE_ITSELF: u32 = 0x02 | 0x04;
/// The special owner `FMR_OWN_FREE`.
const FREE: u64 = 1;
/// The special owner `FMR_OWN_UNKNOWN`.
const UNKNOWN: u64 = 2;
/// ext4 keeps its journal and other data of its own in the inodes up to this one.
const LAST_RESERVED_INODE: u64 = 10;

/// What sort of thing a place holds. If the answers for a place differ, the later variant wins.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    #[default]
    Unknown,
    #[serde(rename = "free space")]
    Free,
    File,
    Metadata,
}

/// What one place holds.
#[derive(Clone, Debug, Default)]
pub struct Owner {
    pub kind: Kind,
    /// Every name of the files that share the place, or of the file or folder whose metadata the
    /// place holds.
    pub files: Vec<PathBuf>,
    /// The inodes that `FS_IOC_GETFSMAP` has given for the place.
    inodes: Vec<u64>,
}

impl Owner {
    fn of(fsmaps: &[FsMap]) -> Self {
        let kind = |fsmap: &FsMap| match (fsmap.flags & SPECIAL != 0, fsmap.owner) {
            (true, FREE) => Kind::Free,
            (true, UNKNOWN) => Kind::Unknown,
            (false, _) if fsmap.flags & OF_INODE_ITSELF == 0 => Kind::File,
            _ => Kind::Metadata,
        };
        Self {
            kind: fsmaps.iter().map(kind).max().unwrap_or_default(),
            files: Vec::new(),
            inodes: fsmaps
                .iter()
                .filter(|fsmap| fsmap.flags & SPECIAL == 0)
                .map(|fsmap| fsmap.owner)
                .collect(),
        }
    }
}

/// Calls `visit` for `top` and for everything below `top` that is on the same file system. What
/// cannot be read is skipped, since the damage may well be in a folder.
fn walk(top: &Path, mut visit: impl FnMut(&Path, &Metadata)) -> Result<()> {
    let root = fs::metadata(top)?;
    visit(top, &root);
    let mut folders = vec![top.to_owned()];
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(folder)
            .into_iter()
            .flatten()
            .map_while(Result::ok)
        {
            if let Some(status) = entry
                .metadata()
                .ok()
                .filter(|status| status.dev() == root.dev())
            {
                visit(&entry.path(), &status);
                folders.extend(status.is_dir().then(|| entry.path()));
            }
        }
    }
    Ok(())
}

/// Walks the file system at `top`, and fills in `Owner::files` for each place in `owners`: by inode
/// where the inode is known, and otherwise by each file's extents.
fn find_names(top: &Path, owners: &mut BTreeMap<u64, Owner>) -> Result<()> {
    let mut by_inode = BTreeMap::<u64, Vec<u64>>::new();
    for (&place, owner) in owners.iter() {
        owner
            .inodes
            .iter()
            .for_each(|&inode| by_inode.entry(inode).or_default().push(place));
    }
    let unknown = Vec::from_iter(
        owners
            .iter()
            .filter(|(_, owner)| owner.kind == Kind::Unknown)
            .map(|(&place, _)| place),
    );
    if by_inode.is_empty() && unknown.is_empty() {
        return Ok(());
    }
    let flags = OFlag::O_NOFOLLOW | OFlag::O_NONBLOCK | OFlag::O_NOATIME;
    walk(top, |path, status| {
        let mut places = by_inode.get(&status.ino()).cloned().unwrap_or_default();
        if !unknown.is_empty() && (status.is_file() || status.is_dir()) && status.blocks() != 0 {
            let file = File::options()
                .read(true)
                .custom_flags(flags.bits())
                .open(path);
            for extent in file
                .ok()
                .and_then(|file| extents(&file).ok())
                .unwrap_or_default()
            {
                let [first, end] = [extent.start, extent.end]
                    .map(|edge| unknown.partition_point(|&place| place < edge));
                places.extend(&unknown[first..end]);
            }
        }
        for place in places {
            let owner = owners.entry(place).or_default();
            owner.kind = owner.kind.max(if status.is_dir() {
                Kind::Metadata
            } else {
                Kind::File
            });
            owner.files.push(path.to_owned());
        }
    })
}

/// Marks as metadata the unknown places that belong to ext4's reserved inodes. A place that no file
/// has is mostly in the journal, and only `debugfs` can tell.
fn find_journal(mount: &Mount, node: &str, owners: &mut BTreeMap<u64, Owner>) -> Result<()> {
    let block_size = nix::sys::statvfs::statvfs(&mount.point)?.block_size();
    let mut unknown = Vec::from_iter(
        owners
            .iter_mut()
            .filter(|(_, owner)| owner.kind == Kind::Unknown),
    );
    for batch in unknown.chunks_mut(256) {
        let request = batch.iter().fold("icheck".to_owned(), |text, (place, _)| {
            format!("{text} {}", **place / block_size)
        });
        // `icheck` prints a line of titles, and then a block and its inode on each line.
        let answer = run(program("debugfs").args(["-R", &request, node]))?;
        for ((_, owner), line) in batch.iter_mut().zip(answer.lines().skip(1)) {
            let inode = line
                .split_whitespace()
                .nth(1)
                .and_then(|word| word.parse::<u64>().ok());
            if inode.is_some_and(|inode| inode <= LAST_RESERVED_INODE) {
                owner.kind = Kind::Metadata;
            }
        }
    }
    Ok(())
}

/// Finds the owner of each of `places`, which are byte offsets on `node`, the device of `mount`.
pub fn find(
    mount: &Mount,
    node: &str,
    places: impl Iterator<Item = u64>,
) -> Result<BTreeMap<u64, Owner>> {
    ensure!(
        ["xfs", "ext4"].contains(&mount.kind.as_str()),
        "{} is neither XFS nor ext4",
        mount.kind
    );
    let top = File::open(&mount.point)?;
    let device = top.metadata()?.dev();
    let number = format!(
        "{}:{}",
        nix::sys::stat::major(device),
        nix::sys::stat::minor(device)
    );
    ensure!(
        number == mount.number,
        "another mount hides the file system"
    );
    let device = u32::try_from(device).context("the device's number is too large")?;
    // `FS_IOC_GETFSMAP` may fail on a damaged file system. The error is ignored, because
    // `find_names` may still find the file.
    let owner = |place| {
        (
            place,
            Owner::of(&fsmaps(&top, device, place).unwrap_or_default()),
        )
    };
    let mut owners = BTreeMap::from_iter(places.map(owner));
    find_names(&mount.point, &mut owners)?;
    if mount.kind == "ext4" {
        // If `debugfs` is missing or fails, the journal's places stay `Kind::Unknown`.
        let _ = find_journal(mount, node, &mut owners);
    }
    for owner in owners.values_mut() {
        owner.files.sort();
        owner.files.dedup();
    }
    Ok(owners)
}
