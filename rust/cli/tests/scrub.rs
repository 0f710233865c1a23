// SPDX-License-Identifier: GPL-2.0

//! What `scrub` makes of mounts, of a command's status, and of its own records.

use std::{ffi::OsStr, fs, os::unix::ffi::OsStrExt};
use tools::mounts;
use tools::outcome::{Outage, Outcome, PathState};
use tools::scrub_record::Record;

const DAY: u64 = 86400;

#[test]
fn a_mount_point_keeps_every_byte_of_its_name() {
    let mounts = mounts::parse(
        b"36 35 254:3 /sub /mnt/a\\040b\\012\\134\xff rw shared:1 - xfs /dev/x rw\n\ncut short\n\
        37 35 0:5 / /dev rw - devtmpfs none rw\n",
    );
    assert_eq!(mounts.len(), 2);
    assert_eq!(mounts[0].point, OsStr::from_bytes(b"/mnt/a b\n\\\xff"));
    assert_eq!((&*mounts[0].number, &*mounts[0].kind), ("254:3", "xfs"));
    assert_eq!(mounts[0].root, OsStr::new("/sub"));
    assert_eq!(mounts[1].kind, "devtmpfs");
}

#[test]
fn only_a_failed_check_or_a_failed_medium_is_damage() {
    let damage = Vec::from_iter((0..0x800).filter(|&code| Outcome::of(code) == Outcome::Damage));
    assert_eq!(damage, [0x006, 0x281, 0x282, 0x283, 0x284, 0x286]);
    // The flags "more" and "do not retry" change nothing.
    assert!((0..0x800).all(|code| Outcome::of(code) == Outcome::of(code | 0x6000)));
    assert!((0x300..0x400).all(|code| Outcome::of(code) == Outcome::NoPath));
    for (code, word) in [
        (0x083, "reservation"),
        (0x00b, "has gone"),
        (0x080, "shrunk"),
        (0x002, "status 0x2"),
    ] {
        assert!(matches!(Outcome::of(code), Outcome::Stop(cause) if cause.contains(word)));
    }
}

#[test]
fn an_outage_names_the_state_of_each_path() {
    let path = |name: &str, state: &str, ana: Option<&str>| PathState {
        controller: name.into(),
        state: state.into(),
        ana_state: ana.map(Into::into),
    };
    let gone = Outage::of(&[], None);
    assert!(gone.cause.contains("has gone") && !gone.may_pass);

    let standby = Outage::of(&[path("nvme1", "live", Some("inaccessible"))], None);
    assert!(
        standby
            .cause
            .contains("nvme1 has the ANA state inaccessible")
            && standby.is_standby
            && !standby.may_pass
    );
    assert_eq!(
        Outage::of(&[path("nvme1", "live", None)], Some(0x4302)),
        standby
    );

    let mixed = Outage::of(
        &[
            path("nvme1", "live", Some("change")),
            path("nvme2", "connecting", Some("optimized")),
        ],
        Some(0x370),
    );
    assert!(
        mixed
            .cause
            .contains("ANA state change; nvme2 has lost its connection")
            && mixed.may_pass
    );
}

#[test]
fn a_record_comes_back_whatever_the_wwid_is() {
    let folder = tempfile::tempdir().unwrap();
    let wwids = ["uuid.1", "../../x", "a/b", "a%2fb", "", "two words\n"];
    let record = |number: usize| Record {
        next_offset: number as u64 + 1,
        ..Record::default()
    };
    for (number, wwid) in wwids.iter().enumerate() {
        assert_eq!(
            Record::load(folder.path(), wwid).unwrap(),
            Record::default()
        );
        record(number).save(folder.path(), wwid).unwrap();
    }
    for (number, wwid) in wwids.iter().enumerate() {
        assert_eq!(Record::load(folder.path(), wwid).unwrap(), record(number));
    }
    assert_eq!(fs::read_dir(&folder).unwrap().count(), wwids.len());
}

#[test]
fn format_3_opens_and_a_damaged_record_is_named() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("nvme.1b36-%20a.json");
    fs::write(
        &file,
        r#"{"next_offset":4096,"bad_blocks_so_far":1,"completed_at":1798000000,"bad_blocks":2}"#,
    )
    .unwrap();
    let expected = Record {
        next_offset: 4096,
        bad_blocks_so_far: 1,
        completed_at: 1798000000,
        bad_blocks: 2,
    };
    assert_eq!(
        Record::load(folder.path(), "nvme.1b36- a").unwrap(),
        expected
    );
    fs::write(&file, "{").unwrap();
    assert!(Record::load(folder.path(), "nvme.1b36- a")
        .unwrap_err()
        .to_string()
        .contains("%20a.json"));
}

#[test]
fn a_disk_is_due_when_it_is_old_unfinished_or_damaged_or_the_clock_was_wrong() {
    let now = 20_000 * DAY;
    let clean = Record::default().completed(now);
    assert!(Record::default().is_due(30, now));
    assert!(!clean.is_due(30, now + 30 * DAY - 1) && clean.is_due(30, now + 30 * DAY));
    assert!(clean.is_due(30, now - 1) && !clean.is_due(u64::MAX, now));
    let under_way = Record {
        next_offset: 512,
        bad_blocks_so_far: 2,
        ..clean
    };
    assert!(under_way.is_due(30, now));
    let damaged = under_way.completed(now);
    assert_eq!((damaged.next_offset, damaged.bad_blocks), (0, 2));
    assert!(!damaged.is_due(30, now) && damaged.is_due(30, now + DAY));
}
