// SPDX-License-Identifier: GPL-2.0

//! The scenarios that a seed gives, the comparison of runs, and the shrinker.

use parity::judge::{compare, Outcome, Run};
use parity::scenario::{End, Event, Layer, Scenario, Top, Volume};
use parity::{draw, shrink};
use std::collections::BTreeSet;

fn scenarios() -> impl Iterator<Item = Scenario> {
    let seed = std::env::var("SEED").map_or(1, |text| text.parse().expect("SEED is a number"));
    (1..=3000).map(move |number| draw::scenario(seed, number))
}

fn run(outcomes: &str) -> Run {
    let lines = outcomes.split(", ").map(|step| format!("outcome {step}\n"));
    Run::parse(&String::from_iter(lines)).unwrap()
}

#[test]
fn a_seed_fixes_its_scenarios_and_each_is_possible() {
    assert!(scenarios().eq(scenarios()));
    assert_ne!(draw::scenario(1, 2), draw::scenario(2, 1));
    assert!(scenarios().all(|scenario| scenario.is_possible() && !scenario.events.is_empty()));
}

#[test]
fn every_choice_is_drawn_and_every_step_exists() {
    let scripts = String::from_iter(scenarios().map(|scenario| scenario.to_string()));
    let words = BTreeSet::from_iter(scripts.split_whitespace());
    let choices = "nvme scsi zoned no-dix crc64 first 512+0 512+8 512+16 512+64 4096+0 4096+8 \
        4096+16 4096+64 file lvm origin thin md1 md5 md10 no-pi no-port-pi tcp offload plain \
        native round-robin dm dm-bio md crypt \
        null-crypt raw xfs ext4 snapshot grow trim leave withdraw toggle-pi cut reset \
        change_driver rot misplace damage_wire one all read write";
    assert_eq!(
        choices
            .split_whitespace()
            .find(|word| !words.contains(word)),
        None
    );

    let steps = include_str!("../../../../scripts/pair.d/steps.sh");
    let mut names = scripts.lines().filter_map(|line| line.split(' ').next());
    assert_eq!(
        names.find(|name| !steps.contains(&format!("\n{name}() {{"))),
        None
    );
}

#[test]
fn ours_fail_only_where_every_stock_run_does_better() {
    let fault = |ours, stock: &[&str]| {
        let stock = Vec::from_iter(stock.iter().copied().map(run));
        compare(&run(ours), &stock).map(|fault| fault.to_string())
    };
    let [healed, refused, served] = [
        "rot ok, finish ok",
        "rot refused, finish ok",
        "rot damaged, finish ok",
    ];
    assert_eq!(
        fault(served, &[refused]).unwrap(),
        "rot: ours damaged, stock refused"
    );
    assert_eq!(
        fault(refused, &[healed]).unwrap(),
        "rot: ours refused, stock ok"
    );
    assert_eq!(
        fault("rot refused, finish lost", &[served]).unwrap(),
        "finish: ours lost, stock ok"
    );
    assert_eq!(
        fault("reset hung", &["reset ok, finish crashed"]).unwrap(),
        "reset: ours hung, stock ok"
    );
    assert_eq!(
        fault("reset ok, finish crashed", &["reset failed"]).unwrap(),
        "finish: ours crashed, stock failed"
    );
    assert_eq!(fault(refused, &[served]), None);
    assert_eq!(fault(served, &[refused, served]), None);
    assert_eq!(fault("reset ok, finish failed", &["reset crashed"]), None);
}

#[test]
fn a_stock_guest_may_crash_only_where_no_stock_run_has_come() {
    let mut ours = run("path ok, snapshot crashed");
    ours.log += "only a guest with the stock driver has crashed\n";
    assert_eq!(compare(&ours, &[run("path failed")]), None);
    assert!(compare(&ours, &[run("path ok, snapshot ok, finish ok")]).is_some());
}

#[test]
fn a_run_that_stops_without_a_cause_is_no_result() {
    assert!(
        Run::parse("").is_none()
            && Run::parse("outcome drivers ok\nthe host did not boot\n").is_none()
    );
    let failed = Run::parse("outcome drives ok\noutcome path hung\nwords\n").unwrap();
    assert_eq!(
        (failed.failure().unwrap().1, failed.log.as_str()),
        (Outcome::Hung, "words\n")
    );
}

#[test]
fn a_failure_is_shrunk_to_what_it_needs() {
    let fails = |scenario: &Scenario| {
        scenario.top == Top::Xfs && scenario.events.contains(&Event::Snapshot(End::Host))
    };
    let failing = Vec::from_iter(scenarios().filter(fails));
    assert!(failing.len() > 20);
    for scenario in failing {
        let least = shrink::shrink(scenario, |smaller| Ok::<_, ()>(fails(smaller))).unwrap();
        assert!(fails(&least) && !shrink::smaller(&least).iter().any(fails));
        assert_eq!((least.volume, least.layer), (Volume::None, Layer::Lvm));
    }
}
