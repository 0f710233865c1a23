// SPDX-License-Identifier: GPL-2.0

//! A path's worker: runs its cross-checks, and brings the NVMe core into line with its records.
//!
//! No scan can lead to another without end. The worker counts each scan that it starts against the
//! records that called for it, and a count starts again only when something other than a scan has
//! changed what the core should have. Only a disk that can do no I/O at all, because its target
//! keeps failing Identify, is scanned once a minute for as long as that lasts.

use crate::{
    health::{
        DamagedBlock,
        Event,
        Outcome, //
    },
    path::{
        Action,
        NamespaceSnapshot,
        PathOps,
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

/// How long after the path's last scan a record may have another, indexed by the record's
/// `rescans`.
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

/// Does the work that is due. Returns the time until the next call, or `None` if the worker may
/// rest until an [`Action::Wake`]. It sleeps.
pub fn run(path: &impl PathOps) -> Option<i64> {
    answer_cross_check(path);
    update_health(path);
    // The core scans a controller when it becomes live again, so nothing is needed until then.
    let scans = match path.controller().is_live {
        true => path
            .between_scans(|| settle_all(path))
            .unwrap_or(Some(POLL_MS)),
        false => None,
    };
    let needs_ticks = path.with_state(|state| state.health_monitor.needs_ticks());
    earliest(scans, needs_ticks.then_some(TICK_MS))
}

/// Gives an event to the path's `HealthMonitor`.
fn step(path: &impl PathOps, event: Event) -> Outcome {
    let now = path.now();
    path.with_state(|state| state.health_monitor.step(event, now))
}

/// Starts a cross-check that a request has asked for, or ends whatever has run out of time.
fn update_health(path: &impl PathOps) {
    match step(path, Event::Tick) {
        Outcome::AskOtherPaths(damaged) => {
            path.for_others(|other| {
                if scan::can_stand_in(other, damaged.nsid) {
                    step(path, Event::PathAsked);
                    let cross_check_request = Some((path.id(), damaged));
                    other.with_state(|state| state.cross_check_request = cross_check_request);
                    other.act(Action::Wake);
                }
            });
            // This withdraws the pending answer that stood for the worker itself.
            step(path, Event::Answered(damaged, false));
        }
        Outcome::ResultExpired => {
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

/// Whether the path can read the block that another path has damaged. After a damaged write `check`
/// is 0, and any status but a path error will do.
fn can_read(path: &impl PathOps, DamagedBlock { nsid, block, check }: DamagedBlock) -> bool {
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

/// Reads the block of another path's cross-check, if one has asked, and gives that path the result.
fn answer_cross_check(path: &impl PathOps) {
    let Some((asker, damaged)) = path.with_state(|state| state.cross_check_request.take()) else {
        return;
    };
    let could_read = can_read(path, damaged);
    path.for_others(|other| {
        if other.id() != asker {
            return;
        }
        // `for_others` holds the subsystem's lock, under which every path is suspended. So two
        // paths cannot each suspend the other.
        let answer = Event::Answered(damaged, could_read && !scan::is_suspended(path));
        if let Outcome::AtFault(period) = step(other, answer) {
            period
                .into_iter()
                .for_each(|period| other.act(Action::Suspended(period)));
            other.update(damaged.nsid, |record| Record {
                has_better_path: true,
                ..record
            });
            other.act(Action::Wake);
        }
    });
}

/// The scans that one round of the worker has found to be called for.
struct ScanSchedule {
    /// The time since the worker last started a scan.
    since_last: i64,
    /// Whether this round is to start a scan.
    is_due: bool,
    /// The time until the earliest scan that is called for, but not due yet.
    wait: Option<i64>,
}

impl ScanSchedule {
    /// Asks for a scan for a record, or for `has_missed`, that has already had `rescans` of them.
    /// Returns the new count, which rises only if the scan is due.
    fn request_scan(&mut self, rescans: u8) -> u8 {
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

/// Calls [`settle`] for each namespace, forgets those that have gone, and starts a scan if one is
/// due. Returns the time until the worker should look again.
fn settle_all(path: &impl PathOps) -> Option<i64> {
    let now = path.now();
    let mut schedule = path.with_state(|state| {
        let mut schedule = ScanSchedule {
            since_last: now.saturating_sub(state.last_scan),
            is_due: false,
            wait: None,
        };
        state.rescans = if state.has_missed {
            schedule.request_scan(state.rescans)
        } else {
            0
        };
        schedule
    });
    let mut has_news = false;
    for (nsid, _) in path.records().take_while(|_| path.controller().is_live) {
        has_news |= match path.namespace(nsid) {
            Some(ns) => settle(path, nsid, &ns, &mut schedule).unwrap_or(false),
            None => {
                path.forget(nsid);
                true
            }
        };
    }
    if has_news {
        scan::wake_others(path);
    }
    if !schedule.is_due {
        return schedule.wait;
    }
    path.with_state(|state| (state.last_scan, state.has_missed) = (now, false));
    path.act(Action::Scan);
    Some(POLL_MS)
}

/// Brings the core's state of one namespace into line with its record, or asks `schedule` for the
/// scan that will. Returns whether the other paths should look at the namespace again.
fn settle(
    path: &impl PathOps,
    nsid: u32,
    ns: &NamespaceSnapshot,
    schedule: &mut ScanSchedule,
) -> Option<bool> {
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
        // A disk that can do no I/O on any path never runs out of scans.
        let is_stranded = (!is_known || is_disabled) && !ns.has_other_path && !ns.has_foreign_path;
        let rescans = schedule.request_scan(record.rescans.min(if is_stranded {
            MAX_RESCANS - 1
        } else {
            MAX_RESCANS
        }));
        // If `rescans` has been reset meanwhile, by `scan::doubt` for example, the reset stands.
        path.update(nsid, |latest| match latest.rescans == record.rescans {
            true => Record { rescans, ..latest },
            false => latest,
        });
    }
    Some(is_known && announce(path, nsid, record) || record.standing != before.standing)
}

/// Gives the path the limit that its format needs. Returns whether that is a change.
fn set_limit(path: &impl PathOps, nsid: u32, record: Record, ns: &NamespaceSnapshot) -> bool {
    let sectors = record.format().map_or(0, |format| path.max_sectors(format));
    // 0 means no limit, so subtracting 1 makes it the largest value.
    let falls = sectors.wrapping_sub(1) < ns.max_dev_sectors.wrapping_sub(1);
    let is_new = sectors != ns.max_dev_sectors && !(falls && ns.keeps_limit());
    if is_new {
        path.act(Action::Limit { nsid, sectors });
    }
    is_new
}

/// Tells the log if the namespace's protection has changed, and returns whether it has. A path that
/// relies on PRACT first reads block 0, to find out whether the target rejects that bit.
fn announce(path: &impl PathOps, nsid: u32, record: Record) -> bool {
    let uses_pract = record
        .format()
        .filter(|&format| format.has_pi() && !path.constraints().sends_metadata(format));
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
