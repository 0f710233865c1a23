// SPDX-License-Identifier: GPL-2.0

//! This machine's block devices, and what is stacked on what, from sysfs and dm's tables.
//!
//! [`Stack::below`] finds the disks under a volume, and [`Stack::above`] the volumes over a sector
//! of a disk. A map that is not understood becomes [`Layout::Unknown`], and is never guessed at.

use crate::layout::{Layout, Leg, Segment, Stripes};
use crate::system::{link_name, list, program, read, run};
use std::{
    cell::RefCell,
    collections::HashMap,
    fs,
    ops::Range,
    path::{Path, PathBuf},
    rc::Rc,
};

/// A block device: a disk, a partition, or a device of dm or md.
pub struct Device {
    /// The kernel's name, such as `dm-3`.
    pub name: String,
    /// The path by which people know the device, such as `/dev/mapper/vg-data`.
    pub node: String,
    /// The major and the minor number, such as `254:3`.
    pub number: String,
    pub sectors: u64,
    pub block_bytes: u64,
    /// How the device maps to the devices below it. A disk at the bottom has no segments.
    segments: Vec<Segment>,
    /// The names of the device's partitions, and of the devices in its `holders` folder.
    users: Vec<String>,
}

impl Device {
    pub fn has_users(&self) -> bool {
        !self.users.is_empty()
    }
}

/// Where a sector of a disk appears in a device that is stacked on the disk. `sector` counts in
/// `device`, and is `None` if the layout of `device` is unknown.
pub struct Place {
    pub device: Rc<Device>,
    pub sector: Option<u64>,
}

/// Gives the table of the dm device that has a number such as `254:3`.
type Tables = Box<dyn Fn(&str) -> Option<String>>;

/// The block devices of a machine. Each is read when it is first asked for, and is then cached.
pub struct Stack {
    sysfs: PathBuf,
    tables: Tables,
    known: RefCell<HashMap<String, Option<Rc<Device>>>>,
}

fn ask_dmsetup(number: &str) -> Option<String> {
    let (major, minor) = number.split_once(':')?;
    run(program("dmsetup").args(["table", "--major", major, "--minor", minor])).ok()
}

/// A segment that starts at the stacked device's first sector.
fn whole(len: u64, layout: Layout, legs: Vec<Option<Leg>>) -> Segment {
    Segment {
        start: 0,
        len,
        layout,
        legs,
    }
}

/// The layout of an md array whose folder `md` is `dir`, and whose smallest member has `least`
/// sectors.
fn md_layout(dir: &Path, least: u64) -> Option<Layout> {
    let is_reshaping = read::<u64>(dir.join("reshape_position")).is_some();
    let level = read::<String>(dir.join("level")).filter(|_| !is_reshaping)?;
    if level == "raid1" {
        return Some(Layout::Copies);
    }
    let chunk = read::<u64>(dir.join("chunk_size")).filter(|&bytes| bytes >= 512)? / 512;
    let raid0 = Stripes {
        chunk,
        leg_len: least / chunk * chunk,
        near: 1,
        far: 1,
        is_offset: false,
    };
    if level == "raid0" {
        return Some(Layout::Striped(raid0));
    }
    // RAID 10's `layout` has the near copies in bits 0 to 7, the far copies in bits 8 to 15, and
    // the offset flag in bit 16. Higher bits divide the legs into sets, each with its own far
    // copies, which `Stripes` cannot describe.
    let bits =
        read::<u64>(dir.join("layout")).filter(|bits| level == "raid10" && bits >> 17 == 0)?;
    let (near, far, is_offset) = (bits & 0xff, (bits >> 8) & 0xff, bits >> 16 == 1);
    let leg_len = read::<u64>(dir.join("component_size"))? * 2;
    (near != 0 && far != 0).then_some(Layout::Striped(Stripes {
        leg_len,
        near,
        far,
        is_offset,
        ..raid0
    }))
}

/// The segments of an md array of `sectors` sectors, whose folder `md` is `dir`.
fn md_segments(dir: &Path, sectors: u64) -> Option<Vec<Segment>> {
    let mut legs = vec![None; read(dir.join("raid_disks"))?];
    let mut sizes = Vec::new();
    for member in list(dir)
        .iter()
        .filter(|name| name.starts_with("dev-"))
        .map(|name| dir.join(name))
    {
        // A spare has no slot.
        if let Some(slot) = read::<usize>(member.join("slot")) {
            *legs.get_mut(slot)? = Some(Leg {
                device: link_name(member.join("block"))?,
                offset: read(member.join("offset"))?,
            });
            sizes.push(read::<u64>(member.join("size"))? * 2);
        }
    }
    let layout = md_layout(dir, sizes.iter().copied().min()?)?;
    let Layout::Striped(Stripes { leg_len, .. }) = layout else {
        return Some(vec![whole(sectors, layout, legs)]);
    };
    // RAID 0 over members of unequal sizes has further zones, in the rest of the larger ones.
    let len = sectors.min(leg_len * legs.len() as u64);
    let rest_of = |leg: &Option<Leg>| {
        leg.clone().map(|leg| Leg {
            offset: leg.offset + leg_len,
            ..leg
        })
    };
    let rest = Segment {
        start: len,
        ..whole(
            sectors - len,
            Layout::Unknown,
            legs.iter().map(rest_of).collect(),
        )
    };
    Some(
        [whole(len, layout, legs), rest]
            .into_iter()
            .filter(|segment| segment.len != 0)
            .collect(),
    )
}

impl Stack {
    pub fn of_this_machine() -> Self {
        Self::new("/sys".into(), Box::new(ask_dmsetup))
    }

    /// Reads devices from the sysfs at `sysfs`, and dm's tables from `tables`. Tests fake both.
    pub fn new(sysfs: PathBuf, tables: Tables) -> Self {
        Self {
            sysfs,
            tables,
            known: RefCell::default(),
        }
    }

    /// The kernel's name for the block device that has a number such as `254:3`.
    pub fn name_of(&self, number: &str) -> Option<String> {
        link_name(self.sysfs.join("dev/block").join(number)).filter(|_| !number.contains('/'))
    }

    /// Reads a line of a dm table: the start, the length, the target, and the target's arguments.
    fn dm_segment(&self, line: &str) -> Option<Segment> {
        let [start, len, target, arguments @ ..] = &Vec::from_iter(line.split_whitespace())[..]
        else {
            return None;
        };
        let leg = |number: &str, offset: &str| {
            Some(Leg {
                device: self.name_of(number)?,
                offset: offset.parse().ok()?,
            })
        };
        let every_device = || Vec::from_iter(arguments.iter().filter_map(|word| leg(word, "0")));
        let len = len.parse::<u64>().ok()?;
        let (layout, legs) = match (*target, arguments) {
            ("linear", [number, offset]) | ("crypt", [_, _, _, number, offset, ..]) => {
                (Layout::Copies, vec![leg(number, offset)?])
            }
            ("multipath" | "snapshot-origin", _) => (Layout::Copies, every_device()),
            ("striped", [_, chunk, pairs @ ..]) => {
                let legs = Option::<Vec<_>>::from_iter(
                    pairs.chunks_exact(2).map(|pair| leg(pair[0], pair[1])),
                )?;
                let (chunk, leg_len) = (
                    chunk.parse().ok().filter(|&chunk| chunk != 0)?,
                    len.checked_div(legs.len() as u64)?,
                );
                (
                    Layout::Striped(Stripes {
                        chunk,
                        leg_len,
                        near: 1,
                        far: 1,
                        is_offset: false,
                    }),
                    legs,
                )
            }
            _ => (Layout::Unknown, every_device()),
        };
        Some(Segment {
            start: start.parse().ok()?,
            len,
            layout,
            legs: legs.into_iter().map(Some).collect(),
        })
    }

    fn read_device(&self, name: &str) -> Option<Device> {
        let dir = fs::canonicalize(self.sysfs.join("class/block").join(name)).ok()?;
        let (number, sectors) = (read::<String>(dir.join("dev"))?, read(dir.join("size"))?);
        let (dm_name, start) = (read::<String>(dir.join("dm/name")), read(dir.join("start")));
        let disk = if start.is_some() { dir.parent()? } else { &dir };
        let segments = match (start, &dm_name) {
            (Some(offset), _) => {
                let device = disk.file_name()?.to_string_lossy().into_owned();
                Some(vec![whole(
                    sectors,
                    Layout::Copies,
                    vec![Some(Leg { device, offset })],
                )])
            }
            (_, Some(_)) => (self.tables)(&number)
                .and_then(|table| table.lines().map(|line| self.dm_segment(line)).collect()),
            _ => md_segments(&dir.join("md"), sectors),
        };
        // The paths of the NVMe core's multipath are not listed in `slaves`, so a multipath disk
        // counts as the bottom of the stack.
        let slaves = Vec::from_iter(
            list(dir.join("slaves"))
                .into_iter()
                .map(|device| Some(Leg { device, offset: 0 })),
        );
        let unknown = || {
            Vec::from_iter((!slaves.is_empty()).then(|| whole(sectors, Layout::Unknown, slaves)))
        };
        let partitions = list(&dir)
            .into_iter()
            .filter(|entry| dir.join(entry).join("partition").exists());
        Some(Device {
            name: name.to_owned(),
            node: dm_name.map_or_else(
                || format!("/dev/{name}"),
                |name| format!("/dev/mapper/{name}"),
            ),
            number,
            sectors,
            block_bytes: read(disk.join("queue/logical_block_size"))?,
            segments: segments
                .filter(|segments| !segments.is_empty())
                .unwrap_or_else(unknown),
            users: partitions.chain(list(dir.join("holders"))).collect(),
        })
    }

    /// The device that the kernel calls `name`, as it was when it was first asked for.
    pub fn device(&self, name: &str) -> Option<Rc<Device>> {
        let mut known = self.known.borrow_mut();
        known
            .entry(name.to_owned())
            .or_insert_with(|| self.read_device(name).map(Rc::new))
            .clone()
    }

    /// Empties the cache of devices, because dm's tables can change during a long scrub.
    pub fn clear_cache(&self) {
        self.known.take();
    }

    /// Maps the sectors `range` of the device `name` to the disks at the bottom of the stack. Each
    /// disk's range includes the sectors that hold the data, and may be wider.
    pub fn below(&self, name: &str, range: Range<u64>) -> Vec<(String, Range<u64>)> {
        let Some(device) = self
            .device(name)
            .filter(|device| range.start < device.sectors)
        else {
            return Vec::new();
        };
        let range = range.start..range.end.min(device.sectors);
        if device.segments.is_empty() {
            return vec![(name.to_owned(), range)];
        }
        let legs = device
            .segments
            .iter()
            .flat_map(|segment| segment.below(&range));
        legs.flat_map(|(leg, range)| self.below(leg, range))
            .collect()
    }

    /// The devices that are stacked on `sector` of `name`, from the bottom up. A branch ends with
    /// the first device whose map is unknown.
    pub fn above(&self, name: &str, sector: u64) -> Vec<Place> {
        let mut places = Vec::new();
        let users = self
            .device(name)
            .map_or_else(Vec::new, |device| device.users.clone());
        for device in users.iter().filter_map(|user| self.device(user)) {
            let mut sectors = Vec::from_iter(
                device
                    .segments
                    .iter()
                    .flat_map(|segment| segment.above(name, sector)),
            );
            sectors.dedup();
            for sector in sectors {
                places.push(Place {
                    device: device.clone(),
                    sector,
                });
                places.extend(
                    sector.map_or_else(Vec::new, |sector| self.above(&device.name, sector)),
                );
            }
        }
        places
    }
}
