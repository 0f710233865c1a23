// SPDX-License-Identifier: GPL-2.0

//! The maps of stacked devices, over a fake sysfs.

use std::{collections::HashMap, fs, os::unix::fs::symlink, path::PathBuf};
use tools::stack::Stack;

struct Machine {
    sysfs: tempfile::TempDir,
    tables: HashMap<String, String>,
    count: u32,
}

impl Machine {
    /// Makes a machine with the disks `a`, `b` and `c`, whose numbers are 9:0 to 9:2.
    fn new() -> Self {
        let mut machine = Self {
            sysfs: tempfile::tempdir().unwrap(),
            tables: HashMap::new(),
            count: 0,
        };
        for name in ["a", "b", "c"] {
            machine.add(name, 100_000, &[]);
        }
        machine
    }

    fn write(&self, file: &str, value: impl ToString) {
        let file = self.sysfs.path().join("devices").join(file);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(file, value.to_string() + "\n").unwrap();
    }

    fn link(&self, link: &str, folder: &str) {
        let link: PathBuf = self.sysfs.path().join(link);
        fs::create_dir_all(link.parent().unwrap()).unwrap();
        symlink(self.sysfs.path().join("devices").join(folder), link).unwrap();
    }

    /// Returns the device's number.
    fn add(&mut self, folder: &str, sectors: u64, slaves: &[&str]) -> String {
        let (name, number) = (
            folder.rsplit('/').next().unwrap(),
            format!("9:{}", self.count),
        );
        self.count += 1;
        self.write(&format!("{folder}/dev"), &number);
        self.write(&format!("{folder}/size"), sectors);
        self.write(&format!("{folder}/queue/logical_block_size"), 512);
        self.link(&format!("class/block/{name}"), folder);
        self.link(&format!("dev/block/{number}"), folder);
        for slave in slaves {
            self.link(&format!("devices/{folder}/slaves/{slave}"), slave);
            self.link(&format!("class/block/{slave}/holders/{name}"), folder);
        }
        number
    }

    fn partition(&mut self, start: u64, sectors: u64) {
        self.add("a/a1", sectors, &[]);
        self.write("a/a1/partition", 1);
        self.write("a/a1/start", start);
    }

    fn dm(&mut self, name: &str, sectors: u64, slaves: &[&str], table: &str) {
        let number = self.add(name, sectors, slaves);
        self.write(&format!("{name}/dm/name"), name);
        self.tables.insert(number, table.into());
    }

    /// Adds an array `md0` with chunks of 8 sectors. `members` has each member's name and its
    /// sectors of data, which start at sector 16.
    fn md(&mut self, level: &str, layout: u32, sectors: u64, members: &[(&str, u64)]) {
        self.add(
            "md0",
            sectors,
            &Vec::from_iter(members.iter().map(|member| member.0)),
        );
        let write = |file: &str, value: &dyn ToString| {
            self.write(&format!("md0/md/{file}"), value.to_string())
        };
        write("level", &level);
        write("layout", &layout);
        write("chunk_size", &4096);
        write("reshape_position", &"none");
        write("raid_disks", &members.len());
        write("component_size", &(members[0].1 / 2));
        for (slot, (name, size)) in members.iter().enumerate() {
            write(&format!("dev-{name}/slot"), &slot);
            write(&format!("dev-{name}/offset"), &16);
            write(&format!("dev-{name}/size"), &(size / 2));
            self.link(&format!("devices/md0/md/dev-{name}/block"), name);
        }
    }

    fn stack(&self) -> Stack {
        let tables = self.tables.clone();
        Stack::new(
            self.sysfs.path().into(),
            Box::new(move |number| tables.get(number).cloned()),
        )
    }
}

fn above(stack: &Stack, disk: &str, sector: u64) -> String {
    let describe = |place: tools::stack::Place| {
        format!(
            "{}@{}",
            place.device.name,
            place.sector.map_or("?".into(), |sector| sector.to_string())
        )
    };
    Vec::from_iter(stack.above(disk, sector).into_iter().map(describe)).join(" ")
}

#[test]
fn a_sector_is_followed_through_a_partition_a_crypt_map_and_a_volume_of_two_parts() {
    let mut machine = Machine::new();
    machine.partition(2048, 50_000);
    machine.dm(
        "secret",
        40_000,
        &["a1"],
        "0 40000 crypt aes-xts-plain64 :64:logon:key 0 9:3 4096 1 allow_discards",
    );
    machine.dm(
        "volume",
        300,
        &["secret", "b"],
        "0 100 linear 9:1 500\n100 200 linear 9:4 1000\n",
    );
    let stack = machine.stack();
    assert_eq!(above(&stack, "a", 7151), "a1@5103 secret@1007 volume@107");
    assert_eq!(above(&stack, "a", 7344), "a1@5296 secret@1200");
    assert_eq!(above(&stack, "a", 2050), "a1@2");
    assert_eq!(above(&stack, "a", 2047), "");
    assert_eq!(above(&stack, "b", 599), "volume@99");
    assert_eq!(
        stack.below("volume", 90..110),
        [("b".into(), 590..600), ("a".into(), 7144..7154)]
    );
    assert_eq!(stack.device("volume").unwrap().node, "/dev/mapper/volume");
}

#[test]
fn a_map_that_is_not_understood_gives_the_volume_and_no_place() {
    for table in [
        "0 100 thin 9:0 7",
        "0 100 linear 9:0",
        "0 100 striped 1 0 9:0 0",
        "",
        "nonsense",
    ] {
        let mut machine = Machine::new();
        machine.dm("odd", 100, &["a"], table);
        machine.dm("top", 100, &["odd"], "0 100 linear 9:3 0");
        assert_eq!(above(&machine.stack(), "a", 5), "odd@?", "{table}");
        assert_eq!(
            machine.stack().below("top", 0..1),
            [("a".into(), 0..100_000)],
            "{table}"
        );
    }
    for (level, layout, reshape) in [
        ("raid5", 2, "none"),
        ("raid10", 0x40201, "none"),
        ("raid10", 0x102, "64"),
    ] {
        let mut machine = Machine::new();
        machine.md(level, layout, 96, &[("a", 64), ("b", 64), ("c", 64)]);
        machine.write("md0/md/reshape_position", reshape);
        assert_eq!(above(&machine.stack(), "b", 20), "md0@?", "{level}");
    }
}

#[test]
fn raid0_is_followed_in_its_first_zone_only() {
    let mut machine = Machine::new();
    machine.md("raid0", 0, 192, &[("a", 64), ("b", 128)]);
    assert_eq!(above(&machine.stack(), "b", 16 + 63), "md0@127");
    assert_eq!(above(&machine.stack(), "b", 16 + 64), "md0@?");
}

/// The legs and the rows of a chunk's copies, worked out from the array's side, as md does.
fn copies(
    chunk: u64,
    legs: u64,
    rows: u64,
    (near, far, is_offset): (u64, u64, bool),
) -> Vec<(u64, u64)> {
    let places = (0..near).map(|copy| chunk * near + copy);
    let repeat = |place: u64| {
        (0..far).map(move |again| {
            let row = if is_offset {
                place / legs * far + again
            } else {
                place / legs + again * (rows / far)
            };
            ((place + again * near) % legs, row)
        })
    };
    places.flat_map(repeat).collect()
}

#[test]
fn every_copy_of_every_sector_of_a_striped_device_is_found_both_ways() {
    let (names, rows) = (["a", "b", "c"], 12);
    let shapes = [
        (1, 1, false),
        (2, 1, false),
        (1, 2, false),
        (1, 2, true),
        (3, 1, false),
        (1, 3, true),
    ];
    for (legs, shape @ (near, far, is_offset)) in [2, 3]
        .into_iter()
        .flat_map(|legs| shapes.map(|shape| (legs, shape)))
    {
        for is_dm in [false, true]
            .into_iter()
            .filter(|&is_dm| near * far <= legs && (!is_dm || near * far == 1))
        {
            let (mut machine, members) = (Machine::new(), &names[..legs as usize]);
            let sectors = rows / far * legs / near * 8;
            if is_dm {
                let pairs = String::from_iter((0..legs).map(|leg| format!(" 9:{leg} 16")));
                machine.dm(
                    "md0",
                    sectors,
                    members,
                    &format!("0 {sectors} striped {legs} 8{pairs}"),
                );
            } else {
                let (level, layout) = (
                    if near * far == 1 { "raid0" } else { "raid10" },
                    near | (far << 8) | (u64::from(is_offset) << 16),
                );
                machine.md(
                    level,
                    layout as u32,
                    sectors,
                    &Vec::from_iter(members.iter().map(|&name| (name, rows * 8))),
                );
            }
            let stack = machine.stack();
            for sector in 0..sectors {
                let below = stack.below("md0", sector..sector + 1);
                for (leg, row) in copies(sector / 8, legs, rows, shape) {
                    let (disk, place) = (names[leg as usize], 16 + row * 8 + sector % 8);
                    assert_eq!(
                        above(&stack, disk, place),
                        format!("md0@{sector}"),
                        "{legs} legs as {shape:?}"
                    );
                    assert!(below
                        .iter()
                        .any(|(name, range)| name == disk && range.contains(&place)));
                }
            }
            assert_eq!(
                above(&stack, "a", 15) + &above(&stack, "a", 16 + rows * 8),
                ""
            );
        }
    }
}

#[test]
fn a_mirror_that_has_lost_a_member_is_read_on_the_others() {
    let mut machine = Machine::new();
    machine.md("raid1", 0, 64, &[("a", 64), ("b", 64), ("c", 64)]);
    machine.write("md0/md/dev-b/slot", "none");
    assert_eq!(
        machine.stack().below("md0", 8..100),
        [("a".into(), 24..80), ("c".into(), 24..80)]
    );
    assert_eq!(above(&machine.stack(), "c", 30), "md0@14");
}
