// SPDX-License-Identifier: GPL-2.0

//! A path's worker: holds its trials, and brings the NVMe core into line with its records.
//!
//! No scan can lead to another without end. The worker counts each scan that it starts against the
//! records that called for it, and a count starts again only when something other than a scan has
//! changed what the core should have. Only a disk that can do no I/O at all, because its target
//! keeps failing Identify, is scanned once a minute for as long as that lasts.

use crate::{
    health::{
        Case,
        Event,
        Outcome, //
    },
    path::{
        Action,
        Namespace,
        Path,
        Probe, //
    },
    record::{
        Knowledge,
        Record,
        Standing, //
    },
    scan, //
};
use pi_engine::{
    status,
    Command, //
};

/// The time from the path's last scan to each of those that one record can call for.
const PAUSES_MS: [i64; 5] = [0, 0, 1_000, 8_000, 60_000];
/// The most scans that one record can call for.
pub const MAX_RESCANS: u8 = PAUSES_MS.len() as u8;
/// How often the worker looks whether a scan has ended.
const POLL_MS: i64 = 10;
/// The longest that I/O waits for a suspended path once that has become the last.
const TICK_MS: i64 = 250;

fn earliest(one: Option<i64>, other: Option<i64>) -> Option<i64> {
    one.into_iter().chain(other).min()
}

/// Does what is due. Returns the time until more is, unless [`Action::Wake`] will tell. It sleeps.
pub fn run(path: &impl Path) -> Option<i64> {
    testify(path);
    tend_health(path);
    // A controller that is not live is scanned when it is again.
    let scans = match path.controller().is_live {
        true => path
            .between_scans(|| settle_all(path))
            .unwrap_or(Some(POLL_MS)),
        false => None,
    };
    let needs_ticks = path.with_state(|state| state.conduct.needs_ticks());
    earliest(scans, needs_ticks.then_some(TICK_MS))
}

fn step(path: &impl Path, event: Event) -> Outcome {
    let now = path.now();
    path.with_state(|state| state.conduct.step(event, now))
}

fn tend_health(path: &impl Path) {
    match step(path, Event::Tick) {
        Outcome::Summon(case) => {
            path.for_others(|other| {
                if scan::can_stand_in(other, case.nsid) {
                    step(path, Event::Summoned);
                    let summons = Some((path.id(), case));
                    other.with_state(|state| state.summons = summons);
                    other.act(Action::Wake);
                }
            });
            step(path, Event::Answered(case, false));
        }
        Outcome::Lapsed => {
            for (nsid, _) in path.records().filter(|(_, record)| record.has_better_path) {
                path.update(nsid, |record| Record {
                    has_better_path: false,
                    ..record
                });
            }
        }
        Outcome::Restored => path.act(Action::Restored),
        _ => {}
    }
}

/// Whether the path can read the block that another has damaged.
fn can_read(path: &impl Path, Case { nsid, block, check }: Case) -> bool {
    let format = path.record(nsid).and_then(Record::format);
    let status = format.and_then(|format| {
        path.probe(Probe {
            nsid,
            block,
            last_block: 0,
            control: check,
            len: format.stride(),
        })
    });
    status.is_some_and(|status| status == 0 || check == 0 && !status::is_of_path(status))
}

/// Answers in the trial of another path, if that has asked.
fn testify(path: &impl Path) {
    let Some((accused, case)) = path.with_state(|state| state.summons.take()) else {
        return;
    };
    let could_read = can_read(path, case);
    path.for_others(|other| {
        if other.id() != accused {
            return;
        }
        // Every conviction is made under this lock, so two paths cannot convict each other.
        let answer = Event::Answered(case, could_read && !scan::is_suspended(path));
        if let Outcome::Convicted(period) = step(other, answer) {
            period
                .into_iter()
                .for_each(|period| other.act(Action::Suspended(period)));
            other.update(case.nsid, |record| Record {
                has_better_path: true,
                ..record
            });
            other.act(Action::Wake);
        }
    });
}

/// The scans that one round of the worker has found to be called for.
struct Plan {
    since_last: i64,
    is_due: bool,
    /// The time until one that is not due yet will be.
    wait: Option<i64>,
}

impl Plan {
    /// Takes a call for a scan from something that has had `rescans`. Returns its new count.
    fn call(&mut self, rescans: u8) -> u8 {
        let pause = PAUSES_MS.get(usize::from(rescans));
        match pause.map(|pause| pause.saturating_sub(self.since_last)) {
            Some(..=0) => {
                self.is_due = true;
                return rescans.saturating_add(1);
            }
            left => self.wait = earliest(self.wait, left),
        }
        rescans
    }
}

fn settle_all(path: &impl Path) -> Option<i64> {
    let now = path.now();
    let mut plan = path.with_state(|state| {
        let mut plan = Plan {
            since_last: now.saturating_sub(state.last_scan),
            is_due: false,
            wait: None,
        };
        state.rescans = if state.has_missed {
            plan.call(state.rescans)
        } else {
            0
        };
        plan
    });
    let mut has_news = false;
    for (nsid, _) in path.records().take_while(|_| path.controller().is_live) {
        has_news |= match path.namespace(nsid) {
            Some(ns) => settle(path, nsid, &ns, &mut plan).unwrap_or(false),
            None => {
                path.forget(nsid);
                true
            }
        };
    }
    if has_news {
        scan::wake_others(path);
    }
    if !plan.is_due {
        return plan.wait;
    }
    path.with_state(|state| (state.last_scan, state.has_missed) = (now, false));
    path.act(Action::Scan);
    Some(POLL_MS)
}

/// Brings one namespace into line. Returns whether the other paths should hear of it.
fn settle(path: &impl Path, nsid: u32, ns: &Namespace, plan: &mut Plan) -> Option<bool> {
    let before = path.record(nsid)?;
    let view = scan::review(path, nsid, ns)?;
    let record = path.record(nsid)?;
    let should_serve = record.standing == Standing::Serves;
    if !should_serve && ns.is_ready {
        path.act(Action::Disable(nsid));
    }
    // Only a scan passes a new limit on to the multipath disk.
    let has_new_limit = set_limit(path, nsid, record, ns);
    let (is_known, is_disabled) = (
        record.knowledge == Knowledge::Known,
        should_serve && !ns.is_ready,
    );
    if has_new_limit || !is_known || !view.is_in_force(ns) || is_disabled {
        let is_stranded = (!is_known || is_disabled) && !ns.has_other_path && !ns.has_foreign_path;
        let rescans = plan.call(record.rescans.min(if is_stranded {
            MAX_RESCANS - 1
        } else {
            MAX_RESCANS
        }));
        // A count that has started again meanwhile stays as it is.
        path.update(nsid, |latest| match latest.rescans == record.rescans {
            true => Record { rescans, ..latest },
            false => latest,
        });
    }
    Some(is_known && announce(path, nsid, record) || record.standing != before.standing)
}

/// Gives the path the limit that its format needs. Returns whether that is a change.
fn set_limit(path: &impl Path, nsid: u32, record: Record, ns: &Namespace) -> bool {
    let sectors = record.format().map_or(0, |format| path.max_sectors(format));
    // 0 is no limit.
    let falls = sectors.wrapping_sub(1) < ns.max_dev_sectors.wrapping_sub(1);
    let is_new = sectors != ns.max_dev_sectors && !(falls && ns.keeps_limit());
    if is_new {
        path.act(Action::Limit { nsid, sectors });
    }
    is_new
}

/// Tells the log if the namespace's protection has changed, and returns whether it has.
fn announce(path: &impl Path, nsid: u32, record: Record) -> bool {
    let uses_pract = record
        .format()
        .filter(|&format| format.has_pi() && !path.terms().sends_metadata(format));
    let answer = uses_pract.and_then(|format| {
        path.probe(Probe {
            nsid,
            block: 0,
            last_block: 0,
            control: Command::PRACT,
            len: format.block_size,
        })
    });
    let rejects_pract = answer.is_some_and(status::is_refusal);
    let is_news = !record.is_announced || record.rejects_pract != rejects_pract;
    if is_news {
        path.update(nsid, |record| Record {
            rejects_pract,
            is_announced: true,
            ..record
        });
        path.act(Action::Announce(
            nsid,
            Record {
                rejects_pract,
                ..record
            },
        ));
    }
    is_news
}
