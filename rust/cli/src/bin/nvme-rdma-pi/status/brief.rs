// SPDX-License-Identifier: GPL-2.0

//! `status --brief`: one paragraph for each subsystem, however many paths it has.

use crate::host::{Controller, Host, Pi};
use crate::util::group_by;
use std::collections::BTreeSet;
use tools::output::{join, printable, word, Table};
use tools::system::natural_order;

const WIDTH: usize = 100;
const CONTINUATION: &str = "         ";

/// Breaks each line that is longer than [`WIDTH`], at a space where there is one.
pub fn fold(text: &str) -> String {
    let mut folded = String::new();
    for mut rest in text.lines() {
        let mut room = WIDTH;
        // No character takes more columns than bytes, so counting bytes is safe.
        while rest.len() > room {
            let mut ends = (1..=room).rev().filter(|&end| rest.is_char_boundary(end));
            let mut near = ends.clone().take(room / 2);
            let space = near.find(|&end| rest[end..].starts_with(' '));
            let (line, after) = rest.split_at(space.or_else(|| ends.next()).unwrap_or(room));
            folded += &format!("{}\n{CONTINUATION}", line.trim_end());
            (rest, room) = (after.trim_start(), WIDTH - CONTINUATION.len());
        }
        folded += &format!("{rest}\n");
    }
    folded
}

/// Joins the different values, so that paths which agree give one word.
fn distinct<T>(items: &[T], value: impl Fn(&T) -> String) -> String {
    join(BTreeSet::from_iter(items.iter().map(value)), "/")
}

fn paths_line(controllers: &[&Controller]) -> String {
    let describe = |controller: &&Controller| match (&*controller.state, &controller.rdma_device) {
        ("live", Some(device)) => format!("{} on {device}", controller.name),
        ("live", None) => controller.name.clone(),
        (state, _) => format!("{} is {state}", controller.name),
    };
    let live = controllers.iter().filter(|c| c.state == "live").count();
    let names = join(controllers.iter().map(describe), ", ");
    format!("paths: {live} of {} live: {names}", controllers.len())
}

fn pi_lines(pis: &[&Pi]) -> [String; 2] {
    let sum = |value: fn(&Pi) -> u64| pis.iter().copied().map(value).sum::<u64>();
    let setup = distinct(pis, |pi| format!("engine {}, mode {}", pi.engine, pi.mode));
    let (errors, software) = (sum(|pi| pi.errors.total()), sum(|pi| pi.software_requests));
    let (plain, integrity) = (sum(|pi| pi.plain_mrs), sum(|pi| pi.integrity_mrs));
    [
        format!("PI:    {setup}; errors: {errors}; requests by software: {software}"),
        format!("MRs:   {plain} plain, {integrity} integrity"),
    ]
}

fn alerts(pi: &Pi) -> Vec<String> {
    let (lost, blocked) = (pi.lost_nsids.iter(), pi.blocked_nsids.iter());
    let mut all = Vec::from_iter(lost.map(|nsid| format!("NSID {nsid} has lost its PI")));
    all.extend(blocked.map(|nsid| format!("NSID {nsid} is blocked by a strict rule")));
    all.extend(pi.starved.then(|| "the device is refusing MRs".to_owned()));
    all.extend(pi.last_error.as_ref().and_then(|error| error.describe()));
    all
}

/// Describes one subsystem, to which all of `controllers` belong.
fn paragraph(controllers: &[&Controller]) -> String {
    let mut lines = vec![controllers[0].subsystem.clone(), paths_line(controllers)];
    let pis = Vec::from_iter(controllers.iter().flat_map(|controller| &controller.pi));
    if !pis.is_empty() {
        lines.extend(pi_lines(&pis));
    }
    for Controller { name, pi, .. } in controllers {
        let alerts = pi.iter().flat_map(alerts);
        lines.extend(alerts.map(|what| format!("alert: {name}: {what}")));
    }

    let namespaces = controllers
        .iter()
        .flat_map(|controller| &controller.namespaces);
    let disks = group_by(namespaces, |path| (path.nsid, natural_order(&path.disk)));
    let mut table = Table::new("DISK NSID FORMAT PATHS PROTECTION");
    for ((nsid, (_, disk)), paths) in &disks {
        let format = distinct(paths, |path| path.format());
        let protection = distinct(paths, |path| word(path.protection));
        table.row(&[disk, nsid, &format, &paths.len(), &protection]);
    }
    if !disks.is_empty() {
        lines.extend(table.to_string().lines().map(str::to_owned));
    }
    join(lines.iter().map(|line| printable(line)), "\n  ") + "\n"
}

pub fn render(host: &Host) -> String {
    let subsystems = group_by(host.controllers.iter(), |controller| {
        natural_order(&controller.subsystem)
    });
    join(subsystems.values().map(|paths| paragraph(paths)), "\n")
}
