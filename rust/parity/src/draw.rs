// SPDX-License-Identifier: GPL-2.0

//! Draws scenarios from a seed. The odds favour drives with PI, since only those set our drivers
//! to work, but every choice of [`Scenario`] can come up.

use crate::dice::Dice;
use crate::scenario::{
    Copies, Direction, Drive, Driver, End, Event, Layer, Multipath, Path, Scenario, Top, Volume,
};

fn drive(dice: &mut Dice) -> Drive {
    let block_size = dice.pick(&[512, 4096]);
    if dice.chance(18) {
        return Drive::Scsi {
            block_size,
            pi_type: dice.pick(&[0, 1, 1, 1, 3]),
            has_dix: dice.chance(80),
            is_zoned: dice.chance(25),
        };
    }
    let metadata = dice.pick(&[0, 8, 8, 8, 8, 8, 8, 16, 16, 64]);
    let pi_type = dice.pick(&[0, 1, 1, 1, 1, 1, 1, 1, 2, 3, 3]) * u8::from(metadata != 0);
    let is_wide = pi_type != 0 && metadata > 8;
    let has_crc64 = is_wide && dice.chance(50);
    // The lab's drives have a 64-bit guard in this format alone.
    let (block_size, metadata) = if has_crc64 {
        (4096, 16)
    } else {
        (block_size, metadata)
    };
    Drive::Nvme {
        block_size,
        metadata,
        pi_type,
        has_crc64,
        is_tuple_first: is_wide && dice.chance(30),
    }
}

fn path(dice: &mut Dice, percent_tcp: usize) -> Path {
    match dice.chance(percent_tcp) {
        true => Path::Tcp,
        false => Path::Rdma {
            host_offloads: dice.chance(60),
            target_offloads: dice.chance(60),
        },
    }
}

/// An event of any kind but damage. Many suit only some scenarios, and so have more weight.
fn change(dice: &mut Dice) -> Event {
    let (end, number) = (dice.pick(&[End::Host, End::Target]), dice.below(2));
    match dice.below(24) {
        0..7 => Event::Snapshot(end),
        7..10 => Event::Grow {
            onto_plain_drive: dice.chance(50),
        },
        10 => Event::Trim,
        11..13 => Event::Join(path(dice, 50)),
        13..16 => Event::Leave(number),
        16..18 => Event::Withdraw {
            path: number,
            toggles_pi: dice.chance(50),
        },
        18 => Event::Cut(number),
        19..21 => Event::Reset(number),
        _ => Event::ChangeDriver(end),
    }
}

fn damage(dice: &mut Dice) -> Event {
    let copies = dice.pick(&[Copies::One, Copies::One, Copies::All]);
    match dice.below(5) {
        0..2 => Event::Rot(copies),
        2..4 => Event::Misplace {
            copies,
            distance: dice.pick(&[1, 1, 5, -1]),
        },
        _ => Event::DamageWire {
            direction: dice.pick(&[Direction::Read, Direction::Write]),
            on_every_path: dice.chance(50),
        },
    }
}

/// Appends an event that `draw` gives and that suits the scenario, unless many tries find none.
fn add_event(scenario: &mut Scenario, dice: &mut Dice, draw: fn(&mut Dice) -> Event) {
    for _ in 0..100 {
        scenario.events.push(draw(dice));
        if scenario.is_possible() {
            return;
        }
        scenario.events.pop();
    }
}

/// Scenario number `number` of that seed.
pub fn scenario(seed: u64, number: u64) -> Scenario {
    use {Driver::*, Volume::*};
    let dice = &mut Dice(Dice(seed).roll() ^ Dice(!number).roll());
    let drive = drive(dice);
    let mut scenario = std::iter::repeat_with(|| Scenario {
        drivers: dice.pick(&[[Ours, Ours], [Ours, Ours], [Ours, Stock], [Stock, Ours]]),
        drive,
        volume: dice.pick(&[None, None, None, File, Lvm, Lvm, Thin, Md1, Md1, Md5, Md10]),
        offers_pi: dice.chance(92),
        first_path: path(dice, 8),
        second_path: dice.chance(35).then(|| path(dice, 35)),
        multipath: dice.pick(&[
            Multipath::Native,
            Multipath::Native,
            Multipath::Native,
            Multipath::Dm,
        ]),
        layer: dice.pick(&[
            Layer::None,
            Layer::None,
            Layer::Lvm,
            Layer::Lvm,
            Layer::Md,
            Layer::Crypt,
        ]),
        top: dice.pick(&[Top::Raw, Top::Raw, Top::Xfs, Top::Xfs, Top::Ext4]),
        events: Vec::new(),
    })
    .find(Scenario::is_possible)
    .expect("the draws never end");
    // Damage comes last, so that it meets whatever the other events have left.
    for _ in 0..1 + dice.below(3) {
        add_event(&mut scenario, dice, change);
    }
    for _ in 0..dice.pick(&[0, 1, 1, 2]) {
        add_event(&mut scenario, dice, damage);
    }
    scenario
}
