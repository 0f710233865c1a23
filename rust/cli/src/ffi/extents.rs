// SPDX-License-Identifier: GPL-2.0

//! The two ioctls that relate files to places on a device: `FS_IOC_GETFSMAP` and `FS_IOC_FIEMAP`.

use std::{fs::File, ops::Range, os::fd::AsRawFd};

/// The records that one call may return.
const ROOM: usize = 128;

/// `struct fsmap`: one owner of some bytes of a file system's device.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Claim {
    device: u32,
    pub flags: u32,
    physical: u64,
    pub owner: u64,
    offset: u64,
    length: u64,
    reserved: [u64; 3],
}

/// `struct fsmap_head`.
#[derive(Default)]
#[repr(C)]
struct MapHead {
    flags: [u32; 2],
    count: u32,
    entries: u32,
    reserved: [u64; 6],
    keys: [Claim; 2],
}

/// `struct fiemap`.
#[derive(Default)]
#[repr(C)]
struct FileHead {
    start: u64,
    length: u64,
    flags: u32,
    entries: u32,
    count: u32,
    reserved: u32,
}

/// `struct fiemap_extent`.
#[derive(Clone, Copy, Default)]
#[repr(C)]
struct Extent {
    logical: u64,
    physical: u64,
    length: u64,
    reserved: [u64; 2],
    flags: u32,
    more_reserved: [u32; 3],
}

/// The argument of either ioctl.
#[repr(C)]
struct Query<H, R>(H, [R; ROOM]);

mod ioctl {
    nix::ioctl_readwrite!(get_fs_map, b'X', 59, super::MapHead);
    nix::ioctl_readwrite!(get_file_map, b'f', 11, super::FileHead);
}

/// Who owns byte `place` of the device with the number `device`, in the file system that has
/// `file`.
pub fn claims(file: &File, device: u32, place: u64) -> nix::Result<Vec<Claim>> {
    let low = Claim {
        device,
        physical: place,
        ..Claim::default()
    };
    let high = Claim {
        flags: u32::MAX,
        physical: place + 511,
        owner: u64::MAX,
        offset: u64::MAX,
        ..low
    };
    let head = MapHead {
        count: ROOM as u32,
        keys: [low, high],
        ..MapHead::default()
    };
    let mut query = Query(head, [Claim::default(); ROOM]);
    // SAFETY: The pointer is to the whole query, in which the head is followed by `count` records.
    unsafe { ioctl::get_fs_map(file.as_raw_fd(), (&raw mut query).cast()) }?;
    let has_place = |claim: &Claim| {
        claim.device == device && (claim.physical..claim.physical + claim.length).contains(&place)
    };
    Ok(query
        .1
        .into_iter()
        .take(query.0.entries as usize)
        .filter(has_place)
        .collect())
}

/// The bytes of its device that hold the data of `file`.
pub fn extents(file: &File) -> nix::Result<Vec<Range<u64>>> {
    /// The flags of an extent that has no place yet, and of one that lies within its inode.
    const NOWHERE: u32 = 0x002 | 0x200;
    let (mut all, mut start) = (Vec::new(), 0);
    loop {
        let head = FileHead {
            start,
            length: u64::MAX,
            count: ROOM as u32,
            ..FileHead::default()
        };
        let mut query = Query(head, [Extent::default(); ROOM]);
        // SAFETY: The pointer is to the whole query, in which the head is followed by `count`
        // records.
        unsafe { ioctl::get_file_map(file.as_raw_fd(), (&raw mut query).cast()) }?;
        let found = &query.1[..ROOM.min(query.0.entries as usize)];
        let placed = found.iter().filter(|extent| extent.flags & NOWHERE == 0);
        all.extend(placed.map(|extent| extent.physical..extent.physical + extent.length));
        match found.get(ROOM - 1) {
            Some(last) => start = last.logical + last.length,
            None => return Ok(all),
        }
    }
}
