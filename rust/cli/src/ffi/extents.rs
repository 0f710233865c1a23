// SPDX-License-Identifier: GPL-2.0

//! The two ioctls that relate files to places on a device: `FS_IOC_GETFSMAP` and `FS_IOC_FIEMAP`.

use std::{fs::File, ops::Range, os::fd::AsRawFd};

/// The most records that one ioctl may return.
const MAX_RECORDS: usize = 128;

/// `struct fsmap`: a range of bytes on a file system's device, and one owner of that range.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct FsMap {
    device: u32,
    /// The `FMR_OF_*` flags.
    pub flags: u32,
    physical: u64,
    /// An inode number or, with the flag `FMR_OF_SPECIAL_OWNER`, one of the `FMR_OWN_*` values.
    pub owner: u64,
    offset: u64,
    length: u64,
    reserved: [u64; 3],
}

/// `struct fsmap_head`.
#[derive(Default)]
#[repr(C)]
struct FsMapHead {
    flags: [u32; 2],
    count: u32,
    entries: u32,
    reserved: [u64; 6],
    keys: [FsMap; 2],
}

/// `struct fiemap`.
#[derive(Default)]
#[repr(C)]
struct FiemapHead {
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
struct FiemapExtent {
    logical: u64,
    physical: u64,
    length: u64,
    reserved: [u64; 2],
    flags: u32,
    more_reserved: [u32; 3],
}

/// The argument of either ioctl: a head `H`, followed by room for the records `R` of the answer.
#[repr(C)]
struct Query<H, R>(H, [R; MAX_RECORDS]);

mod ioctl {
    nix::ioctl_readwrite!(get_fs_map, b'X', 59, super::FsMapHead);
    nix::ioctl_readwrite!(get_file_map, b'f', 11, super::FiemapHead);
}

/// Asks `FS_IOC_GETFSMAP` for the owners of byte `place` of the device with the number `device`.
/// `file` is any open file of the file system on that device.
pub fn fsmaps(file: &File, device: u32, place: u64) -> nix::Result<Vec<FsMap>> {
    let low = FsMap {
        device,
        physical: place,
        ..FsMap::default()
    };
    let high = FsMap {
        flags: u32::MAX,
        physical: place + 511,
        owner: u64::MAX,
        offset: u64::MAX,
        ..low
    };
    let head = FsMapHead {
        count: MAX_RECORDS as u32,
        keys: [low, high],
        ..FsMapHead::default()
    };
    let mut query = Query(head, [FsMap::default(); MAX_RECORDS]);
    // SAFETY: The kernel writes the head and at most `head.count` records after it. The pointer
    // is to the whole of `query`, which has room for that many.
    unsafe { ioctl::get_fs_map(file.as_raw_fd(), (&raw mut query).cast()) }?;
    let has_place = |fsmap: &FsMap| {
        fsmap.device == device && (fsmap.physical..fsmap.physical + fsmap.length).contains(&place)
    };
    Ok(query
        .1
        .into_iter()
        .take(query.0.entries as usize)
        .filter(has_place)
        .collect())
}

/// Asks `FS_IOC_FIEMAP` for the ranges of bytes, on the file system's device, that hold the data of
/// `file`.
pub fn extents(file: &File) -> nix::Result<Vec<Range<u64>>> {
    /// `FIEMAP_EXTENT_UNKNOWN` marks an extent that has no place on the device yet, and
    /// `FIEMAP_EXTENT_DATA_INLINE` one that lies within its inode.
    const NOWHERE: u32 = 0x002 | 0x200;
    let (mut all, mut start) = (Vec::new(), 0);
    loop {
        let head = FiemapHead {
            start,
            length: u64::MAX,
            count: MAX_RECORDS as u32,
            ..FiemapHead::default()
        };
        let mut query = Query(head, [FiemapExtent::default(); MAX_RECORDS]);
        // SAFETY: The kernel writes the head and at most `head.count` records after it. The pointer
        // is to the whole of `query`, which has room for that many.
        unsafe { ioctl::get_file_map(file.as_raw_fd(), (&raw mut query).cast()) }?;
        let found = &query.1[..MAX_RECORDS.min(query.0.entries as usize)];
        let placed = found.iter().filter(|extent| extent.flags & NOWHERE == 0);
        all.extend(placed.map(|extent| extent.physical..extent.physical + extent.length));
        match found.get(MAX_RECORDS - 1) {
            Some(last) => start = last.logical + last.length,
            None => return Ok(all),
        }
    }
}
