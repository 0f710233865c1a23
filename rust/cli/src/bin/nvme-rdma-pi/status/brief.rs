// SPDX-License-Identifier: GPL-2.0

//! `status --brief`: one paragraph for each subsystem, however many paths it has.

use crate::host::{Controller, Host, Namespace, Pi};
use anyhow::Result;
use std::collections::{BTreeMap, BTreeSet};
use tools::{
    output::{printable, table},
    system::natural_order,
};

const WIDTH: usize = 100;
const CONTINUATION: &str = "         ";

/// Breaks the lines that are too long, at a space where there is one.
pub fn fold(text: &str) -> String {
    let mut folded = String::new();
    for mut rest in text.lines() {
        let mut room = WIDTH;
        // No character takes more columns than bytes, so counting bytes is safe.
        while rest.len() > room {
            let mut ends = (1..=room).rev().filter(|&end| rest.is_char_boundary(end));
            let space = ends
                .clone()
                .take(room / 2)
                .find(|&end| rest[end..].starts_with(' '));
            let (line, after) = rest.split_at(space.or_else(|| ends.next()).unwrap_or(room));
            folded += &format!("{}\n{CONTINUATION}", line.trim_end());
            (rest, room) = (after.trim_start(), WIDTH - CONTINUATION.len());
        }
        folded += &format!("{rest}\n");
    }
    folded
}

/// Joins the different values, so that paths which agree give one word.
fn distinct<T: Into<String>>(values: impl Iterator<Item = T>) -> String {
    Vec::from_iter(values.map(T::into).collect::<BTreeSet<String>>()).join("/")
}

fn paths_line(controllers: &[&Controller]) -> String {
    let describe = |controller: &&Controller| match (&*controller.state, &controller.rdma_device) {
        ("live", Some(device)) => format!("{} on {device}", controller.name),
        ("live", None) => controller.name.clone(),
        (state, _) => format!("{} is {state}", controller.name),
    };
    let live = controllers.iter().filter(|c| c.state == "live").count();
    let names: Vec<_> = controllers.iter().map(describe).collect();
    format!(
        "paths: {live} of {} live: {}",
        names.len(),
        names.join(", ")
    )
}

fn pi_lines(pis: &[&Pi]) -> [String; 2] {
    let sum = |value: fn(&Pi) -> u64| pis.iter().map(|pi| value(pi)).sum::<u64>();
    let setup = distinct(
        pis.iter()
            .map(|pi| format!("engine {}, mode {}", pi.engine, pi.mode)),
    );
    [
        format!(
            "PI:    {setup}; errors: {}; requests by software: {}",
            sum(Pi::errors),
            sum(|pi| pi.software_requests)
        ),
        format!(
            "MRs:   {} plain, {} integrity",
            sum(|pi| pi.plain_mrs),
            sum(|pi| pi.integrity_mrs)
        ),
    ]
}

fn alerts(name: &str, pi: &Pi) -> Vec<String> {
    let lists = [
        (&pi.lost_nsids, "has lost its PI"),
        (&pi.blocked_nsids, "is blocked by a strict rule"),
    ];
    let namespaces = lists
        .into_iter()
        .flat_map(|(nsids, what)| nsids.iter().map(move |nsid| format!("NSID {nsid} {what}")));
    let starved = pi.starved.then(|| "the device is refusing MRs".to_owned());
    let damage = pi.last_error.as_ref().and_then(|error| error.describe());
    let all = namespaces.chain(starved).chain(damage);
    all.map(|what| format!("alert: {name}: {what}")).collect()
}

fn disks_table(controllers: &[&Controller]) -> Result<String> {
    let mut disks = BTreeMap::<_, Vec<&Namespace>>::new();
    for namespace in controllers.iter().flat_map(|c| &c.namespaces) {
        let key = (namespace.nsid, natural_order(&namespace.disk));
        disks.entry(key).or_default().push(namespace);
    }
    if disks.is_empty() {
        return Ok(String::new());
    }
    let rows = disks.into_iter().map(|((nsid, (_, disk)), paths)| {
        [
            disk,
            nsid.to_string(),
            distinct(paths.iter().map(|path| path.format())),
            paths.len().to_string(),
            distinct(paths.iter().map(|path| <&str>::from(path.protection))),
        ]
    });
    table("DISK NSID FORMAT PATHS PROTECTION", rows)
}

fn paragraph(nqn: &str, controllers: &[&Controller]) -> Result<String> {
    let ours = || {
        controllers
            .iter()
            .filter_map(|c| Some((&c.name, c.pi.as_ref()?)))
    };
    let pis: Vec<_> = ours().map(|(_, pi)| pi).collect();
    let mut lines = vec![paths_line(controllers)];
    if !pis.is_empty() {
        lines.extend(pi_lines(&pis));
    }
    lines.extend(ours().flat_map(|(name, pi)| alerts(name, pi)));
    lines.extend(disks_table(controllers)?.lines().map(str::to_owned));
    let lines: Vec<_> = lines.iter().map(|line| printable(line)).collect();
    Ok(format!("{}\n  {}\n", printable(nqn), lines.join("\n  ")))
}

pub fn render(host: &Host) -> Result<String> {
    let mut subsystems = BTreeMap::<_, Vec<_>>::new();
    for controller in &host.controllers {
        let key = natural_order(&controller.subsystem);
        subsystems.entry(key).or_default().push(controller);
    }
    let paragraphs = subsystems
        .iter()
        .map(|((_, nqn), paths)| paragraph(nqn, paths));
    Ok(paragraphs.collect::<Result<Vec<_>>>()?.join("\n"))
}
