// SPDX-License-Identifier: GPL-2.0

//! Draws scenarios from a seed. Every choice of [`Scenario`] can come up, but the odds favour what
//! sets our drivers apart from the stock ones: drives with PI, adapters without offload, a stock
//! driver at one end, and changes of driver.

use crate::dice::Dice;
use crate::scenario::{
    Copies, Direction, Drive, Driver, End, Event, Layer, Multipath, Path, Scenario, Switches, Top,
    Volume,
};

fn drive(dice: &mut Dice) -> Drive {
    let block_size = dice.pick(&[512, 4096]);
    if dice.chance(12) {
        return Drive::Scsi {
            block_size,
            pi_type: dice.pick(&[0, 1, 1, 1, 3]),
            has_dix: dice.chance(80),
            is_zoned: dice.chance(25),
        };
    }
    let metadata = dice.pick(&[0, 8, 8, 8, 8, 8, 8, 8, 8, 8, 16, 16, 16, 16, 64]);
    let pi_type =
        dice.pick(&[0, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 2, 3, 3]) * u8::from(metadata != 0);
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

fn rdma_path(dice: &mut Dice) -> Path {
    Path::Rdma {
        host_offloads: dice.chance(50),
        target_offloads: dice.chance(40),
    }
}

/// A machine's adapters are mostly alike, so a further path mostly has those of the `first`.
fn further_path(dice: &mut Dice, first: Path) -> Path {
    match dice.below(10) {
        0..4 => Path::Tcp,
        4..8 if first != Path::Tcp => first,
        _ => rdma_path(dice),
    }
}

/// An event of any kind but damage. Many suit only some scenarios, and so have more weight.
fn change(dice: &mut Dice, scenario: &Scenario) -> Event {
    let (end, number) = (dice.pick(&[End::Host, End::Target]), dice.below(2));
    match dice.below(40) {
        0..16 => Event::Snapshot(end),
        16..21 => Event::Grow {
            onto_plain_drive: dice.chance(60),
        },
        21..23 => Event::Trim,
        23..26 => Event::Join(further_path(dice, scenario.first_path)),
        26..30 => Event::Leave(number),
        30..33 => Event::Withdraw {
            path: number,
            toggles_pi: dice.chance(70),
        },
        33 => Event::Cut(number),
        34..37 => Event::Reset(number),
        _ => Event::ChangeDriver(end),
    }
}

fn damage(dice: &mut Dice, _scenario: &Scenario) -> Event {
    let copies = dice.pick(&[Copies::One, Copies::One, Copies::All]);
    match dice.below(8) {
        0..3 => Event::Rot(copies),
        3..6 => Event::Misplace {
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
fn add_event(scenario: &mut Scenario, dice: &mut Dice, draw: fn(&mut Dice, &Scenario) -> Event) {
    for _ in 0..100 {
        let event = draw(dice, scenario);
        scenario.events.push(event);
        if scenario.is_possible() {
            return;
        }
        scenario.events.pop();
    }
}

/// Scenario number `number` of that seed.
pub fn scenario(seed: u64, number: u64) -> Scenario {
    use {Driver::*, Multipath::*, Volume::*};
    let dice = &mut Dice(Dice(seed).roll() ^ Dice(!number).roll());
    let (drive, upgraded) = (drive(dice), dice.pick(&[End::Host, End::Target]));
    let first_path = if dice.chance(4) {
        Path::Tcp
    } else {
        rdma_path(dice)
    };
    let mut scenario = std::iter::repeat_with(|| Scenario {
        drivers: dice.pick(&[
            [Ours, Ours],
            [Ours, Ours],
            [Ours, Ours],
            [Ours, Stock],
            [Ours, Stock],
            [Stock, Ours],
            [Stock, Ours],
            [Stock, Ours],
            [Stock, Stock],
        ]),
        drive,
        volume: dice.pick(&[
            None, None, None, None, File, Lvm, Lvm, Origin, Thin, Md1, Md1, Md5, Md10,
        ]),
        switches: match dice.below(20) {
            0 => Switches::Neither,
            1..3 => Switches::SubsystemOnly,
            _ => Switches::Both,
        },
        first_path,
        second_path: dice.chance(30).then(|| further_path(dice, first_path)),
        multipath: dice.pick(&[
            Native, Native, RoundRobin, RoundRobin, RoundRobin, Dm, Dm, DmBio,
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
    .map(|mut scenario| {
        // A scenario that starts with the stock driver at both ends is an upgrade.
        if scenario.drivers == [Stock, Stock] {
            scenario.events.push(Event::ChangeDriver(upgraded));
        }
        scenario
    })
    .find(Scenario::is_possible)
    .expect("the draws never end");
    // Damage comes last, so that it meets whatever the other events have left.
    for _ in 0..dice.pick(&[1, 1, 2, 2, 3]) {
        add_event(&mut scenario, dice, change);
    }
    for _ in 0..dice.pick(&[1, 1, 2, 2]) {
        add_event(&mut scenario, dice, damage);
    }
    scenario
}
