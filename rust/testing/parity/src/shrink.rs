// SPDX-License-Identifier: GPL-2.0

//! Takes layers and events out of a scenario for as long as it still fails.

use crate::scenario::{Driver, Layer, Multipath, Scenario, Top, Volume};

/// The possible scenarios that have one thing less than `scenario`.
pub fn smaller(scenario: &Scenario) -> Vec<Scenario> {
    let with = |change: &dyn Fn(&mut Scenario)| {
        let mut other = scenario.clone();
        change(&mut other);
        other
    };
    let without_event = |index| with(&|other| _ = other.events.remove(index));
    let mut all = Vec::from_iter((0..scenario.events.len()).rev().map(without_event));
    all.extend([
        with(&|other| other.second_path = None),
        with(&|other| other.volume = Volume::None),
        with(&|other| other.layer = Layer::None),
        with(&|other| other.top = Top::Raw),
        with(&|other| other.multipath = Multipath::Native),
        with(&|other| other.drivers[0] = Driver::Stock),
        with(&|other| other.drivers[1] = Driver::Stock),
    ]);
    all.retain(|other| other != scenario && other.is_possible());
    all
}

/// A scenario that `fails`, from which no one thing can be taken without that ending.
pub fn shrink<E>(
    mut scenario: Scenario,
    mut fails: impl FnMut(&Scenario) -> Result<bool, E>,
) -> Result<Scenario, E> {
    // Each try takes a run, so a round goes on from where it was, and does not start again.
    let (mut next, mut has_shrunk) = (0, false);
    loop {
        match smaller(&scenario).into_iter().nth(next) {
            Some(other) if fails(&other)? => (scenario, has_shrunk) = (other, true),
            Some(_) => next += 1,
            None if has_shrunk => (next, has_shrunk) = (0, false),
            None => return Ok(scenario),
        }
    }
}
