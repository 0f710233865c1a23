// SPDX-License-Identifier: GPL-2.0

//! Damage that a host or a target has caught.

use super::{report::RECENT_S, Id, Report};
use crate::host::{Controller, Host};
use crate::{damage::HostError, log::Entry, target::Target, util::group_by};
use anyhow::{bail, ensure, Context, Result};
use std::time::{Duration, SystemTime, UNIX_EPOCH};
use tools::fleet::Damage;
use tools::system::{field, program, run};

/// Reads a time in any form that `date` takes.
pub fn parse_time(text: &str) -> Result<SystemTime> {
    ensure!(!text.trim().is_empty(), "it is empty");
    let ms = run(program("date").arg(format!("--date={text}")).arg("+%s%3N"));
    let ms = ms.ok().and_then(|ms| ms.trim().parse().ok());
    let ms = ms.context("it must be a time such as 'now', '2 hours ago' or '2026-12-30 14:00'")?;
    let time = UNIX_EPOCH + Duration::from_millis(ms);
    if time > SystemTime::now() {
        bail!("it is in the future, and would hide all damage");
    }
    Ok(time)
}

/// The age in milliseconds up to which damage is a problem. Older damage is only a note.
#[derive(Clone, Copy)]
pub struct MaxAge(u64);

impl MaxAge {
    /// Takes the age that `since` has at this moment, or else [`RECENT_S`]. Call this before
    /// reading the age of any damage: a later call gives a greater limit, which would let in damage
    /// from just before `since`.
    pub fn new(since: Option<SystemTime>) -> Self {
        let age = since.map(|time| time.elapsed().unwrap_or_default());
        Self(age.map_or(RECENT_S * 1000, |age| age.as_millis() as u64))
    }

    fn covers(self, age_ms: Option<u64>) -> bool {
        age_ms.is_none_or(|age| age < self.0)
    }
}

/// The fix for damage whose most recent error is `last`.
fn advice(last: Option<&HostError>) -> String {
    let disk = last
        .and_then(|error| error.disk.as_deref())
        .unwrap_or("DISK");
    let scrub = format!("'nvme-rdma-pi scrub /dev/{disk}' lists every bad block and its file");
    let fix = match last.and_then(|error| error.origin.as_deref()) {
        Some("medium") => &format!("{scrub}; write those again from a good copy"),
        Some("host") => "check the program that made the tuples, and this host's memory",
        Some(path) => &format!("check the adapters, cables and switches of the path {path}"),
        None => return format!("{scrub}, and says where each was damaged"),
    };
    format!("{fix}. Then 'doctor --since now' closes the incident")
}

/// Adds one finding of damage on a host. `what` is the summary, and `count` says how many checks
/// have failed.
fn add(
    report: &mut Report,
    max_age: MaxAge,
    (what, count): (&str, String),
    last: Option<&HostError>,
    controller: Option<&Controller>,
) {
    let place = last.and_then(|error| Some(format!("; last, {}", error.describe()?)));
    let cause = &(count + &place.unwrap_or_default());
    let is_recent = max_age.covers(last.and_then(|error| error.age_ms));
    let damage = last
        .and_then(|error| error.origin.as_deref())
        .map(|origin| Damage {
            origin: if origin.starts_with("nvme") {
                "path"
            } else {
                origin
            }
            .to_owned(),
            target_address: controller
                .and_then(|controller| field(&controller.address.replace(',', " "), "traddr")),
            subsystem: controller.map(|controller| controller.subsystem.clone()),
        });
    report.damage(is_recent, [what, cause, &advice(last)], damage);
}

/// Reports the damage that connected controllers have counted.
pub fn check_controllers(report: &mut Report, host: &Host, max_age: MaxAge) {
    for (controller, pi) in host.ours().filter(|(_, pi)| pi.errors.total() != 0) {
        let mut what = format!("PI has caught damaged data on {}", controller.name);
        what.extend(pi.suspended.then_some(", which is out of use for now"));
        let last = pi.last_error.as_ref();
        add(
            report,
            max_age,
            (&what, pi.errors.describe()),
            last,
            Some(controller),
        );
    }
}

/// Reports the damage on controllers that have gone, which only the kernel's log records. A newer
/// controller may have the same name, so a name is skipped only if its controller has counted
/// errors, which [`check_controllers`] reports.
pub fn check_log(report: &mut Report, host: &Host, log: &[Entry], max_age: MaxAge) {
    let errors = log.iter().filter_map(Entry::damage);
    for (name, errors) in group_by(errors, |(name, _)| *name) {
        let mut live = host
            .ours()
            .filter(|(controller, _)| controller.name == name);
        if live.all(|(_, pi)| pi.errors.total() == 0) {
            let what = &format!("PI caught damaged data on {name}, before that was disconnected");
            let count = format!("lines in the kernel's log: {}", errors.len());
            add(
                report,
                max_age,
                (what, count),
                errors.last().map(|(_, error)| error),
                None,
            );
        }
    }
}

/// Reports the damage that this machine's target has caught. Returns `None` if there is none.
pub fn check_target(report: &mut Report, target: &Target, max_age: MaxAge) -> Option<()> {
    let pi = target.pi.as_ref()?;
    let (last, cause) = (pi.last_error.as_ref()?, &pi.describe()?);
    let what = "PI has caught damaged data on this target";
    let fix = match &*last.command {
        "write" => "the write was refused; check that host, its adapter and the way from it",
        _ => "the block was bad when this target had read it; write it again from a good copy, and check the drive and this machine's memory",
    };
    let is_recent = max_age.covers(Some(last.age_ms));
    report.problem_if(is_recent, Id::TargetPiErrors, what, cause, fix);
    Some(())
}
