// SPDX-License-Identifier: GPL-2.0

//! Damage that a host or a target has caught.

use super::{log::Entry, report::Level, Id, Report, RECENT_S};
use crate::{
    host::{Host, LastError},
    target::Target,
};
use anyhow::{ensure, Context, Result};
use std::{
    collections::BTreeMap,
    time::{Duration, SystemTime, UNIX_EPOCH},
};
use tools::system::{program, run};

/// Reads a time in any form that `date` takes.
pub fn parse_time(text: &str) -> Result<SystemTime> {
    ensure!(!text.trim().is_empty(), "it is empty");
    let ms = run(program("date").arg(format!("--date={text}")).arg("+%s%3N"));
    let ms = ms.ok().and_then(|ms| ms.trim().parse().ok());
    let ms = ms.context("it must be a time such as 'now', '2 hours ago' or '2026-12-30 14:00'")?;
    let time = UNIX_EPOCH + Duration::from_millis(ms);
    ensure!(
        time <= SystemTime::now(),
        "it is in the future, and would hide all damage"
    );
    Ok(time)
}

/// The age up to which damage is a problem.
#[derive(Clone, Copy)]
pub struct Horizon(u64);

impl Horizon {
    /// It must be made before any age is read.
    pub fn new(since: Option<SystemTime>) -> Self {
        let age = since.map(|time| time.elapsed().unwrap_or_default());
        Self(age.map_or(RECENT_S * 1000, |age| age.as_millis() as u64))
    }

    fn level(self, age_ms: Option<u64>) -> Level {
        Level::problem_if(age_ms.is_none_or(|age| age < self.0))
    }
}

const CLOSE: &str = "Then 'doctor --since now' closes the incident";

fn advice(last: Option<&LastError>) -> String {
    let disk = last.and_then(|it| it.disk.as_deref()).unwrap_or("DISK");
    let scrub = format!("'nvme-rdma-pi scrub /dev/{disk}' lists every bad block");
    match last.and_then(|it| it.origin.as_deref()) {
        Some("medium") => format!("{scrub}; write those again from a good copy. {CLOSE}"),
        Some("host") => {
            format!("check the program that made the tuples, and this host's memory. {CLOSE}")
        }
        Some(path) => {
            format!("check the adapters, cables and switches of the path {path}. {CLOSE}")
        }
        None => format!("{scrub}, and says where each was damaged"),
    }
}

/// The controllers that are connected have counters.
pub fn check_controllers(report: &mut Report, host: &Host, horizon: Horizon) {
    let ours = host
        .controllers
        .iter()
        .filter_map(|it| Some((&it.name, it.pi.as_ref()?)));
    for (name, pi) in ours.filter(|(_, pi)| pi.errors() != 0) {
        let (guard, reftag, apptag) = (pi.guard_errors, pi.reftag_errors, pi.apptag_errors);
        let last = pi.last_error.as_ref();
        let place = last.and_then(|error| Some(format!("; last, {}", error.describe()?)));
        let state = if pi.suspended {
            ", which is out of use for now"
        } else {
            ""
        };
        report.add(
            horizon.level(last.and_then(|it| it.age_ms)),
            Id::PiErrors,
            &format!("PI has caught damaged data on {name}{state}"),
            &format!(
                "{guard} guard, {reftag} reference tag and {apptag} app tag checks failed{}",
                place.unwrap_or_default()
            ),
            &advice(last),
        );
    }
}

/// Those that have gone have only the log. A newer one may have the same name.
pub fn check_log(report: &mut Report, host: &Host, log: &[Entry], horizon: Horizon) {
    let mut found = BTreeMap::<_, Vec<_>>::new();
    for entry in log {
        if let Some((name, words)) = entry.text.split_once(": damaged data: ") {
            let error = LastError::parse(words).map(|it| LastError {
                age_ms: entry.age_ms,
                age_s: entry.age_ms.map(|age| age / 1000),
                ..it
            });
            found.entry(name).or_default().extend(error);
        }
    }
    for (name, errors) in found {
        let live = host.controllers.iter().find(|it| it.name == name);
        let is_counted = live
            .and_then(|it| it.pi.as_ref())
            .is_some_and(|pi| pi.errors() != 0);
        let Some(last) = errors.last().filter(|_| !is_counted) else {
            continue;
        };
        let place = last.describe().map(|text| format!("; last, {text}"));
        report.add(
            horizon.level(last.age_ms),
            Id::PiErrors,
            &format!("PI caught damaged data on {name}, before that was disconnected"),
            &format!(
                "lines in the kernel's log: {}{}",
                errors.len(),
                place.unwrap_or_default()
            ),
            &advice(Some(last)),
        );
    }
}

pub fn check_target(report: &mut Report, target: &Target, horizon: Horizon) -> Option<()> {
    let pi = target.pi.as_ref()?;
    let last = pi.last_error.as_ref()?;
    report.add(
        horizon.level(Some(last.age_ms)),
        Id::TargetPiErrors,
        "PI has caught damaged data on this target",
        &pi.describe()?,
        match &*last.command {
            "write" => "the write was refused; check that host, its adapter and the way from it",
            _ => "the drive gave that block; write it again from a good copy, and check the drive",
        },
    );
    Some(())
}
